package engine_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/tidwall/btree"

	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/internal/engine/edit"
	"github.com/edge/edge/internal/engine/rowjson"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/internal/test/oracle"
	"github.com/edge/edge/state"
)

// A cluster is a pipeline's engines, with memory in place of Kafka and SQLite.
// Nothing happens in it unless a test says so.
type cluster struct {
	t       testing.TB
	plan    *plan.Plan
	memory  int
	now     int64
	topics  oracle.Topics
	sent    map[string][]oracle.Record // committed, by output topic
	members []*member
	resizes int // that simulate makes
	former  *plan.Plan
	cuts    int64
}

// A member is one state partition.
type member struct {
	*engine.Engine
	c     *cluster
	id    int32
	store *memoryStore
	inbox [][]byte
	work  work

	verdict verdict
	feeds   []edit.Feed // before that switch
	tables  []state.Table

	at, committed position
	flight        *state.Batch // frozen, and not yet committed
	flightAt      position
}

type position struct {
	inbox int
	next  map[engine.SourcePartition]int
}

func (p position) clone() position { return position{p.inbox, maps.Clone(p.next)} }

func parse(t testing.TB, text string) *plan.Plan {
	t.Helper()
	p, err := plan.Parse("test.yaml", []byte("name: test\n"+text), func(string) (string, bool) { return "", false })
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// wallClock is when tests begin: a week after the generated records.
const wallClock = oracle.Start + 7*86_400_000

func newCluster(t testing.TB, p *plan.Plan, partitions, memory int, topics oracle.Topics) *cluster {
	c := &cluster{t: t, plan: p, memory: memory, now: wallClock, topics: topics, sent: map[string][]oracle.Record{}}
	for range partitions {
		c.addMember()
	}
	c.restart()
	return c
}

func (c *cluster) addMember() *member {
	m := &member{
		c: c, id: int32(len(c.members)), store: &memoryStore{tables: map[string]*btree.BTreeG[state.Row]{}},
		committed: position{next: map[engine.SourcePartition]int{}},
	}
	c.members = append(c.members, m)
	return m
}

func (c *cluster) must(err error) {
	if err != nil {
		c.t.Helper()
		c.t.Fatal(err)
	}
}

func (c *cluster) restart() {
	for _, m := range c.members {
		c.must(m.open())
	}
}

// open drops all that isn't committed, and builds an engine from the checkpoint.
func (m *member) open() (err error) {
	c := m.c
	m.at, m.flight, m.tables = m.committed.clone(), nil, nil
	m.Engine, err = engine.New(engine.Config{
		Former: c.former, Switch: m.verdict.number, Attach: m.verdict.attach,
		Plan: c.plan, Partition: m.id, Partitions: int32(len(c.members)),
		Store: countingStore{m.store, &m.work}, Checkpoint: m.store.checkpoint, Now: c.now, Memory: c.memory,
	})
	if err != nil {
		return err
	}
	m.attachFeeds()
	for _, source := range m.sources() {
		m.AddPartition(source.Topic, source.Partition)
	}
	if m.verdict.number != 0 {
		m.Touch()
	}
	return nil
}

func (m *member) unread(source engine.SourcePartition) []oracle.Record {
	topic, end := m.end(source)
	return m.c.topics[topic][source.Partition][m.at.next[source]:end]
}

// read processes up to limit records of a source partition. It then overwrites
// their bytes, as a Kafka client may.
func (m *member) read(source engine.SourcePartition, limit int) {
	m.SetNow(m.c.now)
	for ; limit > 0 && len(m.unread(source)) > 0 && !m.Waiting(source.Topic) && !m.Full(); limit-- {
		r := &m.unread(source)[0]
		r.Read = m.c.now
		in := &engine.Input{
			Topic: source.Topic, Partition: source.Partition, Offset: r.Offset, Timestamp: r.Timestamp,
			Key: bytes.Clone(r.Key), Value: bytes.Clone(r.Value),
		}
		for name, v := range r.Headers {
			in.Headers = append(in.Headers, engine.Header{Name: name, Value: []byte(v)})
		}
		m.c.must(m.Process(in))
		scribble(in.Key, in.Value)
		*in = engine.Input{}
		m.at.next[source]++
		m.reportFeeds()
	}
}

// receive processes the inbox up to an offset.
func (m *member) receive(end int) {
	m.SetNow(m.c.now)
	for ; m.at.inbox < min(end, len(m.inbox)) && !m.Full(); m.at.inbox++ {
		frame := bytes.Clone(m.inbox[m.at.inbox])
		err := m.Receive(frame)
		for ; errors.Is(err, engine.ErrFull); err = m.Receive(frame) {
			m.commit()
			m.freeze(false)
		}
		m.c.must(err)
		scribble(frame)
	}
}

func scribble(buffers ...[]byte) {
	for _, b := range buffers {
		for i := range b {
			b[i] = '#'
		}
	}
}

// freeze starts a commit, unless one is in flight or nothing has changed.
func (m *member) freeze(eager bool) {
	if m.flight != nil {
		return
	}
	m.reportFeeds()
	round, topics := m.Loading()
	for _, topic := range topics {
		if !slices.ContainsFunc(m.sources(), func(s engine.SourcePartition) bool { return s.Topic == topic && len(m.unread(s)) > 0 }) {
			m.Loaded(topic, round)
		}
	}
	m.SetNow(m.c.now)
	batch, err := m.Freeze(eager)
	m.c.must(err)
	m.flight, m.flightAt = batch, m.at.clone()
}

// commit ends the commit that is in flight, and reports whether there was one.
func (m *member) commit() bool {
	c, batch := m.c, m.flight
	if batch == nil {
		return false
	}
	c.must(m.store.apply(batch, m.declares))
	m.verdict = verdict{}
	m.work.countBatch(batch)
	for _, s := range batch.Sends {
		if s.Topic == c.plan.Shuffle() {
			c.members[s.Partition].inbox = append(c.members[s.Partition].inbox, s.Value)
		} else {
			headers := map[string]string{}
			for _, h := range s.Headers {
				headers[h.Key] = string(h.Value)
			}
			c.sent[s.Topic] = append(c.sent[s.Topic], oracle.Record{Offset: batch.Checkpoint.Number, Timestamp: s.Time, Key: s.Key, Value: s.Value, Headers: headers})
		}
	}
	m.committed, m.flight = m.flightAt, nil
	m.Committed()
	return true
}

// patience bounds loops that must end, so that a livelock fails and doesn't hang.
const patience = 100_000

// round has every member work off what its inbox holds now, as `fresh=true`
// does once for each stage. It reports whether any of them committed.
func (c *cluster) round() (changed bool) {
	var ends []int
	for _, m := range c.members {
		ends = append(ends, len(m.inbox))
	}
	for i, m := range c.members {
		changed = m.commit() || changed
		for tries := 0; tries == 0 || m.Busy() || m.at.inbox < ends[i]; tries++ {
			if tries == patience {
				c.t.Fatalf("partition %d stays busy", i)
			}
			m.receive(ends[i])
			changed = m.commit() || changed // one that began within a frame
			m.freeze(true)
			changed = m.commit() || changed
		}
	}
	return changed
}

func (c *cluster) allRead() bool {
	return !slices.ContainsFunc(c.members, func(m *member) bool {
		return slices.ContainsFunc(m.sources(), func(s engine.SourcePartition) bool { return len(m.unread(s)) > 0 })
	})
}

// settle reads all input, and runs until nothing changes.
func (c *cluster) settle() {
	for range patience {
		for _, m := range c.members {
			for _, source := range m.sources() {
				m.read(source, len(m.unread(source)))
			}
		}
		if !c.round() && c.allRead() && !c.switchIfWanted() {
			return
		}
	}
	c.t.Fatal("the pipeline never settles")
}

// end moves every clock past all times.
func (c *cluster) end() {
	for _, m := range c.members {
		for _, topic := range c.plan.Topics() {
			m.AdvanceTo(topic, engine.Forever)
		}
	}
}

// rowsOf returns one partition's rows of a table, keyed as on an output topic.
func (m *member) rowsOf(n *plan.Node) map[string]string {
	n = m.Served().Node(n.Name)
	rows, writer := map[string]string{}, rowjson.New(n)
	for _, row := range m.store.table(n.ID).Items() {
		key := row.Key
		if n.Window().Kind != 0 {
			key = fmt.Sprintf("%s@%d/%d", key, row.Window, row.Time)
		}
		rows[key] = string(writer.Append(nil, row))
	}
	return rows
}

var tablesByPlan = map[*plan.Plan][]state.Table{}

func engineTables(p *plan.Plan) []state.Table {
	if tablesByPlan[p] == nil {
		tablesByPlan[p] = engine.Tables(p)
	}
	return tablesByPlan[p]
}

// memoryStore holds committed rows, and checks each batch against them.
type memoryStore struct {
	tables     map[string]*btree.BTreeG[state.Row]
	sum        uint64
	checkpoint state.Checkpoint
}

func (s *memoryStore) table(name string) *btree.BTreeG[state.Row] {
	if s.tables[name] == nil {
		s.tables[name] = btree.NewBTreeG(func(a, b state.Row) bool { return a.Compare(b.ID) < 0 })
	}
	return s.tables[name]
}

func (s *memoryStore) Get(table string, id state.ID) (state.Row, bool, error) {
	row, ok := s.table(table).Get(state.Row{ID: id})
	return row, ok, nil
}

func (s *memoryStore) Scan(table string, from, to state.ID, limit int) (rows []state.Row, _ error) {
	s.table(table).Ascend(state.Row{ID: from}, func(row state.Row) bool {
		if row.Compare(to) >= 0 || len(rows) == limit {
			return false
		}
		rows = append(rows, row)
		return true
	})
	return rows, nil
}

func (s *memoryStore) apply(b *state.Batch, declared func(state.Change) bool) error {
	for _, change := range b.Changes {
		if !declared(change) {
			return fmt.Errorf("a batch writes to %s, which Tables doesn't list", change.Table)
		}
		rows, seen := s.table(change.Table), map[state.ID]bool{}
		for _, row := range change.Rows {
			if size := len(row.Key) + len(row.Value) + len(row.State); seen[row.ID] || size > engine.MaxRowSize+4096 {
				return fmt.Errorf("%s: row %.40q of %d bytes is too large, or twice in a batch", change.Table, row.Key, size)
			}
			seen[row.ID] = true
			old, _ := rows.Delete(row)
			s.sum += row.Hash(change.Table) - old.Hash(change.Table)
			if !row.Deleted() {
				rows.Set(row)
			}
		}
	}
	if b.Checkpoint.Sum != s.sum {
		return fmt.Errorf("the checkpoint's sum is %d, and the rows' %d", b.Checkpoint.Sum, s.sum)
	}
	for name, rows := range s.tables {
		if counted := b.Checkpoint.Rows[name]; counted != int64(rows.Len()) {
			return fmt.Errorf("the checkpoint counts %d rows in %s, which has %d", counted, name, rows.Len())
		}
	}
	b.Checkpoint.Number = s.checkpoint.Number + 1
	s.checkpoint = b.Checkpoint
	return nil
}
