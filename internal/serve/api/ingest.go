package api

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/edge/edge/internal/codec/format"
	"github.com/edge/edge/internal/codec/inputfile"
	"github.com/edge/edge/internal/kafka/broker"
	"github.com/edge/edge/internal/lang/expr"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/internal/serve/budget"
)

// recordOverhead counts against the limit for each record and header, so that
// the limit also bounds their number.
const recordOverhead = 16

// What reading a body takes in memory, and what each record does beside its bytes, here and in the producer.
const readerMemory, recordMemory = 1 << 20, 320

var errTooHeavy = errors.New("the records take too much memory")

func (s *Server) ingest(r request) error {
	if !s.options.Ingest {
		return problemf(http.StatusForbidden, "this instance doesn't take records over HTTP: start it with --ingest, or produce to Kafka")
	}
	if s.appender == nil {
		return errNoKafka
	}
	p, topic := r.plan.Whole(), r.Param("topic")
	source := p.SourceOf(topic)
	if source == nil {
		return notFound("unknown_topic", "the pipeline reads no topic %q: %s", topic, choices(topic, only(p.Subscriptions(), r.may.Writes)))
	}
	in, err := newIntake(source, topic, s.options.Formats, r.params.Values["key"])
	if err != nil {
		return err
	}
	// Clients declare UTF-8 and ASCII unasked, so those say no more than no charset does.
	_, media, _ := mime.ParseMediaType(r.Request().Header.Get("Content-Type"))
	if charset := strings.ToLower(media["charset"]); !slices.Contains([]string{"", "utf-8", "us-ascii", "binary"}, charset) {
		if err := in.encoding.UnmarshalText([]byte(charset)); err != nil {
			return badRequest("the charset in Content-Type: %v", err)
		}
	}
	var records []inputfile.Record
	body, err := s.receive(r, s.options.MaxBody)
	if err == nil {
		defer body.Close()
		records, err = in.readAll(r.Request().Context(), body, s.options.MaxBody, s.options.Memory/2)
	}
	switch {
	case tooLarge(err), errors.Is(err, inputfile.ErrFileTooLarge):
		return problemf(http.StatusRequestEntityTooLarge, "the body holds more than %s, so nothing was appended: send it in parts", humanize.IBytes(uint64(s.options.MaxBody)))
	case errors.Is(err, errTooHeavy):
		return problemf(http.StatusRequestEntityTooLarge, "the body's records take more than half of this instance's --memory, so nothing was appended: send it in parts")
	case errors.Is(err, budget.ErrFull), errors.Is(err, context.Canceled):
		return problemf(http.StatusServiceUnavailable, "%v. Nothing was appended: try again", err)
	case errors.Is(err, format.ErrUnavailable):
		return problemf(http.StatusServiceUnavailable, "%v. Nothing was appended: try again", err)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return problemf(http.StatusRequestTimeout, "the body took too long to arrive, or to get its turn, so nothing was appended: send it again, or in parts")
	case err != nil:
		return badRequest("%v. Nothing was appended: fix the body, and send all of it again", err)
	}
	var last broker.Offsets
	if len(records) > 0 {
		last, err = s.appender.Append(r.Request().Context(), topic, records)
	}
	if errors.Is(err, kerr.TopicAuthorizationFailed) || errors.Is(err, kerr.TransactionalIDAuthorizationFailed) {
		return problemf(http.StatusServiceUnavailable, "nothing was appended, since %v", err)
	} else if err != nil {
		return problemf(http.StatusServiceUnavailable, "Kafka has not confirmed the records (%v). It holds all of them or none: see which, then try again", err)
	}
	if slices.ContainsFunc(records, func(r inputfile.Record) bool { return r.Key == nil }) {
		for _, n := range p.Nodes {
			if n.Source != nil && n.Source.Reads(topic) && n.Table && n.Group == nil && n.Process == nil && n.Key == nil {
				in.warnings = append(in.warnings, "the table "+n.Name+" skips the records that have no key: send them again with ?key=FIELD")
			}
		}
	}
	var offsets []string
	for _, p := range slices.Sorted(maps.Keys(last[topic])) {
		offsets = append(offsets, fmt.Sprintf("%s:%d:%d", topic, p, last[topic][p]))
	}
	return r.JSON(http.StatusOK, struct {
		Accepted int      `json:"accepted"`
		Offsets  []string `json:"offsets,omitempty"`
		Warnings []string `json:"warnings,omitempty"`
	}{len(records), offsets, in.warnings})
}

// intake checks a body's records as their source will read them, and keys them.
type intake struct {
	format   format.Spec
	encoding inputfile.Encoding
	importer *format.Importer
	values   *format.Decoder
	keys     *format.KeyDecoder
	record   expr.Record
	// warnings say what was skipped or inferred in the body, once all is read.
	warnings []string
	// The parts of ?key=, if any, and how the source expects a key to be written.
	sources []string
	parts   []expr.Func
	encoder *format.Encoder
	textKey bool
}

func newIntake(source *plan.Source, topic string, env *format.Env, keyParts []string) (*intake, error) {
	in := &intake{format: source.Format, sources: keyParts, textKey: source.KeyFormat.Name == "" || source.KeyFormat.Name == "text"}
	slots := map[string]int{}
	slot := func(field string) int {
		if _, known := slots[field]; !known {
			slots[field] = len(slots)
		}
		return slots[field]
	}
	for _, part := range keyParts {
		e, err := expr.Parse(part)
		if err != nil {
			return nil, badRequest("key is an expression, such as key=user_id, and %q is none: %v", part, err)
		}
		in.parts = append(in.parts, e.Compile(slot))
	}
	in.record = expr.Record{Fields: make([]value.Value, len(slots))}

	in.importer = format.NewImporter(source.KeyFormat, source.Format, env, topic)
	var errs [3]error
	in.values, errs[0] = format.NewDecoder(source.Format.Of(topic), env, value.NewProjection(slots))
	in.keys, errs[1] = format.NewKeyDecoder(source.KeyFormat.Of(topic), env)
	if source.KeyFormat.Name == "json_schema" {
		in.encoder, errs[2] = format.NewEncoder(format.Spec{Name: "json"}, env, topic)
	} else if !in.textKey && !in.importer.EncodesKeys() {
		in.encoder, errs[2] = format.NewEncoder(source.KeyFormat, env, topic)
	}
	return in, errors.Join(errs[:]...)
}

// readAll returns the body's records, if all are sound and they hold at most limit
// bytes. It charges them to the body's share, which may come to memory bytes.
func (in *intake) readAll(ctx context.Context, body *upload, limit int64, memory int) ([]inputfile.Record, error) {
	if err := body.Take(ctx, readerMemory); err != nil {
		return nil, err
	}
	reader, err := inputfile.NewReader(&body.Buffers, inputfile.Options{Format: in.format.Name, Columns: in.format.Columns, Encoding: in.encoding, Limit: limit})
	if err != nil {
		return nil, err
	}
	var records []inputfile.Record
	for size, taken, now := 0, 0, time.Now().UnixMilli(); ; {
		record, err := reader.Next()
		if errors.Is(err, io.EOF) {
			in.warnings = reader.Warnings()
			return records, nil
		} else if err != nil {
			return nil, err
		}
		if err := in.check(&record, reader.IsDump(), now); err != nil {
			return nil, fmt.Errorf("line %d: %w", record.Line, err)
		}
		size += recordOverhead + len(record.Key) + len(record.Value)
		for _, h := range record.Headers {
			size += recordOverhead + len(h.Name) + len(h.Value)
		}
		if int64(size) > limit {
			return nil, &http.MaxBytesError{Limit: limit}
		}
		records = append(records, record)
		if weight := size + recordMemory*len(records); body.size+weight > memory {
			return nil, errTooHeavy
		} else if weight > taken+piece {
			if err := body.Take(ctx, weight-taken); err != nil {
				return nil, err
			}
			taken = weight
		}
	}
}

func (in *intake) check(record *inputfile.Record, dumped bool, now int64) (err error) {
	if record.Key, record.Value, err = in.importer.Convert(record.Key, record.Value, dumped); err != nil {
		return err
	}
	r := &in.record
	pieces, err := in.values.Split(record.Value)
	for i := 0; i < len(pieces) && err == nil; i++ {
		r.Value, err = in.values.Decode(pieces[i], r.Fields)
	}
	if err != nil {
		return err
	}
	if r.Key, err = in.keys.Decode(record.Key); err != nil || len(in.parts) == 0 {
		return err
	}
	r.Time = now
	if record.HasTime {
		r.Time = record.Time
	}
	r.Headers = value.Value{}
	for _, h := range record.Headers {
		r.Headers = r.Headers.With(h.Name, value.Text(string(h.Value)))
	}
	record.Key, err = in.key()
	return err
}

// key returns the Kafka key that the source reads as the key of in.parts.
func (in *intake) key() ([]byte, error) {
	parts := make([]value.Value, len(in.parts))
	for i, part := range in.parts {
		var err error
		if parts[i], err = part(&in.record); err != nil {
			return nil, fmt.Errorf("key=%s: %w", in.sources[i], err)
		}
		if parts[i].IsNull() {
			return nil, fmt.Errorf(`key=%s is null for this record (check the name, or give a default, as in %[1]s ?? "none")`, in.sources[i])
		}
	}
	if len(parts) == 1 && parts[0].Kind() == value.KindList {
		parts = slices.Collect(parts[0].Items())
	}
	switch {
	case len(parts) == 0 || slices.ContainsFunc(parts, value.Value.IsNull):
		return nil, fmt.Errorf("key=%s has a null part, or none, for this record", in.sources[0])
	case in.textKey:
		return value.AppendKey([]byte{}, parts), nil
	case in.importer.EncodesKeys():
		return in.importer.Key(string(value.AppendKey(nil, parts)))
	case len(parts) == 1:
		return in.encoder.Append(nil, parts[0])
	}
	return in.encoder.Append(nil, value.List(parts))
}
