package plan

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/edge/edge/internal/lang/eventtime"
	"github.com/edge/edge/internal/lang/value"
)

// This file compiles a node's input, grouping and output, as far as the node alone tells.

const (
	defaultIdle     = 30_000
	defaultMaxAhead = 600_000
)

// option is a key, and whether it is given.
type option struct {
	key   string
	given bool
}

func given(options ...option) (keys []string) {
	for _, o := range options {
		if o.given {
			keys = append(keys, o.key)
		}
	}
	return keys
}

func (d *draft) input() {
	s := d.spec
	d.HasGrace = s.Grace != ""
	if d.HasGrace {
		d.Grace, _ = d.duration(d.at.key("grace"), s.Grace)
	}
	switch {
	case s.Topic+s.TopicPattern != "" && len(s.From) > 0:
		d.badKey(d.at.key("from"), "%s has both `topic` and `from`", d.title()).mend("To merge them, read the topic in a node of its own and list both in `from`.")
		d.broken = true
	case s.Topic+s.TopicPattern != "":
		d.source()
	case len(s.From) > 0:
		d.from()
	default:
		d.missing(d.at, "%s has no input", d.title()).mend("Add `topic` to read from Kafka, or `from` to read another node.")
		d.broken = true
	}
}

func (d *draft) from() {
	s := d.spec
	for _, key := range given(
		option{"start", s.Start != ""}, option{"format", s.Format != ""}, option{"key_format", s.KeyFormat != ""},
		option{"schema", s.Schema != ""}, option{"key_schema", s.KeySchema != ""}, option{"registry", s.Registry != nil},
		option{"message", s.Message != ""}, option{"key_message", s.KeyMessage != ""},
		option{"cdc", s.CDC != ""}, option{"time", s.Time.given()}, option{"time_format", s.TimeFormat != ""},
		option{"time_zone", s.TimeZone != ""}, option{"idle", s.Idle != ""},
		option{"advance_when_idle", s.AdvanceWhenIdle}, option{"max_ahead", s.MaxAhead != ""}, option{"max_jump", s.MaxJump != ""},
		option{"key_fields", s.KeyFields != nil}, option{"compression", s.Compression != ""}, option{"records", s.Records.given()},
		option{"columns", s.Columns != nil}, option{"delimiter", s.Delimiter != ""},
	) {
		e := d.badKey(d.at.key(key), "`%s` says how to read a topic, and `%s` reads `from` a node", key, d.Name)
		e.mend("Move it to the node that has the `topic`.")
		if key == "time_zone" && s.Window != nil {
			e.mend("For windows in that zone, move it under `window`.")
		} else if slices.Contains(keysOf(reflect.TypeFor[OutputSpec]()), key) && s.To != nil {
			e.mend("For the output's %s, write `to: {topic: …, %[1]s: …}`.", key)
		}
	}
	for i, name := range s.From {
		p := d.at.key("from").item(i)
		if in := d.lookup(p, name); slices.Contains(d.From, in) {
			d.badValue(p, "`from` names `%s` twice", name).mend("Remove one.")
		} else if in != nil {
			d.From = append(d.From, in)
		}
	}
}

// lookup returns nil, and marks d as broken, if there is no such node.
func (d *draft) lookup(p path, name string) *Node {
	if found := d.byName[name]; found != nil {
		return found.Node
	}
	d.broken = true
	if name == "" && d.file.unread[d.at] {
		return nil
	}
	var others []string
	for _, other := range d.drafts {
		if other != d {
			others = append(others, other.Name)
		}
	}
	e := d.badValue(p, "there is no stream or table `%s`", name)
	e.choose(name, others)
	if strings.Contains(name, ",") {
		e.mend("Write a list in brackets: [%s].", name)
	} else if !strings.HasPrefix(e.Suggestion, "Did") {
		e.Suggestion = strings.TrimSpace(e.Suggestion + " A Kafka topic is read with `topic`.")
	}
	return nil
}

func (d *draft) source() {
	s := d.spec
	d.Source = &Source{
		Topic:           s.Topic,
		Idle:            defaultIdle,
		AdvanceWhenIdle: s.AdvanceWhenIdle,
		MaxAhead:        defaultMaxAhead,
	}
	if isNow.MatchString(s.Time.Source) {
		d.processingTime()
	} else {
		d.Source.Time = d.expression(d.at.key("time"), s.Time)
	}
	values, keys := s.formatKeys()
	d.Source.Format, d.Source.KeyFormat = d.formats(d.at, values, keys, s.Registry, false)
	if s.TopicPattern != "" {
		d.pattern()
	}
	d.times()
	if s.CDC != "" {
		d.cdc()
	}
	d.packing()
	if s.MaxJump != "" {
		var ok bool
		if d.Source.MaxJump, ok = d.duration(d.at.key("max_jump"), s.MaxJump); ok && d.Source.MaxJump == 0 {
			d.badValue(d.at.key("max_jump"), "`max_jump` must be more than zero").mend("Give the longest usual gap between two records' times, such as 1h.")
		}
	}
	if s.Idle != "" {
		var ok bool
		if d.Source.Idle, ok = d.duration(d.at.key("idle"), s.Idle); ok && d.Source.Idle == 0 {
			d.badValue(d.at.key("idle"), "`idle` must be more than zero").mend("Give the longest pause that a working producer makes. The default is 30s.")
		}
	}
	switch strings.ToLower(s.MaxAhead) {
	case "":
	case "off", "false": // tools that rewrite YAML turn the one into the other
		d.Source.MaxAhead = -1
	default:
		d.Source.MaxAhead, _ = d.duration(d.at.key("max_ahead"), s.MaxAhead)
	}
}

func (d *draft) cdc() {
	p := d.at.key("cdc")
	d.choice(p, d.spec.CDC, "debezium")
	d.Source.Debezium = true
	d.Source.KeyFormat.SniffJSON = d.spec.KeyFormat == ""
	switch {
	case !d.Table:
		d.badKey(p, "`cdc` belongs under `tables`").mend("Read the topic as a table. A stream `from` that table gets its changes.")
	case len(d.spec.Aggregate) > 0:
		d.badKey(p, "with `aggregate` a topic is read as a stream, so `cdc` could not subtract updated and deleted rows").
			mend("Read the topic in a table of its own, and aggregate `from` that.")
	case slices.Contains([]string{"text", "int", "long", "double", "csv"}, d.spec.Format):
		d.badKey(p, "Debezium's events have fields, and the format `%s` has none", d.spec.Format).mend("Remove `format`, or name the one that the connector writes.")
	}
}

// times compiles how event time is read, and `start`, which is a time in the same zone.
func (d *draft) times() {
	s := d.spec
	timedStart := !slices.Contains([]string{"", "earliest", "latest"}, s.Start)
	if !s.Time.given() && !d.file.unread[d.at] {
		for _, key := range given(option{"time_format", s.TimeFormat != ""}, option{"time_zone", s.TimeZone != "" && !timedStart}) {
			d.badKey(d.at.key(key), "`%s` has no effect without `time`", key).
				mend("Name the field that holds event time with `time`. A window's zone goes under `window`.")
		}
	}
	if t := d.Source.Time; t != nil {
		if v, ok := t.Constant(); ok {
			d.badValue(d.at.key("time"), "`time` is always %s, so the clock would never move", v).mend("Name the field that holds event time.")
		}
	}
	zone := time.UTC
	if s.TimeZone != "" {
		if z, err := eventtime.Zone(s.TimeZone); err != nil {
			d.refused(d.at.key("time_zone"), err)
		} else {
			zone = z
		}
	}
	var err error
	timeFormat := cmp.Or(s.TimeFormat, "auto")
	if t := d.Source.Time; timeFormat == "auto" && t != nil && t.IsInstant() {
		timeFormat = "unix_ms" // By its size, a date before March 1973 would count seconds.
	}
	if d.Source.TimeParser, err = eventtime.NewParser(timeFormat, zone); err != nil {
		d.refused(d.at.key("time_format"), err)
	}
	d.Source.timeSpelling = cmp.Or(s.TimeFormat, "auto") + ", " + zone.String()
	d.Source.Start.Latest = s.Start == "latest"
	if !timedStart {
		return
	}
	start, ok := startTime(s.Start, zone)
	if !ok {
		d.badValue(d.at.key("start"), "`%s` is no place to start", s.Start).mend("Write `earliest`, `latest`, or a time such as 2026-01-31T00:00:00Z.")
		return
	}
	d.Source.Start.Time = &start
}

func startTime(text string, zone *time.Location) (int64, bool) {
	// A short number is far more likely an offset, a year or 20260131 than a time in 1970.
	const epochDigits = 9
	parser, err := eventtime.NewParser("auto", zone)
	if _, number := value.ParseNumber(text); err != nil || number && len(text) < epochDigits {
		return 0, false
	}
	at, err := parser.Parse(value.Text(text))
	return at, err == nil
}

func (d *draft) table() {
	s := d.spec
	d.Having = d.condition(d.at.key("having"), s.Having)
	grouping := given(option{"group_by", len(s.GroupBy) > 0}, option{"window", s.Window != nil}, option{"aggregate", len(s.Aggregate) > 0}, option{"derive", len(s.Derive) > 0})
	if !d.Table {
		if keys := append(grouping, given(option{"retain", s.Retain != ""}, option{"emit", s.Emit != ""}, option{"global", s.Global})...); len(keys) > 0 {
			verb := "belongs"
			if len(keys) > 1 {
				verb = "belong"
			}
			d.badKey(d.at.key(keys[0]), "`%s` %s under `tables`, and `%s` is a stream", strings.Join(keys, "`, `"), verb, d.Name).
				mend("Move `%s` under `tables`, or add a table with `from: %s`.", d.Name, d.Name)
			d.broken = true
		}
		return
	}
	d.Global = s.Global
	d.Final = d.choice(d.at.key("emit"), s.Emit, "updates", "final") == "final"
	d.HasRetain = s.Retain != ""
	if d.HasRetain {
		d.Retain, _ = d.duration(d.at.key("retain"), s.Retain)
	}
	if len(grouping) == 0 {
		return
	}
	if len(s.Aggregate) == 0 && !d.file.unread[d.at] {
		d.badKey(d.at.key(grouping[0]), "`%s` needs `aggregate`", grouping[0]).
			mend("Add one, such as `aggregate: {n: count()}`. To keep the latest value of each key, use `key` and no `%s`.", grouping[0])
	}
	d.Group = &Group{By: d.groupBy(), Window: d.window(), Aggregates: d.aggregates(d.at.key("aggregate"), s.Aggregate)}
	d.Group.Derive = d.assignments(d.at.key("derive"), s.Derive)
	d.ownZones()
}

func (d *draft) output() {
	s, p := d.spec.To, d.at.key("to")
	if s == nil {
		return
	}
	if s.Topic == "" {
		d.missing(p, "`to` needs a `topic`").mend("Write `to: TOPIC`, or `to: {topic: TOPIC, format: FORMAT}`.")
		return
	}
	d.To = &Output{Topic: s.Topic}
	d.To.Now = s.Timestamp != "" && d.choice(p.key("timestamp"), s.Timestamp, "event", "now") == "now"
	d.To.Headers = d.assignments(p.key("headers"), s.Headers)
	values, keys := s.formatKeys()
	d.To.Format, d.To.KeyFormat = d.formats(p, values, keys, s.Registry, true)
	d.To.Format.Subject = s.Subject
	if s.Subject != "" && !d.To.Format.Framed {
		d.badKey(p.key("subject"), "`subject` is a name in the schema registry, which these values don't use").mend("Remove it, or set `format` to avro, protobuf or json_schema.")
	}
}
