// Package state is the vocabulary that edge's parts share: the rows that a
// partition holds, the batch that one commit changes, and the checkpoint that
// says how far the partition has come.
package state

import (
	"cmp"
	"encoding/binary"
	"math"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// ID names a row within its table. Rows are ordered by Window, then by the
// bytes of Key, so that new windows append and old ones expire from the front.
type ID struct {
	// Window is the window's start in epoch milliseconds, and 0 in a plain table.
	Window int64
	// Key is any bytes; it need not be UTF-8.
	Key string
}

// First and End bound every ID in use: First <= id < End.
var (
	First = ID{Window: math.MinInt64}
	End   = ID{Window: math.MaxInt64}
)

// Compare orders two IDs as a table does.
func (id ID) Compare(other ID) int {
	if id.Window != other.Window {
		return cmp.Compare(id.Window, other.Window)
	}
	return strings.Compare(id.Key, other.Key)
}

// Next returns the least ID after id.
func (id ID) Next() ID { return ID{Window: id.Window, Key: id.Key + "\x00"} }

// Row is one row of a table. A row with neither Value nor State stands for
// the deletion of its ID.
type Row struct {
	ID
	// Time is the window's end or, in a plain table, the event time of the last change.
	Time int64
	// Value is the JSON that a query shows, less the window's bounds.
	Value string
	// State is what only the row's operator reads, such as a sketch.
	State string
}

// Deleted reports whether r stands for a deletion.
func (r Row) Deleted() bool { return r.Value == "" && r.State == "" }

// Hash is the row's term in [Checkpoint.Sum], and 0 for a deletion. It is part
// of the stored format.
func (r Row) Hash(table string) uint64 {
	if r.Deleted() {
		return 0
	}
	var stack [256]byte
	b := binary.LittleEndian.AppendUint64(stack[:0], uint64(r.Window))
	b = binary.LittleEndian.AppendUint64(b, uint64(r.Time))
	parts := [...]string{table, r.Key, r.Value, r.State}
	if len(table)+len(r.Key)+len(r.Value)+len(r.State) <= len(stack)-len(b)-2*len(parts) {
		for _, part := range parts {
			b = append(binary.AppendUvarint(b, uint64(len(part))), part...)
		}
		return xxhash.Sum64(b)
	}
	// That is quicker for a short row, and this makes no garbage of a long one.
	var d xxhash.Digest
	d.Reset()
	for _, part := range parts {
		_, _ = d.Write(binary.AppendUvarint(b, uint64(len(part)))) // neither can fail
		_, _ = d.WriteString(part)
		b = b[:0]
	}
	return d.Sum64()
}

// Table describes a table to the store that holds it.
type Table struct {
	// Name never changes. It is a node's identity or, for what an operator
	// keeps for itself, that identity, a dot and a word.
	Name string
	// Hidden marks a table that no query shows, such as an operator's own.
	Hidden bool
	// Windowed says that Row.Window and Row.Time are a window's bounds.
	Windowed bool
	// Unaligned says that windows start at any time, as sessions do, so that
	// finding one key's windows needs an index.
	Unaligned bool
	// Fields are the fields of Row.Value, in order, or nil if they vary by row.
	Fields []string
	// View is the name that people see, if that isn't Name.
	View string
	// Index lists, each once, the fields of Row.Value by which rows are found without a scan.
	Index []string
}

// Reader reads rows. It never returns a deleted one.
type Reader interface {
	// Get returns the row with the given ID, and whether there is one.
	Get(table string, id ID) (Row, bool, error)
	// Scan returns, in order, the first rows with from <= ID < to. Fewer than
	// limit means that there are no more.
	Scan(table string, from, to ID, limit int) ([]Row, error)
}

// Store holds a partition's committed state. Reads may run beside Apply, and
// see all of a batch or none of it.
type Store interface {
	Reader
	// Apply takes in a batch that Kafka has committed.
	Apply(*Batch) error
	// Checkpoint returns that of the last batch, or the zero one.
	Checkpoint() Checkpoint
}
