package sqlitestore

import (
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/cespare/xxhash/v2"

	"github.com/edge/edge/internal/lang/sqlname"
	"github.com/edge/edge/state"
)

// The file holds:
//
//	"edge.checkpoint"  one row: the checkpoint as JSON, or '' between checkpoints
//	"edge.tables"      a number, a name and a description for each table
//	"edge.rows.N"      the rows of table number N
//	a view for each visible table
//
// Rows go by number because SQLite's names ignore case, and reserve some.
const (
	applicationID = 0x65646765 // "edge"
	formatVersion = 1
	pageSize      = 4096
	// logLimit is the size at which the WAL is folded into the file, and is cut back to.
	logLimit = 4 << 20
)

// description is the stored form of a [state.Table].
type description struct {
	Name      string   `json:"-"` // has a column, which keeps any bytes
	Hidden    bool     `json:"hidden"`
	Windowed  bool     `json:"windowed"`
	Unaligned bool     `json:"unaligned"`
	Fields    []string `json:"fields"`
}

// check guards a text of the file's own tables.
func check(text string) int64 { return int64(xxhash.Sum64String(text)) }

// prepareFile makes sure that the file is ours, and sets up an empty one.
func prepareFile(c *conn, readOnly bool) error {
	var id, version, objects int64
	for sql, into := range map[string]*int64{"PRAGMA application_id": &id, "PRAGMA user_version": &version, "PRAGMA schema_version": &objects} {
		var err error
		if *into, err = c.integer(sql); err != nil {
			return err
		}
	}
	empty := id == 0 && objects == 0 && !readOnly
	switch {
	case empty:
	case id != applicationID || version < 1:
		return fmt.Errorf("%w: it is not a file of edge's", ErrCorrupt)
	case version > formatVersion:
		return fmt.Errorf("%w: version %d, and this edge reads up to %d; upgrade edge", ErrNewerFormat, version, formatVersion)
	case readOnly:
		return nil
	}
	err := c.script(fmt.Sprintf(`PRAGMA page_size=%d; PRAGMA synchronous=NORMAL; PRAGMA journal_mode=WAL;
		PRAGMA wal_autocheckpoint=0; PRAGMA journal_size_limit=%d`, pageSize, logLimit))
	if err != nil || !empty {
		return err
	}
	return c.transact(func() error {
		err := c.script(fmt.Sprintf(`PRAGMA application_id=%d; PRAGMA user_version=%d;
			CREATE TABLE "edge.checkpoint" (id INTEGER PRIMARY KEY, checkpoint TEXT, "check" INTEGER);
			CREATE TABLE "edge.tables" (number INTEGER PRIMARY KEY, name TEXT, description TEXT, "check" INTEGER)`,
			applicationID, formatVersion))
		if err != nil {
			return err
		}
		return writeCheckpoint(c, state.Checkpoint{}, false)
	})
}

func writeCheckpoint(c *conn, checkpoint state.Checkpoint, unfinished bool) error {
	var text string
	if !unfinished {
		b, err := json.Marshal(checkpoint)
		if err != nil {
			return err
		}
		text = string(b)
	}
	return c.query(`REPLACE INTO "edge.checkpoint" VALUES (1, ?, ?)`).bindText(text).bindInt(check(text)).run()
}

func readCheckpoint(c *conn) (checkpoint state.Checkpoint, err error) {
	var text string
	var sound bool
	q := c.query(`SELECT checkpoint, "check" FROM "edge.checkpoint"`)
	if q.next() {
		text = string(q.bytes(0))
		sound = q.int(1) == check(text)
	}
	switch err = q.done(); {
	case err != nil:
	case sound && text == "":
		err = ErrUnfinished
	case !sound || json.Unmarshal([]byte(text), &checkpoint) != nil:
		err = fmt.Errorf("%w: its checkpoint fails its check", ErrCorrupt)
	}
	return checkpoint, err
}

func readTables(c *conn) (map[string]*table, error) {
	tables := map[string]*table{}
	q := c.query(`SELECT number, name, description, "check" FROM "edge.tables" ORDER BY number`)
	for q.next() {
		number, d, text := q.int(0), description{Name: string(q.bytes(1))}, q.bytes(2)
		if number != int64(len(tables)+1) || q.int(3) != check(d.Name+string(text)) || json.Unmarshal(text, &d) != nil {
			q.err = fmt.Errorf("%w: its list of tables fails its check", ErrCorrupt)
		}
		tables[d.Name] = newTable(len(tables)+1, state.Table(d))
	}
	if err := q.done(); err != nil {
		return nil, err
	}
	stored, err := c.integer(`SELECT count(*) FROM sqlite_schema WHERE type = 'table' AND name GLOB 'edge.rows.*'`)
	if err != nil {
		return nil, err
	}
	if stored != int64(len(tables)) {
		return nil, fmt.Errorf("%w: it lists %d tables and holds %d", ErrCorrupt, len(tables), stored)
	}
	for _, t := range tables {
		if err := t.measure(c); err != nil {
			return nil, err
		}
	}
	return tables, nil
}

// declare brings the file and tables in line with wanted. If they agree, it writes nothing.
func declare(c *conn, tables map[string]*table, wanted []state.Table) error {
	var changed []*table
	for _, w := range wanted {
		t := tables[w.Name]
		if t == nil {
			t = newTable(len(tables)+1, w)
			tables[w.Name] = t
		} else if reflect.DeepEqual(t.Table, w) {
			continue
		}
		t.Table = w
		changed = append(changed, t)
	}
	if len(changed) == 0 {
		return nil
	}
	return c.transact(func() error {
		for _, t := range changed {
			if err := t.define(c); err != nil {
				return err
			}
		}
		return remakeViews(c, tables)
	})
}

// define creates the table, or updates its index and description.
func (t *table) define(c *conn) error {
	name := sqlname.Quote(rowsName(t.number))
	index := sqlname.Quote(fmt.Sprintf("edge.keys.%d", t.number))
	sql := `CREATE TABLE IF NOT EXISTS ` + name + ` ("window" INTEGER, key TEXT, time INTEGER, value TEXT, state TEXT,
		"check" INTEGER, PRIMARY KEY ("window", key)) WITHOUT ROWID;`
	if t.Unaligned {
		sql += `CREATE INDEX IF NOT EXISTS ` + index + ` ON ` + name + ` (key, "window")`
	} else {
		sql += `DROP INDEX IF EXISTS ` + index
	}
	if err := c.script(sql); err != nil {
		return err
	}
	text, err := json.Marshal(description(t.Table))
	if err != nil {
		return err
	}
	return c.query(`REPLACE INTO "edge.tables" VALUES (?, ?, ?, ?)`).
		bindInt(int64(t.number)).bindText(t.Name).bindText(string(text)).bindInt(check(t.Name + string(text))).run()
}

func rowsName(number int) string { return fmt.Sprintf("edge.rows.%d", number) }
