package sqlitestore

import (
	"sync"

	"github.com/edge/edge/internal/engine/layer"
	"github.com/edge/edge/state"
)

// cache remembers what the file holds for recently used IDs; a deletion stands
// for a miss. It has two generations, and drops the older when the newer is
// full, which keeps hot rows with no bookkeeping on a hit. Where both have a
// row, the newer is right.
type cache struct {
	generation int // the bytes in each

	mu         sync.Mutex
	young, old *layer.Layer
}

func newCache(bytes int) *cache {
	return &cache{generation: bytes / 2, young: &layer.Layer{}, old: &layer.Layer{}}
}

// resize drops whole generations until the cache fits.
func (c *cache) resize(bytes int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.generation = bytes / 2
	for c.young.Size()+c.old.Size() > bytes || c.young.Size() > c.generation {
		c.old, c.young = c.young, &layer.Layer{}
	}
}

// forgetPast drops the rows before each table's front, once they are most of the cache.
func (c *cache) forgetPast(fronts map[string]int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if 2*(c.young.Before(fronts)+c.old.Before(fronts)) <= c.young.Len()+c.old.Len() {
		return
	}
	for _, generation := range []**layer.Layer{&c.young, &c.old} {
		kept := &layer.Layer{}
		for _, change := range (*generation).Changes() {
			for _, row := range change.Rows {
				if front, ok := fronts[change.Table]; !ok || row.Window >= front {
					kept.Put(change.Table, row)
				}
			}
		}
		*generation = kept
	}
}

func (c *cache) get(table string, id state.ID) (state.Row, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	row, ok := c.young.Get(table, id)
	if !ok {
		if row, ok = c.old.Get(table, id); ok {
			c.add(table, row)
		}
	}
	return row, ok
}

func (c *cache) put(table string, row state.Row) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.add(table, row)
}

// update is put for a row that isn't worth a place unless it has one.
func (c *cache) update(table string, row state.Row) {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, young := c.young.Get(table, row.ID)
	if _, old := c.old.Get(table, row.ID); young || old {
		c.add(table, row)
	}
}

func (c *cache) add(table string, row state.Row) {
	c.young.Put(table, row)
	if c.young.Size() > c.generation {
		c.old, c.young = c.young, &layer.Layer{}
	}
}
