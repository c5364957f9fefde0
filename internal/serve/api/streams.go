package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/edge/edge/internal/lang/eventtime"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/internal/serve/watch"
)

var streamWatchParams = slices.Concat(nameParams, []string{"prefix", "after", "start", "times", "route", tokenParam})

// watchStream sends the records of a stream from the topic that it writes.
func (s *Server) watchStream(r request) error {
	request, err := s.parseStreamWatch(r)
	if err != nil {
		return err
	}
	return s.serveEvents(r, func(ctx context.Context, out *eventStream) error {
		for {
			current, stop := out.cluster.WhileCurrent(ctx)
			request.Memory = out.memory()
			sink := &recordStream{eventStream: out, topic: request.Topic, position: request.After}
			err := s.watchers.hub.WatchStream(current, request, sink)
			replaced := current.Err() != nil && ctx.Err() == nil
			stop()
			if errors.Is(err, watch.ErrPosition) {
				return badRequest("after or Last-Event-ID: %v", err)
			} else if !replaced || out.broken {
				return err
			}
			out.edition = s.edition()
			if request, err = s.parseStreamWatch(out.request); err != nil {
				return err
			}
			request.After = sink.position
		}
	})
}

func (s *Server) parseStreamWatch(r request) (w watch.StreamRequest, err error) {
	n, err := r.findStream(r.Param("name"))
	if err != nil {
		return w, err
	}
	keys, err := r.watched(n)
	if err != nil {
		return w, err
	}
	if r.may.Keys() != nil || r.params.Has("key") || r.params.Has("part") || r.params.Has("prefix") {
		w.Keys = &keys
	}
	if start := r.params.Get("start"); r.params.Has("start") && start != "earliest" && start != "latest" {
		return w, badRequest("start is %.100q: use earliest or latest", start)
	}
	if w.Topics, err = s.topics(); err != nil {
		return w, err
	}
	w.Output.Output, w.Formats = n.To, s.options.Formats
	w.After, w.Earliest = cmp.Or(r.Request().Header.Get("Last-Event-ID"), r.params.Get("after")), r.params.Get("start") == "earliest"
	return w, nil
}

// findStream returns a stream whose records are all that its topic gets from the pipeline.
func (r request) findStream(name string) (*plan.Node, error) {
	n := r.plan.Node(name)
	switch {
	case n == nil:
		var names []string
		for _, other := range r.plan.Nodes {
			if !other.Table && other.To != nil && r.may.Reads(other.Name) {
				names = append(names, other.Name)
			}
		}
		return nil, notFound("unknown_stream", "there is no stream %q: %s", name, choices(name, names))
	case n.Table:
		return nil, notFound("unknown_stream", "%s is a table: watch it at /stores/%[1]s/watch", name)
	case n.To == nil:
		return nil, badRequest("%s keeps its records nowhere, so there are none to watch: give it `to: TOPIC` in the pipeline file", name)
	case slices.ContainsFunc(r.plan.Nodes, func(other *plan.Node) bool { return other != n && other.To != nil && other.To.Topic == n.To.Topic }):
		return nil, badRequest("%s shares its topic with another node, and their records can't be told apart: give it a `to` of its own", name)
	}
	return n, nil
}

// recordStream writes a stream's watch as server-sent events.
type recordStream struct {
	*eventStream
	topic    string
	position string // the last one sent
}

// Reset keeps the id, so that a client which is cut off here is told again.
func (e *recordStream) Reset() error {
	return e.add("event: reset\ndata: {\"detail\":\"the topic no longer holds all records after that position; continuing from its earliest\"}\n\n")
}

func (e *recordStream) Ready(position string) error {
	e.position = position
	return e.eventStream.Ready(position)
}

func (e *recordStream) Position(position string) error {
	e.position = position
	return e.eventStream.Position(position)
}

func (e *recordStream) Record(r watch.Record, position string) error {
	e.position = position
	b := fmt.Appendf(e.chunk, "event: record\nid: %s\ndata: ", position)
	if r.HasKey {
		b = appendKeyFields(b, r.Key)
	} else {
		b = append(b, `{"key":null`...)
	}
	b = value.AppendString(append(b, `,"id":`...), e.topic+":"+strconv.Itoa(int(r.Partition))+":"+strconv.FormatInt(r.Offset, 10))
	b = e.appendTime(append(b, `,"time":`...), r.Time)
	if r.Fault != "" {
		b = value.AppendString(append(b, `,"error":`...), r.Fault)
	}
	e.chunk = append(append(b, `,"value":`...), r.Value...)
	return e.add("}\n\n")
}

func (e *eventStream) appendTime(dst []byte, ms int64) []byte {
	if e.form.epoch {
		return strconv.AppendInt(dst, ms, 10)
	}
	return append(eventtime.Append(append(dst, '"'), ms), '"')
}
