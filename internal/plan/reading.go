package plan

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/edge/edge/internal/codec/format"
)

// This file compiles which topics a source reads, and how their values become records.

// Reads reports whether the source reads a topic.
func (s *Source) Reads(topic string) bool {
	if s.pattern == nil {
		return topic == s.Topic
	}
	return s.pattern.MatchString(topic) && topicName.MatchString(topic) && !slices.Contains(s.spared, topic)
}

// IsPattern reports whether Topic is a pattern between slashes.
func (s *Source) IsPattern() bool { return s.pattern != nil }

// IsPattern is the same, for one of the Subscriptions.
func IsPattern(subscription string) bool { return strings.HasPrefix(subscription, "/") }

// prefix returns how the names of all its topics begin.
func (s *Source) prefix() string {
	if s.pattern == nil {
		return s.Topic
	}
	prefix, _ := regexp.MustCompile(strings.TrimPrefix(strings.Trim(s.Topic, "/"), "^")).LiteralPrefix()
	return prefix
}

// Subscriptions returns the Topic of every source, be it a name or a pattern, sorted and each once.
func (p *Plan) Subscriptions() (all []string) {
	for _, n := range p.Nodes {
		if n.Source != nil {
			all = append(all, n.Source.Topic)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func (p *Plan) subscribed(subscription string) *Source {
	for _, n := range p.Nodes {
		if n.Source != nil && n.Source.Topic == subscription {
			return n.Source
		}
	}
	return &Source{Topic: subscription}
}

// Covers reports whether one of the Subscriptions reads a topic.
func (p *Plan) Covers(subscription, topic string) bool {
	return p.subscribed(subscription).Reads(topic)
}

// Overlap reports whether two of the Subscriptions may share a topic.
func (p *Plan) Overlap(one, other string) bool {
	a, b := p.subscribed(one), p.subscribed(other)
	if a.IsPattern() && b.IsPattern() {
		return strings.HasPrefix(a.prefix(), b.prefix()) || strings.HasPrefix(b.prefix(), a.prefix())
	}
	return a.Reads(other) || b.Reads(one)
}

// HasPatterns reports whether the pipeline reads topics that it doesn't name.
func (p *Plan) HasPatterns() bool {
	return slices.ContainsFunc(p.Nodes, func(n *Node) bool { return n.Source != nil && n.Source.IsPattern() })
}

// TopicsAmong returns Topics, and those of existing that a pattern matches, sorted and each once.
func (p *Plan) TopicsAmong(existing []string) []string {
	topics := p.Topics()
	for _, topic := range existing {
		if p.SourceOf(topic) != nil {
			topics = append(topics, topic)
		}
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}

// pattern compiles `topic_pattern`.
func (d *draft) pattern() {
	text, p := d.spec.TopicPattern, d.at.key("topic_pattern")
	if d.spec.Topic != "" {
		d.badKey(p, "%s has both `topic` and `topic_pattern`", d.title()).mend("Remove one. A pattern can list names: 'orders|refunds'.")
	}
	_, err := regexp.Compile(text)
	if err == nil {
		d.Source.pattern, err = regexp.Compile("^(?:" + text + ")$")
	}
	switch {
	case err != nil:
		d.badValue(p, "`topic_pattern` is a regular expression, and this one has an %v", err).mend("Write `.*` for any text, as in 'orders-.*'.")
	case strings.ContainsAny(text, "/@"):
		d.badValue(p, "no topic has `/` or `@` in its name").mend("Write the bare expression, as in 'orders-.*'.")
	case strings.HasSuffix(text, "-*") || strings.HasSuffix(text, "_*"):
		d.badValue(p, "in a regular expression, `*` repeats the character before it").mend("For any text, write '%s.*'.", strings.TrimSuffix(text, "*"))
	default:
		d.Source.Topic = "/" + text + "/"
		return
	}
	d.Source.Topic, d.Source.pattern = "/?/", regexp.MustCompile("^$")
}

// sparePatterns keeps patterns off the topics that the pipeline writes, and Kafka's own.
func (c *compiler) sparePatterns() {
	spared := []string{c.plan.Changelog(), c.plan.Shuffle(), c.plan.Rejected(), "__consumer_offsets", "__transaction_state", "__share_group_state"}
	for _, d := range c.drafts {
		if d.To != nil {
			spared = append(spared, d.To.Topic)
		}
	}
	for _, d := range c.drafts {
		if d.Source == nil || !d.Source.IsPattern() {
			continue
		}
		d.Source.spared = spared
		for _, other := range c.drafts {
			if s := other.Source; s != nil && d.Source.Reads(s.Topic) && s.Start.String() != d.Source.Start.String() {
				c.badKey(d.at.key("start"), "`%s` starts the topic `%s` at %s, and `%s` at %s", d.Name, s.Topic, d.Source.Start, other.Name, s.Start).
					mend("A topic is read once for all its nodes: give them the same `start`.")
			}
		}
	}
}

// packing compiles the keys that say what one Kafka key or value holds.
func (d *draft) packing() {
	s, values, keys := d.spec, &d.Source.Format, &d.Source.KeyFormat
	values.LocalClock = s.TimeZone != "" && !strings.EqualFold(s.TimeZone, "UTC")
	if s.Compression != "" {
		values.Compression = d.choice(d.at.key("compression"), s.Compression, format.Compressions...)
	}
	if values.Name == "csv" {
		values.Columns, values.Delimiter = d.names("columns", s.Columns), d.delimiter()
		if s.Columns == nil {
			d.missing(d.at, "the format `csv` needs `columns`").mend("Name a row's fields in order, as in `columns: [id, price]`.")
		}
	} else if values.Name == cmp.Or(s.Format, "json") {
		for _, key := range given(option{"columns", s.Columns != nil}, option{"delimiter", s.Delimiter != ""}) {
			d.badKey(d.at.key(key), "`%s` is for CSV rows, and the format is `%s`", key, values.Name).mend("Add `format: csv`, or remove it.")
		}
	}

	keys.Fields = d.names("key_fields", s.KeyFields)
	switch {
	case keys.Fields == nil:
	case s.KeyFormat == "":
		keys.SniffJSON = true
	case keys.Name == s.KeyFormat && keys.Name != "json" && !keys.HasSchema():
		d.badKey(d.at.key("key_fields"), "keys of the format `%s` have no fields", keys.Name).mend("Set `key_format: json`, or remove `key_fields`.")
	}

	d.Source.Records = d.expression(d.at.key("records"), s.Records)
	if s.Records.given() && s.CDC != "" {
		d.badKey(d.at.key("records"), "a change event is one record, so `records` and `cdc` can't share a node").mend("Remove one.")
	}
}

func (d *draft) names(key string, names []string) []string {
	if !d.fewFields(d.at.key(key), len(names)) {
		return nil
	}
	for i, name := range names {
		p := d.at.key(key).item(i)
		switch {
		case len(names) == 1 && strings.Contains(name, ","):
			d.badValue(p, "`%s` is a list", key).mend("Write it in brackets: [%s].", name)
		case !d.file.unread[p]:
			d.fieldName(p, name, slices.Contains(names[:i], name))
		}
	}
	return names
}

func (d *draft) delimiter() rune {
	text := cmp.Or(d.spec.Delimiter, ",")
	if text == `\t` || strings.EqualFold(text, "tab") {
		return '\t'
	}
	delimiter, size := utf8.DecodeRuneInString(text)
	if size != len(text) || strings.ContainsAny(text, "\"\r\n\x00\uFFFD") {
		d.badValue(d.at.key("delimiter"), "%q can't separate fields", text).mend("Give one character, such as ';' or '|', or the word `tab`.")
	}
	return delimiter
}

// checkEnvelope refuses $cdc where it would always be null.
func (d *draft) checkEnvelope() {
	if d.Source != nil && d.Source.Debezium {
		return
	}
	for _, p := range d.envelopeUses {
		if strings.HasPrefix(string(p), string(d.at.key(""))) {
			d.badValue(p, "`$cdc` is the change event of a table with `cdc`, and `%s` has none", d.Name).
				mend("In that table, copy what you need into a field, as in `set: {op: $cdc.op}`.")
		}
	}
}
