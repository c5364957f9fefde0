package sqlitestore

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/edge/edge/internal/codec/sqlite"
	"github.com/edge/edge/internal/lang/sqlname"
	"github.com/edge/edge/state"
)

// catalog is the file's tables by name. One that reads can see never changes:
// the writer works on a clone, and replaces the tables that it alters.
//
// Numbers run from 1 with no gap. So a dropped table leaves its number, and one
// empty page, to a vacancy, which the next new table takes.
type catalog map[string]*table

const vacancyPrefix = "edge.vacant."

func (t *table) vacant() bool { return strings.HasPrefix(t.Name, vacancyPrefix) }

// own reports whether the table is the store's, and not its user's.
func (t *table) own() bool { return t.vacant() || isIndex(t.Name) }

// record is a row of "edge.tables".
type record struct {
	description
	// Unused stands for a table that isn't hidden, and has the view of an unused one.
	// It is stored as hidden, so that a release which knows no better makes its view anew.
	Unused bool `json:"unused,omitempty"`
}

// description is the stored form of a [state.Table].
type description struct {
	Name      string   `json:"-"` // has a column, which keeps any bytes
	Hidden    bool     `json:"hidden"`
	Windowed  bool     `json:"windowed"`
	Unaligned bool     `json:"unaligned"`
	Fields    []string `json:"fields"`
	View      string   `json:"view,omitempty"`
	Index     []string `json:"index,omitempty"`
}

// Tables describes the tables in the file, by name. One that nobody has described is hidden.
func (s *Store) Tables() []state.Table {
	s.view.RLock()
	defer s.view.RUnlock()
	var tables []state.Table
	for _, t := range s.tables {
		if !t.own() {
			tables = append(tables, t.Table)
		}
	}
	slices.SortFunc(tables, func(a, b state.Table) int { return strings.Compare(a.Name, b.Name) })
	return tables
}

// SetTables adds the tables that the file lacks, and describes the others anew.
// One that isn't listed is hidden at once, and dropped when it has no rows.
// Apply waits while a new index is built, and reads don't.
func (s *Store) SetTables(tables []state.Table) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if err := s.writable(); err != nil {
		return s.failed("write", err)
	}
	listed, wanted := map[string]bool{}, slices.Clone(tables)
	for _, t := range tables {
		listed[t.Name] = true
	}
	for name, t := range s.tables {
		if !listed[name] && !t.own() {
			wanted = append(wanted, state.Table{Name: name, Hidden: true, Windowed: t.Windowed, Unaligned: t.Unaligned})
		}
	}
	if slices.ContainsFunc(wanted, s.tables.reindexes) {
		if err := s.flush(); err != nil { // An index is built from the file alone.
			return s.failed("write", err)
		}
	}
	s.listed = listed
	err := s.alter(func(next catalog) error {
		if err := next.declare(s.writer, wanted, s.budget.layer); err != nil {
			return err
		}
		return next.dropEmpty(s.writer, listed)
	})
	if err == nil {
		// Only now has every read stopped using them.
		err = s.alter(func(next catalog) error { return next.dropIndexes(s.writer) })
	}
	return s.failed("write", err)
}

func (tables catalog) reindexes(w state.Table) bool {
	if t := tables[w.Name]; t != nil {
		return !slices.Equal(t.Index, w.Index)
	}
	return len(w.Index) > 0
}

// alter changes the file and the catalog in one transaction. The caller holds writing.
func (s *Store) alter(change func(next catalog) error) error {
	next := maps.Clone(s.tables)
	if err := s.writer.Transact(func() error { return change(next) }); err != nil {
		return err
	}
	s.view.Lock()
	defer s.view.Unlock()
	s.tables = next
	s.readers.refresh()
	return nil
}

func readCatalog(c *sqlite.Conn) (catalog, error) {
	tables := catalog{}
	q := c.Query(`SELECT number, name, description, "check" FROM "edge.tables" ORDER BY number`)
	for q.Next() {
		number, d, text := q.Int(0), record{description: description{Name: string(q.Bytes(1))}}, q.Bytes(2)
		if number != int64(len(tables)+1) || q.Int(3) != check(d.Name+string(text)) || json.Unmarshal(text, &d) != nil {
			q.Err = fmt.Errorf("%w: its list of tables fails its check", ErrCorrupt)
		}
		d.Hidden = d.Hidden && !d.Unused
		t := newTable(len(tables)+1, state.Table(d.description))
		t.unused, tables[d.Name] = d.Unused, t
	}
	if err := q.Done(); err != nil {
		return nil, err
	}
	stored, err := c.Integer(`SELECT count(*) FROM sqlite_schema WHERE type = 'table' AND name GLOB 'edge.rows.*'`)
	if err != nil {
		return nil, err
	}
	if stored != int64(len(tables)) {
		return nil, fmt.Errorf("%w: it lists %d tables and holds %d", ErrCorrupt, len(tables), stored)
	}
	return tables, nil
}

// declare brings the file in line with wanted, within a transaction. If they agree, it writes nothing.
func (tables catalog) declare(c *sqlite.Conn, wanted []state.Table, memory int) error {
	changed := false
	for _, w := range wanted {
		var indexed []string
		if t := tables[w.Name]; t != nil {
			if reflect.DeepEqual(t.Table, w) {
				continue
			}
			indexed = t.Index
		}
		changed = true
		if err := tables.define(c, w); err != nil {
			return err
		}
		for _, field := range w.Index {
			if !slices.Contains(indexed, field) {
				if err := tables.buildIndex(c, tables[w.Name], field, memory); err != nil {
					return err
				}
			}
		}
	}
	if !changed {
		return nil
	}
	return remakeViews(c, tables)
}

// define adds a table, or describes it anew.
func (tables catalog) define(c *sqlite.Conn, w state.Table) error {
	var t table
	if known := tables[w.Name]; known != nil {
		t = *known
		t.Table, t.unused = w, t.unused && !w.Hidden
	} else {
		t = *newTable(tables.takeNumber(), w)
		t.unused = !w.Hidden
	}
	tables[w.Name] = &t
	return t.define(c)
}

func (tables catalog) takeNumber() int {
	for name, t := range tables {
		if t.vacant() {
			delete(tables, name)
			return t.number
		}
	}
	return len(tables) + 1
}

// dropEmpty drops the tables that have no rows and aren't listed. A nil list has every table.
func (tables catalog) dropEmpty(c *sqlite.Conn, listed map[string]bool) error {
	for name, t := range tables {
		if listed == nil || listed[name] || t.own() || t.from != t.to {
			continue
		}
		if err := tables.vacate(c, name); err != nil {
			return err
		}
	}
	return nil
}

// vacate drops a table that has no rows.
func (tables catalog) vacate(c *sqlite.Conn, name string) error {
	number := tables[name].number
	vacancy := newTable(number, state.Table{Name: fmt.Sprint(vacancyPrefix, number), Hidden: true})
	delete(tables, name)
	tables[vacancy.Name] = vacancy
	return vacancy.define(c)
}

// use gives the tables that get their first rows their true views.
func (tables catalog) use(c *sqlite.Conn, changes []state.Change) error {
	changed := false
	for _, change := range changes {
		if known := tables[change.Table]; known != nil && known.unused {
			t := *known
			t.unused, tables[t.Name], changed = false, &t, true
			if err := t.define(c); err != nil {
				return err
			}
		}
	}
	if !changed {
		return nil
	}
	return remakeViews(c, tables)
}

// define creates the table, or updates its index and description.
func (t *table) define(c *sqlite.Conn) error {
	name := sqlname.Quote(rowsName(t.number))
	index := sqlname.Quote(fmt.Sprintf("edge.keys.%d", t.number))
	sql := `CREATE TABLE IF NOT EXISTS ` + name + ` ("window" INTEGER, key TEXT, time INTEGER, value TEXT, state TEXT,
		"check" INTEGER, PRIMARY KEY ("window", key)) WITHOUT ROWID;`
	if t.Unaligned {
		sql += `CREATE INDEX IF NOT EXISTS ` + index + ` ON ` + name + ` (key, "window")`
	} else {
		sql += `DROP INDEX IF EXISTS ` + index
	}
	if err := c.Exec(sql); err != nil {
		return err
	}
	r := record{description(t.Table), t.unused}
	r.Hidden = r.Hidden || t.unused
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return c.Query(`REPLACE INTO "edge.tables" VALUES (?, ?, ?, ?)`).
		BindInt(int64(t.number)).BindText(t.Name).BindText(string(text)).BindInt(check(t.Name + string(text))).Run()
}

func rowsName(number int) string { return fmt.Sprintf("edge.rows.%d", number) }
