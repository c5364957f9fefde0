package acceptance

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/test/clustertest"
)

const countByTopic = `name: tally
partitions: 2
streams:
  events:
    SOURCE
tables:
  counts:
    from: events
    group_by:
      origin: trimPrefix($topic, "PREFIX")
    aggregate:
      n: count()
`

func tally(c *Cluster, source string) {
	c.Edit(strings.NewReplacer("SOURCE", source, "PREFIX", c.Topic("")).Replace(countByTopic))
}

// fill appends n records to each partition of a topic. Its client, unlike the
// cluster's own, doesn't create the topic again once it is deleted.
func fill(c *Cluster, topic string, partitions int32, n int) {
	client := c.Client(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	for i := range partitions * int32(n) {
		c.check(client.ProduceSync(c.t.Context(), &kgo.Record{Topic: c.Topic(topic), Partition: i % partitions, Value: []byte("{}")}).FirstErr())
	}
}

func expectCounts(t *testing.T, m *Member, want string) {
	t.Helper()
	m.Settle()
	counts := map[string]string{}
	for _, row := range m.Rows("counts") {
		v := must(value.Parse(string(row)))
		counts[v.Field("key").Text()] = v.Field("value").Field("n").String()
	}
	if got := fmt.Sprint(counts); got != "map["+want+"]" {
		t.Fatalf("counted %s; want %s", got, want)
	}
}

func TestASourceThatReturnsToATopicGoesOnWhereItLeft(t *testing.T) {
	t.Parallel()
	c := NewCluster(t, "")
	c.CreateTopic(c.Topic("a"), 3)
	c.CreateTopic(c.Topic("b"), 1)
	fill(c, "b", 1, 2)
	for _, step := range []struct{ topic, want string }{{"a", "a:3"}, {"b", "a:3 b:2"}, {"b", "a:3 b:2"}, {"a", "a:12 b:2"}, {"b", "a:12 b:2"}} {
		fill(c, "a", 3, 1)
		tally(c, "topic: "+step.topic)
		m := c.Start()
		expectCounts(t, m, step.want)
		m.Stop()
	}
}

func TestAPatternFollowsTopicsAsTheyComeAndGo(t *testing.T) {
	t.Parallel()
	c := NewCluster(t, "")
	tally(c, "topic_pattern: 'in-.*'\n    start: latest")
	for _, topic := range []string{"in-old", "other"} {
		c.CreateTopic(c.Topic(topic), 1)
		fill(c, topic, 1, 5)
	}
	m := c.Start()
	expectCounts(t, m, "")

	c.CreateTopic(c.Topic("in-new"), 3)
	fill(c, "in-new", 3, 2)
	fill(c, "in-old", 1, 1)
	expectCounts(t, m, "in-new:6 in-old:1")

	must(c.Admin().DeleteTopic(t.Context(), c.Topic("in-old")))
	fill(c, "in-new", 1, 1)
	expectCounts(t, m, "in-new:7 in-old:1")

	m.Stop()
	c.CreateTopic(c.Topic("in-meanwhile"), 1)
	fill(c, "in-meanwhile", 1, 4)
	m = c.Start()
	expectCounts(t, m, "in-meanwhile:4 in-new:7 in-old:1")

	c.CreateTopic(c.Topic("in-old"), 1)
	fill(c, "in-old", 1, 2)
	expectCounts(t, m, "in-meanwhile:4 in-new:7 in-old:3")
}

func TestARebuildReadsAllTopicsOfAPattern(t *testing.T) {
	t.Parallel()
	c := NewCluster(t, "")
	edit := func(revision int, where string) {
		c.Edit(strings.NewReplacer("SOURCE", "topic_pattern: 'in-.*'", "PREFIX", c.Topic(""),
			"    aggregate:", fmt.Sprintf("    revision: %d\n    where: %s\n    aggregate:", revision, where)).Replace(countByTopic))
	}
	for _, topic := range []string{"in-a", "in-b"} {
		c.CreateTopic(c.Topic(topic), 3)
		fill(c, topic, 3, 2)
	}
	edit(1, `$topic endsWith "-a"`)
	m := c.Start()
	expectCounts(t, m, "in-a:6")

	edit(2, `$topic != ""`)
	if step := c.expectActions(m, "rebuild counts")["counts"]; *step.Records != 12 {
		t.Errorf("it would read %d records, want 12", *step.Records)
	}
	next := c.Start()
	c.CreateTopic(c.Topic("in-c"), 1)
	fill(c, "in-c", 1, 2)
	m.Stop()
	fill(c, "in-a", 3, 1)
	expectCounts(t, next, "in-a:9 in-b:6 in-c:2")

	must(c.Admin().DeleteTopic(t.Context(), c.Topic("in-b")))
	edit(3, `$topic endsWith "-c"`)
	clustertest.Eventually(t, "the rebuild is refused for the deleted topic", func() bool {
		steps, _ := c.tryPreview(next) // A broker deletes it in stages.
		return steps["counts"].Action == "refuse" && strings.Contains(steps["counts"].Reason, c.Topic("in-b"))
	})
}

// The one stream waits for a table that has no topic yet, and the other's are read whole first.
func TestAStreamWaitsForAllTopicsOfATable(t *testing.T) {
	t.Parallel()
	c := NewCluster(t, `name: joined
partitions: 2
streams:
  events:
    topic: events
    join: {with: users, as: user}
  labelled:
    from: events
    join: {with: labels, type: left}
tables:
  users:
    topic_pattern: 'users-.*'
  labels:
    topic_pattern: 'labels-.*'
  counts:
    from: labelled
    group_by: user.home
    aggregate:
      n: count()
`)
	c.CreateTopic(c.Topic("events"), 1)
	for _, home := range []string{"eu", "us"} {
		c.CreateTopic(c.Topic("users-"+home), 2)
		var users []*kgo.Record
		for i := range 2000 {
			users = append(users, &kgo.Record{Key: fmt.Append(nil, home, i), Value: []byte(`{"home":"` + home + `"}`)})
		}
		c.Produce(c.Topic("users-"+home), users...)
		c.Produce(c.Topic("events"), &kgo.Record{Key: []byte(home + "1999"), Value: []byte("{}")})
	}
	expectCounts(t, c.Start(), "eu:1 us:1")
}
