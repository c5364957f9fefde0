// Package changelog is the format of the records in a pipeline's changelog
// topic. docs/internals/formats.md spells out the bytes.
//
// A commit writes one record for each row that it changed and then its
// checkpoint. A row's key names the row and nothing else, so compaction keeps
// each row's last value, and the last checkpoint.
package changelog

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/edge/edge/internal/lang/wire"
	"github.com/edge/edge/state"
)

// Version is the first byte of every value. Keys have none: compaction must
// see a row's records as one key, whichever version wrote them.
const Version = 1

// maxVersion keeps a stray text record from passing for a newer format.
const maxVersion = 31

// A key's first byte says what kind of record it is.
const (
	kindRow        = 'r'
	kindCheckpoint = 'c'
)

var (
	// ErrNewer marks a record in a format that this program does not know.
	ErrNewer = errors.New("written by a newer version of edge: upgrade this instance")
	// ErrMalformed marks a record that no version of edge wrote.
	ErrMalformed = errors.New("not a changelog record: only edge may write to this topic")
)

// Encode calls emit with each record of b, the checkpoint last. A deletion has
// a nil value. The rows share one allocation, which emit may keep.
func Encode(b *state.Batch, emit func(key, value []byte)) error {
	key, value, err := EncodeCheckpoint(b.Checkpoint)
	if err == nil {
		EncodeRows(b.Changes, emit)
		emit(key, value)
	}
	return err
}

// EncodeCheckpoint returns a commit's last record.
func EncodeCheckpoint(c state.Checkpoint) (key, value []byte, _ error) {
	c.Changelog = state.Mark{}
	text, err := json.Marshal(c)
	if err != nil {
		return nil, nil, fmt.Errorf("encode checkpoint %d: %w", c.Number, err)
	}
	return []byte{kindCheckpoint}, append([]byte{Version}, text...), nil
}

// EncodeRows is [Encode] without the checkpoint.
func EncodeRows(changes []state.Change, emit func(key, value []byte)) {
	const overhead = 2 + 2*binary.MaxVarintLen32 + 2*binary.MaxVarintLen64
	size := 0
	for _, change := range changes {
		for i := range change.Rows {
			row := &change.Rows[i]
			size += overhead + len(change.Table) + len(row.Key) + len(row.Value) + len(row.State)
		}
	}
	arena := make([]byte, 0, size)
	for _, change := range changes {
		for i := range change.Rows {
			var key, value []byte
			key, value, arena = AppendRow(arena, change.Table, &change.Rows[i])
			emit(key, value)
		}
	}
}

// AppendRow appends a row's record to dst, and returns its two parts too.
func AppendRow(dst []byte, table string, row *state.Row) (key, value, all []byte) {
	all = append(wire.AppendInt(wire.AppendText(append(dst, kindRow), table), row.Window), row.Key...)
	keyEnd := len(all)
	if !row.Deleted() {
		all = append(wire.AppendText(wire.AppendInt(append(all, Version), row.Time), row.Value), row.State...)
		value = all[keyEnd:len(all):len(all)]
	}
	return all[len(dst):keyEnd:keyEnd], value, all
}

// Record is a decoded record: a checkpoint, or else a row of a table.
type Record struct {
	Checkpoint *state.Checkpoint
	Table      string
	Row        state.Row
}

// Decode reads one record. The result aliases neither argument.
func Decode(key, value []byte) (Record, error) {
	switch {
	case len(key) == 0, value != nil && (len(value) == 0 || value[0] == 0 || value[0] > maxVersion):
		return Record{}, ErrMalformed
	case value != nil && value[0] > Version:
		return Record{}, fmt.Errorf("changelog format %d is %w", value[0], ErrNewer)
	case key[0] == kindRow:
		return decodeRow(key, value)
	}
	var c state.Checkpoint
	if len(key) != 1 || key[0] != kindCheckpoint || value == nil || json.Unmarshal(value[1:], &c) != nil || c.Number < 1 {
		return Record{}, ErrMalformed
	}
	return Record{Checkpoint: &c}, nil
}

func decodeRow(key, value []byte) (Record, error) {
	both := string(key) + string(value) // one allocation
	k := wire.NewReader(both[1:len(key)])
	r := Record{Table: k.Text(), Row: state.Row{ID: state.ID{Window: k.Int(), Key: k.Rest()}}}
	if k.Err() != nil {
		return Record{}, ErrMalformed
	}
	if value == nil {
		return r, nil
	}
	v := wire.NewReader(both[len(key)+1:])
	r.Row.Time, r.Row.Value, r.Row.State = v.Int(), v.Text(), v.Rest()
	if v.Err() != nil || r.Row.Deleted() {
		return Record{}, ErrMalformed
	}
	return r, nil
}
