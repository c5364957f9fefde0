// Package scaffold writes a first pipeline for a topic, from a sample of its records.
// All that it decides is a guess, which the file states for its reader to correct.
package scaffold

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/edge/edge/internal/codec/format"
	"github.com/edge/edge/internal/lang/eventtime"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/plan"
)

// shownFields is how many fields the file's head lists.
const shownFields = 30

// draft is a pipeline file in the making.
type draft struct {
	strings.Builder
	topic, node         string
	format, compression string
	// inLists says that each value is a list of records.
	inLists bool
	// Each readable record has a row, a Kafka key and a partition.
	rows       []value.Value
	keys       [][]byte
	partitions []int32
	isCDC      bool
}

// Pipeline returns a commented file that loads. env may lack a registry.
func Pipeline(s *Sample, env *format.Env) (string, error) {
	d := &draft{topic: s.Topic, node: nodeName(s.Topic)}
	if err := d.read(s, env); err != nil {
		return "", err
	}
	fields := fieldsOf(d.rows)
	d.head(len(s.Records), fields)
	if d.isCDC {
		d.changes(fields)
	} else {
		d.events(fields)
	}
	if _, err := plan.Parse("pipeline.yaml", []byte(d.String()), nil); err != nil {
		return "", fmt.Errorf("can't write a pipeline for this topic: %w", err)
	}
	return d.String(), nil
}

func (d *draft) read(s *Sample, env *format.Env) (err error) {
	records := s.Records
	for _, compression := range format.Compressions {
		if unpacked, ok := unpack(s.Records, format.Spec{Compression: compression}); ok {
			records, d.compression = unpacked, compression
		}
	}
	var votes int
	switch d.format, votes = commonFormat(valuesOf(records)); {
	case votes == 0:
		return fmt.Errorf("%s has no record with a value to learn from: send it some, or give a sample with --input %[1]s=FILE", s.Topic)
	case d.format == "":
		return fmt.Errorf("the values of %s are binary, with no schema registry's frame: if they are Avro or Protobuf, write the pipeline with `format` and a `schema` file", s.Topic)
	case needsRegistry(d.format) && env.Registry == nil:
		return nil
	case d.format == "json_lines":
		records, _ = unpack(records, format.Spec{Name: d.format})
	}
	var values []value.Value
	if d.format, values, err = decodeAll(d.format, env, valuesOf(records)); err != nil {
		return fmt.Errorf("can't read the values of %s: %w", s.Topic, err)
	}
	events, changes, lists := 0, 0, 0
	for _, v := range values {
		_, isChange := changedRow(v)
		events, changes = events+points(1, !v.IsNull()), changes+points(1, isChange)
		lists += points(1, v.Kind() == value.KindList)
	}
	d.isCDC, d.inLists = 2*changes > events, 2*lists > events
	for i, v := range values {
		if d.isCDC {
			v, _ = changedRow(v)
		}
		rows := []value.Value{v}
		if d.inLists {
			rows = slices.Collect(v.Items())
		}
		for _, row := range rows {
			if !row.IsNull() && len(d.rows) < sampleRecords {
				d.rows, d.keys, d.partitions = append(d.rows, row), append(d.keys, records[i].Key), append(d.partitions, records[i].Partition)
			}
		}
	}
	return nil
}

var plainScalar = regexp.MustCompile(`^[A-Za-z0-9_$][\w.$()-]*$`)

// line writes a key and its text, at a depth. Either of text and comment may be empty.
func (d *draft) line(depth int, key, text, comment string) {
	if text != "" && (!plainScalar.MatchString(text) || strings.EqualFold(text, "null")) && !strings.HasPrefix(text, "{") {
		text = "'" + strings.ReplaceAll(text, "'", "''") + "'"
	}
	line := strings.TrimRight(strings.Repeat("  ", depth)+key+": "+text, " ")
	if comment != "" {
		line = fmt.Sprintf("%-30s # %s", line, comment)
	}
	d.WriteString(line + "\n")
}

func (d *draft) head(sampled int, fields []*field) {
	fmt.Fprintf(d, "# A first pipeline, guessed by \"edge init\" from %d records. Read it over, and try it with \"edge dev\".\n", sampled)
	if len(fields) > 0 {
		d.WriteString("#\n# The fields, each with one of its values:\n")
	}
	for _, f := range fields[:min(len(fields), shownFields)] {
		example := f.values[slices.IndexFunc(f.values, func(v value.Value) bool { return !v.IsNull() })]
		text := fmt.Sprintf("%.60s", example.String())
		if text != example.String() {
			text += "…"
		}
		fmt.Fprintf(d, "#   %-24s %s\n", f.expr, strings.Map(visible, text))
	}
	if more := len(fields) - shownFields; more > 0 {
		fmt.Fprintf(d, "#   and %d more\n", more)
	}
	d.line(0, "name", fmt.Sprintf("%.100s-stats", strings.ReplaceAll(d.node, "_", "-")), "Also the consumer group, and the start of the names of edge's own topics.")
}

func (d *draft) source(depth int) {
	d.line(depth, "topic", d.topic, "")
	comment := ""
	switch {
	case needsRegistry(d.format) && d.rows == nil:
		comment = "In the schema registry's frame. To see the fields, run \"edge init\" again with --schema-registry URL."
	case needsRegistry(d.format):
		comment = "In the schema registry's frame, so run with --schema-registry URL."
	case d.format == "json_schema":
		comment = "JSON in the schema registry's frame."
	}
	d.line(depth, "format", d.format, comment)
	if d.compression != "" {
		d.line(depth, "compression", d.compression, "The producer compresses each value itself.")
	}
	if d.inLists {
		d.line(depth, "records", "$value", "Each value is a list, and each of its elements a record.")
	}
	if keys, _ := commonFormat(d.keys); !d.isCDC && keys != "" && keys != "json" && keys != "text" {
		d.line(depth, "key_format", keys, "")
	}
}

// events writes a stream, and a windowed aggregate of it.
func (d *draft) events(fields []*field) {
	c, others := likelyTime(fields)
	d.WriteString("streams:\n")
	d.line(1, d.node, "", "")
	d.source(2)
	window := "1h"
	switch {
	case c == nil:
		d.line(2, "# time", "FIELD", "No field looks like the event time, so the Kafka timestamp is used.")
	case c.ambiguous:
		d.line(2, "# time", c.expr, "The sample doesn't tell whether the day or the month comes first.")
		d.line(2, "# time_format", c.format, "Swap %d and %m if need be, and remove the two # signs.")
	default:
		window = d.time(c)
	}
	key := likelyKey(others, d.keys)
	d.WriteString("tables:\n")
	d.aggregate(key, window, likelyMeasure(others, key))
}

// time writes the keys of event time, and returns a window that suits the sample's span.
func (d *draft) time(c *clock) (window string) {
	d.line(2, "time", c.expr, "When each event happened. A time without an offset is UTC, unless you add time_zone.")
	if c.format != "auto" {
		d.line(2, "time_format", c.format, "")
	}
	var first, last, disorder int64
	newest := map[int32]int64{}
	for i, t := range c.times {
		if t != 0 {
			p := d.partitions[i]
			newest[p] = max(newest[p], t)
			first, last, disorder = min(cmp.Or(first, t), t), max(last, t), max(disorder, newest[p]-t)
		}
	}
	graces := []time.Duration{5 * time.Minute, time.Hour, 24 * time.Hour}
	if i := slices.IndexFunc(graces, func(g time.Duration) bool { return 2*disorder <= g.Milliseconds() }); i >= 0 {
		d.line(2, "grace", eventtime.FormatDuration(graces[i].Milliseconds()), "How long a window waits for late records. Later ones are rejected.")
	} else {
		d.line(2, "# grace", "5m", "The sample is far from the order of time. Without a grace no record is late, and no window closes.")
	}
	switch span := time.Duration(last-first) * time.Millisecond; {
	case span < time.Hour:
		return "1m"
	case span < 7*24*time.Hour:
		return "1h"
	}
	return "1d"
}

// changes writes a table of Debezium's rows, and an aggregate that follows it.
func (d *draft) changes(fields []*field) {
	d.WriteString("tables:\n")
	d.line(1, d.node, "", "The database's rows as they are now.")
	d.source(2)
	d.line(2, "cdc", "debezium", "Inserts, updates and deletions, by the Kafka key.")
	primary := best(fields, func(f *field) int {
		return points(1+points(2, f.words == "id")+points(1, f.named(idWords)), f.common() && f.depth == 1)
	})
	if primary != nil && !slices.ContainsFunc(d.keys, func(key []byte) bool { return key != nil }) {
		d.line(2, "key", primary.expr, "The sample has no Kafka keys. This must be the primary key.")
	}
	_, others := likelyTime(slices.DeleteFunc(slices.Clone(fields), func(f *field) bool { return f == primary && f.named(idWords) }))
	key := likelyKey(others, d.keys)
	d.aggregate(key, "", likelyMeasure(others, key))
}

func (d *draft) aggregate(key *field, window string, measure *field) {
	name, taken := d.node+"_totals", []string{"key", "window_start", "window_end", "records"}
	if key != nil {
		name = d.node + "_by_" + fmt.Sprintf("%.40s", cmp.Or(key.words, "field"))
	}
	d.line(1, name, "", "Query it at /stores/"+name+"/rows")
	d.line(2, "from", d.node, "")
	if key == nil {
		d.line(2, "# group_by", "FIELD", "Without it, all records are one group.")
	} else if label := label(key, "", taken); key.expr == label {
		d.line(2, "group_by", key.expr, fmt.Sprintf("It has %d values in the sample.", len(key.distinct)))
	} else {
		d.line(2, "group_by", "", fmt.Sprintf("It has %d values in the sample.", len(key.distinct)))
		d.line(3, label, key.expr, "")
	}
	if window != "" {
		d.line(2, "window", "{tumbling: "+window+"}", "Or hopping, sliding or session. Without it, totals for all time.")
	}
	d.line(2, "aggregate", "", "Also avg, min, max, count_distinct, percentile and more.")
	d.line(3, "records", "count()", "")
	if measure != nil {
		if key != nil {
			taken = append(taken, label(key, "", taken))
		}
		d.line(3, label(measure, "sum_", taken), "sum("+measure.expr+")", "")
	}
}

// label returns a name for a field of the result.
func label(f *field, prefix string, taken []string) string {
	name := prefix + cmp.Or(f.words, "field")
	if prefix == "" && identifier.MatchString(f.expr) {
		name = f.expr
	}
	if !identifier.MatchString(name) {
		name = "_" + name
	}
	for slices.ContainsFunc(slices.Concat(taken, keywords), func(other string) bool { return strings.EqualFold(other, name) }) {
		name += "_"
	}
	return name
}

// nodeName takes the last part of a name such as shop.public.orders, with any version after it.
func nodeName(topic string) string {
	parts := strings.Split(topic, ".")
	at := len(parts) - 1
	for at > 0 && len(snake(parts[at])) < 3 {
		at--
	}
	name := fmt.Sprintf("%.60s", snake(strings.Join(parts[at:], "_")))
	if !identifier.MatchString(name) || strings.HasPrefix(name+"_", "sqlite_") || slices.Contains(keywords, name) {
		name = strings.TrimRight("topic_"+name, "_")
	}
	return name
}

func visible(r rune) rune {
	if !strconv.IsPrint(r) {
		return '\uFFFD'
	}
	return r
}
