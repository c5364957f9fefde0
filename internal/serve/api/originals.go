package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"unicode/utf8"

	"github.com/edge/edge/internal/kafka/browse"
	"github.com/edge/edge/internal/kafka/fetch"
	"github.com/edge/edge/internal/lang/value"
)

// topics returns the backend's way to users' topics.
func (s *Server) topics() (browse.Reader, error) {
	if live, ok := s.backend.(interface{ Topics() browse.Reader }); ok {
		return live.Topics(), nil
	}
	return nil, errNoKafka
}

// origin is where a rejected record came from.
type origin struct {
	Topic     string
	Partition int32
	Offset    int64
}

var errFull = errors.New("the answer is full")

// addOriginals gives each rejected record the field `original`: its source record,
// unless that is gone, or the caller may not see it. If they are larger than a
// page together, it returns only the first of the records.
func (s *Server) addOriginals(r request, records [][]byte) ([][]byte, error) {
	topics, err := s.topics()
	if err != nil {
		return nil, err
	}
	origins := make([]origin, len(records))
	for i, record := range records {
		// One that is withheld has no topic. Anyone may write to the rejected topic, so only sources are read.
		if json.Unmarshal(record, &origins[i]) != nil || r.plan.Whole().SourceOf(origins[i].Topic) == nil {
			origins[i] = origin{}
		}
	}
	originals, size := map[origin][]byte{}, 0
	keep := func(source *fetch.Record) error {
		if source.Unread != "" {
			return nil // its dump would be a tombstone
		}
		dump := appendDump(nil, source)
		if size+len(dump) > r.pageBytes && len(originals) > 0 {
			return errFull
		}
		size += len(dump)
		originals[origin{source.Topic, source.Partition, source.Offset}] = dump
		return r.reserve(2 * len(dump))
	}
	// Records that are all too large together are halved, until the newest of them fit.
	for err = errFull; errors.Is(err, errFull); {
		clear(originals)
		size, err = 0, nil
		for topic, offsets := range byTopic(origins) {
			if err == nil {
				err = browse.Pick(r.Request().Context(), topics, topic, offsets, keep)
			}
		}
		if errors.Is(err, errFull) {
			r.memory().Adjust(-2 * size)
			origins = origins[:len(origins)/2]
		}
	}
	if err != nil {
		return nil, problemf(http.StatusServiceUnavailable, "can't read the source records (%v): try again", err)
	}
	for i, at := range origins {
		if record := bytes.TrimSpace(records[i]); at.Topic != "" && originals[at] != nil {
			records[i] = slices.Concat(record[:len(record)-1], []byte(`,"original":`), originals[at], []byte("}"))
		}
	}
	return records[:len(origins)], nil
}

func byTopic(origins []origin) map[string]map[int32][]int64 {
	topics := map[string]map[int32][]int64{}
	for _, o := range origins {
		if o.Topic != "" && topics[o.Topic] == nil {
			topics[o.Topic] = map[int32][]int64{}
		}
		if o.Topic != "" {
			topics[o.Topic][o.Partition] = append(topics[o.Topic][o.Partition], o.Offset)
		}
	}
	return topics
}

// appendDump writes a record as kcat -J does, which POST /topics takes back with its
// key, time and headers. A value that is a JSON object stays one, to be easy to edit.
func appendDump(dst []byte, r *fetch.Record) []byte {
	dst = fmt.Appendf(value.AppendString(append(dst, `{"topic":`...), r.Topic), `,"partition":%d,"offset":%d,"ts":%d`, r.Partition, r.Offset, r.Timestamp)
	if len(r.Headers) > 0 {
		dst = append(dst, `,"headers":[`...)
		for _, h := range r.Headers {
			dst = append(appendBytes(append(value.AppendString(dst, h.Name), ','), h.Value), ',')
		}
		dst[len(dst)-1] = ']'
	}
	dst = append(appendBytes(append(dst, `,"key":`...), r.Key), `,"payload":`...)
	if bytes.HasPrefix(r.Value, []byte("{")) && utf8.Valid(r.Value) && json.Valid(r.Value) && !bytes.ContainsAny(r.Value, "\r\n") {
		return append(append(dst, r.Value...), '}')
	}
	return append(appendBytes(dst, r.Value), '}')
}

func appendBytes(dst, b []byte) []byte {
	if b == nil {
		return append(dst, "null"...)
	}
	return value.AppendString(dst, string(b))
}
