package client

import (
	"encoding/base64"
	"fmt"
	"strings"
	"unsafe"

	"github.com/edge/edge/internal/lang/value"
)

// rowDecoder reads the data of a store's events. With encoding/json that would
// be most of the cost of mirroring a store.
type rowDecoder[V any] struct {
	fields *value.Projection
}

func (d *rowDecoder[V]) decode(store string, kind Kind, data []byte) (Row[V], error) {
	if d.fields == nil {
		d.fields = value.NewProjection(map[string]int{"key": 0, "key_base64": 1, "window_start": 2, "value": 3})
	}
	var slots [4]value.Value
	// data is used again, so whatever is kept of it is copied below.
	_, err := d.fields.Scan(unsafe.String(unsafe.SliceData(data), len(data)), slots[:])
	key, exactKey, start, content := slots[0], slots[1], timeOf(slots[2]), slots[3]
	wire := wireRow{Key: strings.Clone(key.Text())}
	if err == nil && !exactKey.IsNull() {
		wire.KeyBase64, err = base64.StdEncoding.DecodeString(exactKey.Text())
	}
	if err == nil && key.Kind() != value.KindText {
		err = fmt.Errorf("its key is %s", key.Describe())
	}
	if err != nil {
		return Row[V]{}, fmt.Errorf("a garbled event of %s: %w", store, err)
	}
	if kind == Put {
		wire.Value = content.AppendVerbatim(nil)
	}
	row, err := rowOf[V](store, wire, !slots[2].IsNull(), 0)
	row.Start = start
	return row, err
}
