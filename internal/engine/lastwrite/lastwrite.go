// Package lastwrite decides which of a key's writes is the last, so that a table
// doesn't depend on which source partition is read first.
//
// Within a source partition the later offset wins, and between two the later
// Kafka timestamp. A deletion leaves a note behind for a while, since an older
// write may still be unread.
package lastwrite

import (
	"cmp"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/lang/eventtime"
	"github.com/edge/edge/internal/lang/wire"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/state"
)

// Writer returns what stands for a Kafka key in [op.Record.Writer]. It is never 0.
func Writer(key string) int64 { return int64(xxhash.Sum64String(key)) | 1 }

// A Note says which record wrote a row. It is stored as nothing, or as:
//
//	byte  flags
//	      if sequenced, or not stamped: text source node, int partition, clock, offset and seq
//	      if stamped: int hash of the topic, partition, stamp and writer, and perhaps the floor
type Note struct {
	ByKafkaKey bool
	Writer     int64

	partition    int64
	topic, stamp int64
	// floor is, for a deletion of just one writer's row, the stamp before which those of others are stale too.
	floor    int64
	source   string // if sequenced
	sequence [3]int64
}

const (
	flagStamped = 1 << (iota + 4)
	flagSequenced
)

// Decode reads the note of a key's row.
func Decode(key, stored string) (n Note) {
	if stored == "" {
		return n
	}
	in := wire.NewReader(stored)
	flags := in.Byte()
	if flags&flagSequenced != 0 || flags&flagStamped == 0 && in.More() {
		n.source, n.partition, n.sequence = in.Text(), in.Int(), [...]int64{in.Int(), in.Int(), in.Int()}
	}
	if flags&flagStamped != 0 {
		n.topic, n.partition, n.stamp, n.Writer = in.Int(), in.Int(), in.Int(), in.Int()
		if in.More() {
			n.floor = in.Int()
		}
	}
	if flags&op.FlagByKafkaKey != 0 {
		n.ByKafkaKey, n.Writer = true, Writer(key)
	}
	return n
}

// Stamp returns the write's [op.Record.Stamp].
func (n Note) Stamp() int64 { return n.stamp }

// Append is the inverse of Decode.
func (n *Note) Append(dst []byte) []byte {
	writer := n.Writer
	if n.ByKafkaKey {
		writer = 0
	}
	stamped, sequenced := n.stamp != 0 || writer != 0, n.source != ""
	if !stamped && !sequenced && !n.ByKafkaKey {
		return dst
	}
	dst = append(dst, op.FlagIf(n.ByKafkaKey, op.FlagByKafkaKey)|op.FlagIf(stamped, flagStamped)|op.FlagIf(stamped && sequenced, flagSequenced))
	if sequenced {
		dst = wire.AppendInt(wire.AppendText(dst, n.source), n.partition)
		dst = wire.AppendInt(wire.AppendInt(wire.AppendInt(dst, n.sequence[0]), n.sequence[1]), n.sequence[2])
	}
	if stamped {
		dst = wire.AppendInt(wire.AppendInt(wire.AppendInt(wire.AppendInt(dst, n.topic), n.partition), n.stamp), writer)
		if n.floor != 0 {
			dst = wire.AppendInt(dst, n.floor)
		}
	}
	return dst
}

// Table declares the notes that an Order keeps apart from rows.
func Table(role string, copied bool) op.Private {
	return op.Private{Role: role, Owner: op.ByKey, Copied: copied}
}

// Order judges the writes to one table.
type Order struct {
	n *op.Node
	// notes are by key. Time is when a deletion came, by the wall clock, and 0 for a live key.
	notes *op.Rows
	// sequenced says that two records of one source partition may have come by
	// different paths, so that arrival no longer tells which is the later.
	sequenced bool
	oneTopic  bool // so that a note of another is from before the pipeline was edited
	buf       []byte

	topic string // of the last record
	hash  int64

	opened, sweptAt int64
	cursor          state.ID
	added           int
}

// New returns the Order of a node whose Step has the Table of that role.
func New(n *op.Node, role string) *Order {
	topics := slices.Compact(n.OwnTopics())
	return &Order{
		n: n, notes: n.Private(role), sequenced: n.Input == op.Events && n.Depth > 0, opened: n.Now, cursor: state.First,
		oneTopic: len(topics) == 1 && !plan.IsPattern(topics[0]),
	}
}

// NoteOf returns the note of a record that writes or deletes.
func (o *Order) NoteOf(key string, r *op.Record) Note {
	n := Note{ByKafkaKey: r.ByKafkaKey && !r.Deleted, Writer: r.Writer, partition: int64(r.Partition), stamp: r.Stamp}
	switch {
	case r.ByKafkaKey && (n.Writer == 0 || !r.Deleted):
		n.Writer = Writer(key)
	case r.Deleted && !r.ByKafkaKey:
		n.Writer = 0 // it deletes the row whoever wrote it
	}
	if topic := r.SourceTopic(); topic != o.topic {
		o.topic, o.hash = strings.Clone(topic), int64(int32(xxhash.Sum64String(topic)))
	}
	n.topic = o.hash
	if o.sequenced && r.Source != nil {
		// The clock goes first, as it keeps rising when a topic is made anew.
		n.source, n.sequence = r.Source.Lineage(), [...]int64{r.Seen.Clock, r.Offset, r.Seq}
	}
	return n
}

// Follows reports whether a write comes after the old one. The key's timestamp
// never falls within a partition, or the winner would depend on the order of arrival.
func (o *Order) Follows(write *Note, old Note) bool {
	timed := write.stamp != 0 && old.stamp != 0
	switch {
	case write.partition == old.partition && (!timed || write.topic == old.topic):
		if timed {
			write.stamp = max(write.stamp, old.stamp)
		}
		return write.source == "" || write.source != old.source || slices.Compare(write.sequence[:], old.sequence[:]) >= 0
	case !timed, o.oneTopic && write.topic != old.topic:
		return true
	}
	return cmp.Or(cmp.Compare(write.stamp, old.stamp), cmp.Compare(write.partition, old.partition), cmp.Compare(write.topic, old.topic)) > 0
}

// Admit is Follows for a key that has no row to hold its note. If the write wins,
// its note is kept when it is a deletion, or when keep says so.
func (o *Order) Admit(key string, write *Note, deleted, keep bool) (bool, error) {
	row, err := o.notes.Get(state.ID{Key: key})
	if err != nil {
		return false, err
	}
	old := Decode(key, row.State)
	if old.Writer == 0 {
		old.floor = old.stamp
	}
	switch {
	case row.Deleted():
	case old.Writer == 0 || old.Writer == write.Writer:
		if !o.Follows(write, old) {
			return false, nil
		}
	case write.stamp != 0 && write.stamp < old.floor && write.partition != old.partition:
		return false, nil
	}
	if deleted && write.Writer != 0 {
		write.floor = old.floor
	}
	o.keep(row, write, deleted, keep)
	return true, nil
}

// Deleted keeps the note of a deletion that has removed a row.
func (o *Order) Deleted(key string, write *Note, was Note) error {
	if write.Writer != 0 {
		write.floor = was.stamp
	}
	row, err := o.notes.Get(state.ID{Key: key})
	if err == nil {
		o.keep(row, write, true, false)
	}
	return err
}

func (o *Order) keep(row state.Row, write *Note, deleted, keep bool) {
	o.buf = write.Append(o.buf[:0])
	switch {
	case write.stamp == 0 && write.source == "", !deleted && !keep, len(row.Key) > op.MaxKeySize:
		o.notes.Delete(row)
	case deleted:
		o.notes.Put(row, max(o.n.Now, 1), nil, o.buf)
		o.added++
	default:
		o.notes.Keep(row, o.buf)
	}
}

// Sweep forgets deletions after a day, as Kafka does its tombstones. In the first
// hour after a start, when others may be far behind, it leaves them a month. A nil Order has none.
func (o *Order) Sweep() error {
	if o == nil {
		return nil
	}
	const every, page = 10 * eventtime.Second, 256
	now, age := o.n.Now, eventtime.Day
	if o.added == 0 && now-o.sweptAt < every {
		return nil
	}
	if now-o.opened < eventtime.Hour {
		age *= 30
	}
	// Looking at more than were added keeps up with any rate.
	limit := 2 * o.added
	if now-o.sweptAt >= every {
		limit, o.sweptAt = limit+page, now
	}
	rows, err := o.notes.Scan(o.cursor, state.End, limit)
	o.cursor, o.added = state.First, 0
	if len(rows) == limit {
		o.cursor = rows[limit-1].Next()
	}
	for _, row := range rows {
		if row.Time != 0 && now-row.Time > age {
			o.notes.Delete(row)
		}
	}
	return err
}
