package api

import (
	"errors"
	"fmt"
	"io"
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
	"github.com/edge/edge/internal/lang/expr"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/plan"
)

// recordOverhead counts against the limit for each record and header, so that
// the limit also bounds their number.
const recordOverhead = 16

func (s *Server) ingest(r request) error {
	if !s.options.Ingest {
		return problemf(http.StatusForbidden, "this instance doesn't take records over HTTP: start it with --ingest, or produce to Kafka")
	}
	p, topic := r.plan, r.Param("topic")
	source := p.SourceOf(topic)
	if source == nil {
		return notFound("unknown_topic", "the pipeline reads no topic %q: %s", topic, choices(topic, only(p.Topics(), r.may.Writes)))
	}
	in, err := newIntake(source, s.options.Formats, r.params.Values["key"])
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
	select {
	case s.uploads <- struct{}{}:
		defer func() { <-s.uploads }()
	case <-r.Request().Context().Done():
		return r.Request().Context().Err()
	}
	records, err := in.readAll(http.MaxBytesReader(r.Response().Writer, r.Request().Body, s.options.MaxBody), s.options.MaxBody)
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case tooLarge, errors.Is(err, inputfile.ErrFileTooLarge):
		return problemf(http.StatusRequestEntityTooLarge, "the body holds more than %s, so nothing was appended: send it in parts", humanize.IBytes(uint64(s.options.MaxBody)))
	case errors.Is(err, format.ErrUnavailable):
		return problemf(http.StatusServiceUnavailable, "%v. Nothing was appended: try again", err)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return problemf(http.StatusRequestTimeout, "the body took too long to arrive, or to get its turn, so nothing was appended: send it again, or in parts")
	case err != nil:
		return badRequest("%v. Nothing was appended: fix the body, and send all of it again", err)
	}
	if len(records) > 0 {
		err = s.backend.Append(r.Request().Context(), topic, records)
	}
	if errors.Is(err, errors.ErrUnsupported) {
		return err
	} else if errors.Is(err, kerr.TopicAuthorizationFailed) || errors.Is(err, kerr.TransactionalIDAuthorizationFailed) {
		return problemf(http.StatusServiceUnavailable, "nothing was appended, since %v", err)
	} else if err != nil {
		return problemf(http.StatusServiceUnavailable, "Kafka has not confirmed the records (%v). It holds all of them or none: see which, then try again", err)
	}
	if slices.ContainsFunc(records, func(r inputfile.Record) bool { return r.Key == nil }) {
		for _, n := range p.Nodes {
			if n.Source != nil && n.Source.Topic == topic && n.Table && n.Group == nil && n.Process == nil && n.Key == nil {
				in.warnings = append(in.warnings, "the table "+n.Name+" skips the records that have no key: send them again with ?key=FIELD")
			}
		}
	}
	return r.JSON(http.StatusOK, struct {
		Accepted int      `json:"accepted"`
		Warnings []string `json:"warnings,omitempty"`
	}{len(records), in.warnings})
}

// intake checks a body's records as their source will read them, and keys them.
type intake struct {
	format   string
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

func newIntake(source *plan.Source, env *format.Env, keyParts []string) (*intake, error) {
	in := &intake{format: source.Format.Name, sources: keyParts, textKey: source.KeyFormat.Name == "" || source.KeyFormat.Name == "text"}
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

	in.importer = format.NewImporter(source.KeyFormat, source.Format, env, source.Topic)
	var errs [3]error
	in.values, errs[0] = format.NewDecoder(source.Format, env, value.NewProjection(slots))
	in.keys, errs[1] = format.NewKeyDecoder(source.KeyFormat, env)
	if source.KeyFormat.Name == "json_schema" {
		in.encoder, errs[2] = format.NewEncoder(format.Spec{Name: "json"}, env, source.Topic)
	} else if !in.textKey && !in.importer.EncodesKeys() {
		in.encoder, errs[2] = format.NewEncoder(source.KeyFormat, env, source.Topic)
	}
	return in, errors.Join(errs[:]...)
}

// readAll returns the body's records, if all are sound and they hold at most limit bytes.
func (in *intake) readAll(body io.Reader, limit int64) ([]inputfile.Record, error) {
	reader, err := inputfile.NewReader(body, inputfile.Options{Format: in.format, Encoding: in.encoding, Limit: limit})
	if err != nil {
		return nil, err
	}
	var records []inputfile.Record
	for size, now := 0, time.Now().UnixMilli(); ; {
		record, err := reader.Next()
		if errors.Is(err, io.EOF) {
			in.warnings = reader.Warnings()
			return records, nil
		} else if err != nil {
			return nil, err
		}
		if err := in.check(&record, reader.IsDump(), now); err != nil {
			// A body that was cut at the limit ends in half a record.
			if _, rest := io.Copy(io.Discard, body); rest != nil {
				return nil, rest
			}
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
	}
}

func (in *intake) check(record *inputfile.Record, dumped bool, now int64) (err error) {
	if record.Key, record.Value, err = in.importer.Convert(record.Key, record.Value, dumped); err != nil {
		return err
	}
	r := &in.record
	if r.Value, err = in.values.Decode(record.Value, r.Fields); err != nil {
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
