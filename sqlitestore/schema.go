package sqlitestore

import (
	"encoding/json"
	"fmt"

	"github.com/cespare/xxhash/v2"

	"github.com/edge/edge/internal/codec/sqlite"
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

// check guards a text of the file's own tables.
func check(text string) int64 { return int64(xxhash.Sum64String(text)) }

// prepareFile makes sure that the file is ours, and sets up an empty one.
func prepareFile(c *sqlite.Conn, readOnly bool) error {
	var id, version, objects int64
	for sql, into := range map[string]*int64{"PRAGMA application_id": &id, "PRAGMA user_version": &version, "PRAGMA schema_version": &objects} {
		var err error
		if *into, err = c.Integer(sql); err != nil {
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
	err := c.Exec(fmt.Sprintf(`PRAGMA page_size=%d; PRAGMA synchronous=NORMAL; PRAGMA journal_mode=WAL;
		PRAGMA wal_autocheckpoint=0; PRAGMA journal_size_limit=%d`, pageSize, logLimit))
	if err != nil || !empty {
		return err
	}
	return c.Transact(func() error {
		err := c.Exec(fmt.Sprintf(`PRAGMA application_id=%d; PRAGMA user_version=%d;
			CREATE TABLE "edge.checkpoint" (id INTEGER PRIMARY KEY, checkpoint TEXT, "check" INTEGER);
			CREATE TABLE "edge.tables" (number INTEGER PRIMARY KEY, name TEXT, description TEXT, "check" INTEGER)`,
			applicationID, formatVersion))
		if err != nil {
			return err
		}
		return writeCheckpoint(c, state.Checkpoint{}, false)
	})
}

func writeCheckpoint(c *sqlite.Conn, checkpoint state.Checkpoint, unfinished bool) error {
	var text string
	if !unfinished {
		b, err := json.Marshal(checkpoint)
		if err != nil {
			return err
		}
		text = string(b)
	}
	return c.Query(`REPLACE INTO "edge.checkpoint" VALUES (1, ?, ?)`).BindText(text).BindInt(check(text)).Run()
}

func readCheckpoint(c *sqlite.Conn) (checkpoint state.Checkpoint, err error) {
	var text string
	var sound bool
	q := c.Query(`SELECT checkpoint, "check" FROM "edge.checkpoint"`)
	if q.Next() {
		text = string(q.Bytes(0))
		sound = q.Int(1) == check(text)
	}
	switch err = q.Done(); {
	case err != nil:
	case sound && text == "":
		err = ErrUnfinished
	case !sound || json.Unmarshal([]byte(text), &checkpoint) != nil:
		err = fmt.Errorf("%w: its checkpoint fails its check", ErrCorrupt)
	}
	return checkpoint, err
}
