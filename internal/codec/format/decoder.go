package format

import (
	"bytes"

	"github.com/klauspost/compress/gzip"

	"github.com/edge/edge/internal/lang/value"
)

// Decoder reads record values, for one goroutine.
type Decoder struct {
	reader     reader
	scanner    scanner // the reader, if it is one and there are slots
	projection *value.Projection

	// See Split.
	splitter    splitter // the reader, if it is one
	compression string
	gzip        *gzip.Reader // made at need, as each table of each partition has a decoder
	inflated    bytes.Buffer
	records     [][]byte
}

// NewDecoder returns a decoder that fills the slots of p, which may be nil.
func NewDecoder(spec Spec, env *Env, p *value.Projection) (*Decoder, error) {
	c, err := use{Spec: spec, env: env}.reader()
	if err != nil {
		return nil, err
	}
	d := &Decoder{reader: c, projection: p, compression: spec.Compression}
	d.splitter, _ = c.(splitter)
	if p != nil {
		d.scanner, _ = c.(scanner)
	}
	return d, nil
}

// Decode returns the value of one record, which is null if data is nil, and sets each
// slot of the projection. Both alias data, and last until the next call. After an
// error the slots are unspecified.
func (d *Decoder) Decode(data []byte, slots []value.Value) (v value.Value, err error) {
	if data != nil {
		if d.scanner != nil {
			return d.scanner.scan(data, d.projection, slots)
		}
		if v, err = d.reader.decode(data); err != nil {
			return value.Value{}, err
		}
	}
	if d.projection != nil {
		d.projection.Fill(v, slots)
	}
	return v, nil
}
