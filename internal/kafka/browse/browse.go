// Package browse reads users' topics on behalf of a request: committed records
// only, and outside any group.
package browse

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/edge/edge/internal/kafka/broker"
	"github.com/edge/edge/internal/kafka/fetch"
)

const (
	// silence is how long a leader may fail to answer, so that an instance that
	// is cut off can't pass for a quiet topic.
	silence    = 10 * time.Second
	fetchBytes = 256 << 10
)

// ErrMoved means that a topic no longer has the extent that a read began with.
var ErrMoved = errors.New("the topic has been trimmed, replaced or given more partitions")

// Topics reads the topics of one Kafka cluster.
type Topics struct {
	Kafka *broker.Pool
	Log   *slog.Logger
}

// Extent says which offsets a topic holds.
type Extent struct {
	ID string
	// Start and End are by partition. End lies before any open transaction.
	Start, End []int64
}

// Extent asks Kafka what topic holds now.
func (t Topics) Extent(ctx context.Context, topic string) (e Extent, err error) {
	ctx, cancel := context.WithTimeout(ctx, silence)
	defer cancel()
	infos, err := t.Kafka.Describe(ctx, topic)
	if err != nil {
		return e, err
	}
	admin := t.Kafka.Admin()
	list := func(ask func(context.Context, ...string) (kadm.ListedOffsets, error)) ([]int64, error) {
		listed, err := ask(ctx, topic)
		if err == nil {
			err = listed.Error()
		}
		if err != nil {
			return nil, broker.TopicError(err, "Describe", topic)
		}
		offsets := make([]int64, len(infos[topic].Leaders))
		for p := range offsets {
			o, ok := listed.Lookup(topic, int32(p))
			if !ok {
				return nil, fmt.Errorf("no offset from Kafka for partition %d of topic %q", p, topic)
			}
			offsets[p] = o.Offset
		}
		return offsets, nil
	}
	e.ID = infos[topic].ID.String()
	if e.Start, err = list(admin.ListStartOffsets); err == nil {
		e.End, err = list(admin.ListCommittedOffsets)
	}
	return e, err
}

// Visitor takes what a read finds.
type Visitor struct {
	// Record is given each record, which is valid only during the call.
	Record func(*fetch.Record) error
	// Reached is told that a partition's records before next have been given. It
	// returns where to go on, which may be further ahead, or Done or AllDone.
	Reached func(partition int32, next int64) int64
}

// What [Visitor.Reached] may return in place of an offset.
const (
	Done    = -1 // with this partition
	AllDone = -2
)

// Read reads the partitions in from, of the topic that has the given id, until v is done.
func (t Topics) Read(ctx context.Context, topic, id string, from map[int32]int64, v Visitor) error {
	if len(from) == 0 {
		return nil
	}
	infos, err := t.Kafka.Describe(ctx, topic)
	if err != nil {
		return err
	}
	if infos[topic].ID.String() != id {
		return ErrMoved
	}
	var cursors []*fetch.Cursor
	heard := map[*fetch.Cursor]time.Time{}
	for p, offset := range from {
		cursor := fetch.NewCursor(topic, infos[topic], p)
		cursor.MoveTo(offset)
		cursors, heard[cursor] = append(cursors, cursor), time.Now()
	}
	reader := fetch.NewFetcher(t.Kafka).NewReader(ctx, t.Log, fetchBytes, cursors, topic)
	defer reader.Close()
	check := time.NewTicker(time.Second)
	defer check.Stop()

	decoder := fetch.Decoder{Turn: fetch.Turn{Exempt: true}}
	for len(heard) > 0 {
		var chunks []fetch.Chunk
		reader.Request(time.Now())
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-check.C:
			for cursor, at := range heard {
				if time.Since(at) > silence {
					return fmt.Errorf("no answer from Kafka for %s in %v", cursor, silence)
				}
			}
		case response := <-reader.Responses:
			chunks, err = reader.Accept(response, time.Now())
		}
		if err != nil {
			return moved(err)
		}
		for _, chunk := range chunks {
			cursor := chunk.Cursor
			if cursor.Held {
				continue
			}
			heard[cursor] = time.Now()
			if err := decoder.Each(chunk, v.Record); err != nil {
				return err
			}
			switch next := v.Reached(cursor.Partition, cursor.Next); {
			case next == AllDone:
				return nil
			case next == Done:
				cursor.Held = true
				delete(heard, cursor)
			case next != cursor.Next:
				cursor.MoveTo(next)
			}
		}
	}
	return nil
}

func moved(err error) error {
	_, outside := errors.AsType[fetch.OutOfRangeError](err)
	_, truncated := errors.AsType[fetch.TruncatedError](err)
	if outside || truncated || errors.Is(err, broker.ErrTopicsChanged) {
		return ErrMoved
	}
	return err
}

// Reader is what [Topics] does.
type Reader interface {
	Extent(ctx context.Context, topic string) (Extent, error)
	Read(ctx context.Context, topic, id string, from map[int32]int64, v Visitor) error
}

// Pick visits those of the records at some offsets, by partition, that the topic still holds.
func Pick(ctx context.Context, r Reader, topic string, offsets map[int32][]int64, visit func(*fetch.Record) error) error {
	extent, err := r.Extent(ctx, topic)
	if err != nil {
		return err
	}
	wanted, from := map[int32][]int64{}, map[int32]int64{}
	for p := range int32(len(extent.End)) {
		held := slices.DeleteFunc(slices.Sorted(slices.Values(offsets[p])), func(o int64) bool { return o < extent.Start[p] || o >= extent.End[p] })
		if len(held) > 0 {
			wanted[p], from[p] = held, held[0]
		}
	}
	return r.Read(ctx, topic, extent.ID, from, Visitor{
		Record: func(record *fetch.Record) error {
			if _, found := slices.BinarySearch(wanted[record.Partition], record.Offset); found {
				return visit(record)
			}
			return nil
		},
		Reached: func(p int32, next int64) int64 {
			if i, _ := slices.BinarySearch(wanted[p], next); i < len(wanted[p]) {
				return wanted[p][i]
			}
			return Done
		},
	})
}
