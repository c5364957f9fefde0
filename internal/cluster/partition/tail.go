package partition

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/edge/edge/internal/codec/changelog"
	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/internal/kafka/broker"
	"github.com/edge/edge/internal/kafka/fetch"
	"github.com/edge/edge/state"
)

const (
	// tailSilence is how long a partition's leader may fail to answer before a
	// tail gives up, so that an instance that is cut off can't pass for a quiet pipeline.
	tailSilence = 10 * time.Second
	tailFetch   = 1 << 20
)

// ErrGap means that the changelog no longer holds every commit after an offset.
var ErrGap = errors.New("the changelog has been compacted, trimmed or replaced")

// Log is the changelog, as [Tail] reads it.
type Log interface {
	Ends(context.Context) (LogEnds, error)
	Read(context.Context, Span, func(Stretch) bool) error
}

// Tail reads a changelog's commits for those who keep no file of it.
type Tail struct {
	Topic string
	Kafka *broker.Pool
	Log   *slog.Logger
}

// LogEnds says where a changelog's partitions end.
type LogEnds struct {
	TopicID string
	// Committed lies between two commits. Written may be further on, past an open one.
	Committed, Written map[int32]int64
}

// Span is a part of the changelog to read.
type Span struct {
	TopicID string
	// From holds an offset between two commits for each partition to read.
	From map[int32]int64
	// Keep picks the rows that are wanted.
	Keep func(partition int32, table, key string) bool
}

// Commit is what one batch did to the rows that a Span keeps.
type Commit struct {
	Number int64
	// Next is the offset after its checkpoint, where its transaction's marker is.
	Next int64
	// Rows are by table. They lack their State.
	Rows map[string][]state.Row
	// Tables gives the table behind each store's name, or is nil before the first switch. Commits share it.
	Tables map[string]string
}

// Stretch is all commits of one partition since its last Stretch, up to the offset Next.
type Stretch struct {
	Partition int32
	Commits   []Commit
	Next      int64
}

// Ends asks Kafka where the changelog ends now.
func (t Tail) Ends(ctx context.Context) (LogEnds, error) {
	ctx, cancel := context.WithTimeout(ctx, tailSilence)
	defer cancel()
	infos, err := t.Kafka.Describe(ctx, t.Topic)
	if err != nil {
		return LogEnds{}, err
	}
	ends := LogEnds{TopicID: infos[t.Topic].ID.String()}
	admin := t.Kafka.Admin()
	if ends.Committed, err = t.list(ctx, admin.ListCommittedOffsets); err == nil {
		ends.Written, err = t.list(ctx, admin.ListEndOffsets)
	}
	if n := len(infos[t.Topic].Leaders); err == nil && (len(ends.Committed) != n || len(ends.Written) != n) {
		err = fmt.Errorf("no offset from Kafka for some partitions of topic %q", t.Topic)
	}
	return ends, err
}

func (t Tail) list(ctx context.Context, ask func(context.Context, ...string) (kadm.ListedOffsets, error)) (map[int32]int64, error) {
	listed, err := ask(ctx, t.Topic)
	if err == nil {
		err = listed.Error()
	}
	if err != nil {
		return nil, fmt.Errorf("ask Kafka where topic %q ends: %w", t.Topic, err)
	}
	offsets := map[int32]int64{}
	listed.Each(func(o kadm.ListedOffset) { offsets[o.Partition] = o.Offset })
	return offsets, nil
}

// Read calls more, which must not block, with each advance until it returns false.
// Every commit is whole, or the error is ErrGap. Compaction can also remove
// commits without a trace, so the caller checks that their numbers follow on.
func (t Tail) Read(ctx context.Context, span Span, more func(Stretch) bool) error {
	infos, err := t.Kafka.Describe(ctx, t.Topic)
	if err != nil {
		return err
	}
	info := infos[t.Topic]
	if info.ID.String() != span.TopicID {
		return ErrGap
	}
	var cursors []*fetch.Cursor
	builders := map[*fetch.Cursor]*commitBuilder{}
	for p, offset := range span.From {
		cur := fetch.NewCursor(t.Topic, info, p)
		cur.MoveTo(offset)
		cursors = append(cursors, cur)
		builders[cur] = &commitBuilder{keep: span.Keep, told: offset, heard: time.Now(), done: Stretch{Partition: p, Next: offset}}
	}
	r := fetch.NewFetcher(t.Kafka).NewReader(ctx, t.Log, tailFetch, cursors, t.Topic)
	defer r.Close()
	check := time.NewTicker(time.Second)
	defer check.Stop()

	d := fetch.Decoder{Turn: fetch.Turn{Exempt: true}}
	for {
		var chunks []fetch.Chunk
		r.Request(time.Now())
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-check.C:
			for cur, b := range builders {
				if time.Since(b.heard) > tailSilence {
					return fmt.Errorf("no answer from Kafka for %s in %v", cur, tailSilence)
				}
			}
		case resp := <-r.Responses:
			chunks, err = r.Accept(resp, time.Now())
		}
		if is[fetch.OutOfRangeError](err) || is[fetch.TruncatedError](err) || errors.Is(err, broker.ErrTopicsChanged) {
			return ErrGap
		} else if err != nil {
			return err
		}
		for _, ch := range chunks {
			b := builders[ch.Cursor]
			b.heard = time.Now()
			if err := d.Each(ch, b.add); err != nil {
				return err
			}
			if b.rows == 0 {
				b.done.Next = ch.Cursor.Next
			} else if ch.Cursor.Next == ch.LastStableOffset {
				return ErrGap // The committed part of a whole log ends in a checkpoint.
			}
			if b.done.Next > b.told {
				if !more(b.done) {
					return nil
				}
				b.told, b.done.Commits = b.done.Next, nil
			}
		}
	}
}

// commitBuilder gathers one partition's records into commits.
type commitBuilder struct {
	keep  func(partition int32, table, key string) bool
	done  Stretch
	told  int64 // the Next of the last Stretch
	heard time.Time

	switched int64 // the Switch of the checkpoint that tables is from
	tables   map[string]string

	kept map[string][]state.Row
	rows int   // since the last checkpoint, kept or not
	last int64 // the offset of the last of them
}

func (b *commitBuilder) add(record *fetch.Record) error {
	// The log has one writer, so a commit's offsets are consecutive. Stopping at
	// the first hole keeps a compacted log from piling up as one endless commit.
	if b.rows > 0 && record.Offset != b.last+1 {
		return ErrGap
	}
	decoded, err := changelog.Decode(record.Key, record.Value)
	if err != nil {
		return fmt.Errorf("offset %d of topic %q: %w", record.Offset, record.Topic, err)
	}
	if c := decoded.Checkpoint; c != nil {
		if c.Records != b.rows {
			return ErrGap
		}
		if c.Switch != b.switched {
			if b.tables, err = tablesAt(*c); err != nil {
				return err
			}
			b.switched = c.Switch
		}
		b.done.Next = record.Offset + 1
		b.done.Commits = append(b.done.Commits, Commit{Number: c.Number, Next: b.done.Next, Rows: b.kept, Tables: b.tables})
		b.kept, b.rows = nil, 0
		return nil
	}
	b.rows, b.last = b.rows+1, record.Offset
	if b.keep(b.done.Partition, decoded.Table, decoded.Row.Key) {
		if b.kept == nil {
			b.kept = map[string][]state.Row{}
		}
		decoded.Row.State = ""
		b.kept[decoded.Table] = append(b.kept[decoded.Table], decoded.Row)
	}
	return nil
}

func tablesAt(c state.Checkpoint) (map[string]string, error) {
	ledger, err := engine.LedgerOf(c)
	if err != nil {
		return nil, err
	}
	tables := map[string]string{}
	for id, entry := range ledger.Nodes {
		name := cmp.Or(entry.Name, id)
		if store, ok := ledger.StoreOf(name); ok {
			tables[name] = store.ID
		}
	}
	if ledger.Edit != nil { // It also knows those that have no state yet.
		for name, store := range ledger.Edit.Stores {
			tables[name] = store.ID
		}
	}
	return tables, nil
}
