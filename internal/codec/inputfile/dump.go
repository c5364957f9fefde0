package inputfile

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	"github.com/edge/edge/internal/lang/value"
)

// envelope is what kcat -J prints for a record. Its strings hold the record's
// bytes as they are, UTF-8 or not.
type envelope map[string]json.RawMessage

func envelopeOf(text []byte) (e envelope, ok bool) {
	ok = json.Unmarshal(text, &e) == nil &&
		e["topic"] != nil && e["partition"] != nil && e["offset"] != nil && e["payload"] != nil &&
		(e["ts"] != nil || e["key"] != nil)
	return e, ok
}

func undump(l line) (Record, error) {
	e, ok := envelopeOf(l.text)
	if !ok {
		if !json.Valid(l.text) {
			return Record{Value: slices.Clip(l.text), Line: l.number}, nil
		}
		return Record{}, errorAt(l.number, "the file is a dump by kcat -J, but this record lacks topic, partition, offset or payload: give it in a file of its own")
	}
	r := Record{Key: bytesOf(e["key"]), Value: bytesOf(e["payload"]), Line: l.number}
	partition, err := strconv.ParseUint(string(bytesOf(e["partition"])), 10, 31)
	if err != nil {
		return Record{}, errorAt(l.number, "the partition is %.40s: it must be a whole number from 0", e["partition"])
	}
	r.Partition = int32(partition)
	if ts := bytesOf(e["ts"]); ts != nil && string(bytesOf(e["tstype"])) != "unknown" {
		if r.Time, err = strconv.ParseInt(string(ts), 10, 64); err != nil {
			return Record{}, errorAt(l.number, "ts is %.40s: it must be whole milliseconds since 1970", e["ts"])
		}
		r.HasTime = r.Time >= 0
	}
	if r.Headers, ok = headersOf(e["headers"]); !ok {
		return Record{}, errorAt(l.number, "the headers must be an object, or a list of names and values in turn")
	}
	return r, nil
}

// headersOf reads kcat's flat list, and the object that its first versions wrote.
func headersOf(raw json.RawMessage) (headers []Header, ok bool) {
	var flat []json.RawMessage
	if raw == nil || json.Unmarshal(raw, &flat) == nil {
		for i := 0; i+1 < len(flat); i += 2 {
			headers = append(headers, Header{string(bytesOf(flat[i])), bytesOf(flat[i+1])})
		}
		return headers, len(flat)%2 == 0
	}
	var named map[string]json.RawMessage
	if json.Unmarshal(raw, &named) != nil {
		return nil, false
	}
	for _, name := range slices.Sorted(maps.Keys(named)) {
		headers = append(headers, Header{name, bytesOf(named[name])})
	}
	return headers, true
}

// bytesOf returns a string's bytes, nil for null, and the JSON of anything else.
func bytesOf(raw json.RawMessage) []byte {
	switch {
	case raw == nil || string(raw) == "null":
		return nil
	case raw[0] == '"':
		return append([]byte{}, value.Trusted(string(raw)).Text()...)
	}
	return raw
}
