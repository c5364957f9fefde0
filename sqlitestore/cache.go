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
	// whole holds, for some tables, a window from which on the cache has every row
	// of the file that the layer doesn't hide. New keys there then cost no read.
	whole map[string]int64
}

func newCache(bytes int) *cache {
	return &cache{generation: bytes / 2, young: &layer.Layer{}, old: &layer.Layer{}, whole: map[string]int64{}}
}

// resize drops whole generations until the cache fits.
func (c *cache) resize(bytes int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.generation = bytes / 2
	for c.young.Size()+c.old.Size() > bytes || c.young.Size() > c.generation {
		c.age()
	}
}

func (c *cache) age() {
	if c.old.Len() > 0 {
		clear(c.whole)
	}
	c.old, c.young = c.young, &layer.Layer{}
}

// noneFrom notes that the file had no row from a window on, before the flush
// whose rows are about to be put or updated.
func (c *cache) noneFrom(table string, window int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if from, ok := c.whole[table]; !ok || window < from {
		c.whole[table] = window
	}
}

// lose notes that the file may have rows before a window that the cache lacks.
func (c *cache) lose(table string, before int64) {
	if from, ok := c.whole[table]; ok && from < before {
		c.whole[table] = before
	}
}

// room is how many bytes can be added before any row is dropped.
func (c *cache) room() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.generation - c.young.Size()
}

// forgetPast drops the rows before each table's front, once they are most of the cache.
func (c *cache) forgetPast(fronts map[string]int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if 2*(c.young.Before(fronts)+c.old.Before(fronts)) <= c.young.Len()+c.old.Len() {
		return
	}
	for table, front := range fronts {
		c.lose(table, front)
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

// each lends both generations.
func (c *cache) each(read func(*layer.Layer)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	read(c.young)
	read(c.old)
}

func (c *cache) get(table string, id state.ID) (state.Row, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if row, ok := c.young.Get(table, id); ok {
		return row, true
	}
	if row, ok := c.old.Get(table, id); ok {
		c.add(table, row)
		return row, true
	}
	from, ok := c.whole[table]
	return state.Row{ID: id}, ok && id.Window >= from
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
	} else if !row.Deleted() {
		c.lose(table, row.Window+1)
	}
}

func (c *cache) add(table string, row state.Row) {
	c.young.Put(table, row)
	if c.young.Size() > c.generation {
		c.age()
	}
}
