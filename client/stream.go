package client

import (
	"context"
	"fmt"
	"iter"
	"net/url"
	"time"
)

// Stream reads the records of a stream that has `to`, and decodes them into V.
type Stream[V any] struct {
	client *Client
	name   string
}

// StreamOf returns a typed stream.
func StreamOf[V any](c *Client, name string) Stream[V] { return Stream[V]{c, name} }

// StreamWatch says where to begin. The zero value brings the records from now on.
type StreamWatch struct {
	// After is the [Record.Position] of an earlier watch, to resume from.
	After string
	// Earliest begins a watch that doesn't resume with all that the topic holds.
	Earliest bool
}

// Record is one step of a stream's watch.
type Record[V any] struct {
	// Kind is [Put] for a record. [Ready] says that a connection has caught up, and
	// [Reset] that the topic has lost records which had yet to come; those two have only a Position.
	Kind Kind
	// ID is TOPIC:PARTITION:OFFSET, and so the same whenever the record comes.
	ID    string
	Key   string
	Time  time.Time
	Value V
	// Position is where to resume once this one is handled.
	Position string
}

// Watch yields each committed record once, and those of one key in order. It
// reconnects and ends as [Store.Watch] does.
func (s Stream[V]) Watch(ctx context.Context, w StreamWatch) iter.Seq2[Record[V], error] {
	return func(yield func(Record[V], error) bool) {
		r := request{path: "/streams/" + url.PathEscape(s.name) + "/watch", params: url.Values{}}
		if w.Earliest {
			r.params.Set("start", "earliest")
		}
		err := s.client.follow(ctx, r, w.After, func(kind Kind, data []byte, position string) (err error) {
			record := Record[V]{Kind: kind, Position: position}
			switch kind {
			case "record":
				err = s.decode(data, &record)
			case Reset, Ready:
			default:
				return nil
			}
			if err == nil && !yield(record, nil) {
				return errStopped
			}
			return err
		})
		if err != nil {
			yield(Record[V]{}, err)
		}
	}
}

func (s Stream[V]) decode(data []byte, record *Record[V]) error {
	var wire struct {
		wireRow
		ID, Error string
		Time      time.Time
	}
	if err := decode(data, &wire); err != nil {
		return fmt.Errorf("a garbled event of %s: %w", s.name, err)
	}
	if wire.Error != "" {
		return fmt.Errorf("the record %s is not in the format of %s (%s): to skip it, resume after %s", wire.ID, s.name, wire.Error, record.Position)
	}
	row, err := rowOf[V](s.name, wire.wireRow, false, 0)
	record.Kind, record.ID, record.Key, record.Time, record.Value = Put, wire.ID, row.Key, wire.Time, row.Value
	return err
}
