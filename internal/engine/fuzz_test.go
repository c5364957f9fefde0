package engine_test

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/internal/test/oracle"
)

// tolerant ends a test at the first error, which is the right answer to damage.
// Only a panic or a livelock fails it.
type tolerant struct{ testing.TB }

func (t tolerant) Fatal(...any) { t.SkipNow() }

// fuzzDamage runs a pipeline of testdata halfway, lets damage alter one of the
// things that it has stored or sent, and runs it to the end.
func fuzzDamage(f *testing.F, damage func(c *cluster, which int, alter func([]byte) []byte)) {
	files, _ := filepath.Glob("testdata/*.yaml") // the pattern is sound
	var plans []*plan.Plan
	for i, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			f.Fatal(err)
		}
		plans = append(plans, parse(f, string(text)))
		f.Add(uint8(i), uint16(i), uint16(3*i), uint8(1), []byte{0xff})
	}
	f.Fuzz(func(t *testing.T, pipeline uint8, which, at uint16, cut uint8, put []byte) {
		p, topics := plans[int(pipeline)%len(plans)], oracle.Topics{}
		for i, topic := range p.Topics() {
			topics[topic] = oracle.Generate(uint64(i), oracle.Shape{Partitions: 2, Records: 30, Keys: 4})
		}
		c := newCluster(t, p, 2, 0, topics)
		for range 3 {
			c.round()
			for _, m := range c.members {
				for _, source := range m.sources() {
					m.read(source, 4)
				}
				m.freezeAmong(engine.Peers{Packing: m.id == 1}, true)
				m.commit()
			}
		}
		damage(c, int(which), func(b []byte) []byte {
			from := int(at) % (len(b) + 1)
			return slices.Concat(b[:from], put, b[min(from+int(cut), len(b)):])
		})
		c.t = tolerant{t}
		c.restart()
		c.settle()
		c.end()
		c.settle()
	})
}

func FuzzMessages(f *testing.F) {
	fuzzDamage(f, func(c *cluster, which int, alter func([]byte) []byte) {
		if m := c.members[which%2]; len(m.inbox) > 0 {
			m.inbox = append(m.inbox, alter(bytes.Clone(m.inbox[which/2%len(m.inbox)])))
		}
	})
}

func FuzzOperatorState(f *testing.F) {
	fuzzDamage(f, func(c *cluster, which int, alter func([]byte) []byte) {
		store := c.members[which%2].store
		names := slices.Sorted(maps.Keys(store.tables))
		if len(names) == 0 {
			return
		}
		name := names[which/2%len(names)]
		if row, ok := store.table(name).GetAt(which / 64 % max(1, store.table(name).Len())); ok {
			store.sum -= row.Hash(name)
			row.State = string(alter([]byte(row.State)))
			store.table(name).Set(row)
			store.sum += row.Hash(name)
			store.checkpoint.Sum = store.sum
		}
	})
}

func FuzzCheckpoint(f *testing.F) {
	fuzzDamage(f, func(c *cluster, which int, alter func([]byte) []byte) {
		checkpoint := &c.members[which%2].store.checkpoint
		checkpoint.Engine = alter(checkpoint.Engine)
	})
}
