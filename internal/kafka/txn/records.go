package txn

import "github.com/twmb/franz-go/pkg/kgo"

// Records are what a transaction writes. They are read one at a time, straight into
// batches, since a list of them all would be larger than their bytes.
type Records interface {
	Len() int
	// Place returns where a record goes, and its time in epoch milliseconds.
	Place(i int) (p Partition, time int64)
	// Read fills in r. It may be called for several at once.
	Read(i int, r *Record)
}

// Partition is one of a topic's.
type Partition struct {
	Topic  string
	Number int32
}

// Record is the content of one of [Records].
type Record struct {
	Key, Value []byte
	Headers    []kgo.RecordHeader
	Time       int64 // as Place has it
	// Buffer is for a Read that has to make the key or the value. It is kept for the next.
	Buffer []byte
}

// Span is the offsets of the first and the last record that a partition took,
// which are negative if the broker didn't say.
type Span struct{ First, Last int64 }

// List is [Records] that are at hand as kgo's.
type List []kgo.Record

// Len is that of [Records].
func (l List) Len() int { return len(l) }

// Place is that of [Records].
func (l List) Place(i int) (Partition, int64) {
	return Partition{l[i].Topic, l[i].Partition}, l[i].Timestamp.UnixMilli()
}

// Read is that of [Records].
func (l List) Read(i int, r *Record) {
	r.Key, r.Value, r.Headers, r.Time = l[i].Key, l[i].Value, l[i].Headers, l[i].Timestamp.UnixMilli()
}
