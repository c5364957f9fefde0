package eval

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/edge/edge/internal/cluster/local"
	"github.com/edge/edge/internal/codec/tabular"
	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/internal/lang/value"
)

// summary tells what became of the input.
type summary struct {
	job      *Job
	warnings []string
	kinds    []string // node and reason
	examples []string // the first rejection of each kind
	err      error
}

func (s *summary) warn(text string) { s.warnings = append(s.warnings, text) }

func (s *summary) reject(json []byte) {
	if s.job.Rejected != nil && s.err == nil {
		_, s.err = s.job.Rejected.Write(append(json, '\n'))
	}
	r := value.Trusted(string(json))
	kind := r.Field("node").Text() + ": " + r.Field("reason").Text()
	if slices.Contains(s.kinds, kind) {
		return
	}
	if offset, ok := r.Field("offset").Int64(); ok {
		s.examples = append(s.examples, fmt.Sprintf("%s, first at record %d of %s: %s", kind, offset+1, r.Field("topic").Text(), r.Field("message").Text()))
	} else {
		s.examples = append(s.examples, kind+", first: "+r.Field("message").Text())
	}
	s.kinds = append(s.kinds, kind)
}

// print writes the summary, and returns an error if no record was usable.
func (s *summary) print(p *local.Pipeline) error {
	report, err := p.Report()
	if err != nil || s.err != nil {
		return errors.Join(err, s.err)
	}
	w, usable := s.job.Summary, false
	for i, n := range s.job.Plan.Nodes {
		c := report.Nodes[i].Counts
		line := fmt.Sprintf("%s: %s read", n.Name, humanize.Comma(c.Read)) + losses(c)
		if n.Table {
			rows := p.Store().Checkpoint().Rows[n.Name]
			line += fmt.Sprintf("; %s %s", humanize.Comma(rows), english.PluralWord(int(rows), "row", ""))
		}
		fmt.Fprintln(w, line)
		usable = usable || n.Source != nil && c.Read > c.Rejected()
	}
	for _, example := range s.examples {
		fmt.Fprintln(w, "rejected by", tabular.Printable(example))
	}
	if len(s.examples) > 0 && s.job.Rejected == nil {
		fmt.Fprintln(w, "--rejected PATH writes all rejected records.")
	}
	for _, warning := range append(s.warnings, p.FinalWarnings()...) {
		fmt.Fprintln(w, "warning:", tabular.Printable(warning))
	}
	switch {
	case usable:
		return nil
	case len(s.examples) == 0:
		return errors.New("the input has no records")
	}
	return errors.New("no record was usable; the lines above say why")
}

func losses(c engine.Counts) string {
	var text strings.Builder
	for _, part := range []struct {
		n    int64
		what string
	}{
		{c.Filtered, "filtered out"}, {c.NullKey, "with a null key"}, {c.NullValue, "null or empty"},
		{c.Unmatched, "without a match"}, {c.OverLimit, "over a limit"},
		{c.Malformed, "malformed"}, {c.Invalid, "invalid"}, {c.Late, "late"}, {c.Future, "in the future"},
	} {
		if part.n > 0 {
			fmt.Fprintf(&text, ", %s %s", humanize.Comma(part.n), part.what)
		}
	}
	return text.String()
}
