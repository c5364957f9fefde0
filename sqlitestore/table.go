package sqlitestore

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/edge/edge/internal/codec/sqlite"
	"github.com/edge/edge/internal/engine/layer"
	"github.com/edge/edge/internal/lang/sqlname"
	"github.com/edge/edge/state"
)

// rowsPerInsert spreads a statement's fixed cost; more gains little, and costs memory.
const rowsPerInsert = 32

// table reads and writes one table's rows in the file.
type table struct {
	state.Table
	number int
	// Every ID in the file is in [from, to). New windows lie
	// beyond it and expired ones before, so neither costs a read.
	from, to state.ID
	sql      *statements
	// unused says that it has never had a row, and so has a view that costs less.
	unused bool
}

type statements struct{ get, scan, byKey, first, last, putOne, putMany, remove string }

// statementsByNumber shares their texts among all stores.
var statementsByNumber sync.Map

func newTable(number int, t state.Table) *table {
	sql, known := statementsByNumber.Load(number)
	if !known {
		sql, _ = statementsByNumber.LoadOrStore(number, newStatements(number))
	}
	return &table{Table: t, number: number, sql: sql.(*statements)}
}

func newStatements(number int) *statements {
	name := sqlname.Quote(rowsName(number))
	read := `SELECT "window", key, time, value, state, "check" FROM ` + name
	put := func(n int) string {
		// OR FAIL spares SQLite a journal for undoing half a statement.
		return `INSERT OR FAIL INTO ` + name + ` VALUES (?,?,?,?,?,?)` + strings.Repeat(`,(?,?,?,?,?,?)`, n-1) +
			` ON CONFLICT ("window", key) DO UPDATE SET time = excluded.time, value = excluded.value, state = excluded.state, "check" = excluded."check"`
	}
	return &statements{
		get:     read + ` WHERE "window" = ? AND key = ?`,
		scan:    read + ` WHERE ("window", key) >= (?, ?) ORDER BY "window", key`,
		byKey:   read + ` WHERE key = ? AND "window" BETWEEN ? AND ? ORDER BY "window"`,
		first:   read + ` ORDER BY "window", key`,
		last:    read + ` ORDER BY "window" DESC, key DESC`,
		putOne:  put(1),
		putMany: put(rowsPerInsert),
		remove:  `DELETE FROM ` + name + ` WHERE "window" = ? AND key = ?`,
	}
}

// mayHold reports whether the file may have a row. A nil table has none.
func (t *table) mayHold(id state.ID) bool {
	return t != nil && t.from.Compare(id) <= 0 && id.Compare(t.to) < 0
}

// measure finds the table's bounds.
func (t *table) measure(c *sqlite.Conn) error {
	first, _, err := t.one(c.QueryOnce(t.sql.first))
	if err != nil {
		return err
	}
	last, found, err := t.one(c.QueryOnce(t.sql.last))
	t.from, t.to = first.ID, first.ID
	if found {
		t.to = last.Next()
	}
	return err
}

func (t *table) check(row state.Row) int64 { return int64(int32(row.Hash(t.Name))) }

// next reads the statement's next row, if there is one and it is sound.
func (t *table) next(q *sqlite.Stmt) (state.Row, bool) {
	if !q.Next() {
		return state.Row{}, false
	}
	key, value, rest := q.Bytes(1), q.Bytes(3), q.Bytes(4)
	all := string(key) + string(value) + string(rest) // one allocation
	k, v := len(key), len(key)+len(value)
	row := state.Row{ID: state.ID{Window: q.Int(0), Key: all[:k]}, Time: q.Int(2), Value: all[k:v], State: all[v:]}
	if row.Deleted() || q.Int(5) != t.check(row) {
		q.Err = fmt.Errorf("%w: a row of %q fails its check", ErrCorrupt, t.Name)
		return state.Row{}, false
	}
	return row, true
}

func (t *table) one(q *sqlite.Stmt) (state.Row, bool, error) {
	row, found := t.next(q)
	return row, found, q.Done()
}

func (t *table) get(c *sqlite.Conn, id state.ID) (state.Row, bool, error) {
	return t.one(c.Query(t.sql.get).BindInt(id.Window).BindText(id.Key))
}

func (t *table) scan(c *sqlite.Conn, from, to state.ID, limit int) ([]state.Row, error) {
	var rows []state.Row
	q := c.Query(t.sql.scan).BindInt(from.Window).BindText(from.Key)
	for len(rows) < limit {
		row, ok := t.next(q)
		if !ok || row.Compare(to) >= 0 {
			break
		}
		if row.Compare(from) < 0 || len(rows) > 0 && row.Compare(rows[len(rows)-1].ID) <= 0 {
			q.Err = fmt.Errorf("%w: the rows of %q are out of order", ErrCorrupt, t.Name)
		}
		if len(rows) == 2 { // Most scans find one row or none, or else all that they may.
			rows = slices.Grow(rows, min(limit, 1024)-len(rows))
		}
		rows = append(rows, row)
	}
	return rows, q.Done()
}

// windows returns one key's rows with from <= Window <= to.
func (t *table) windows(c *sqlite.Conn, key string, from, to int64, limit int) ([]state.Row, error) {
	var rows []state.Row
	if t.Unaligned {
		q := c.Query(t.sql.byKey).BindText(key).BindInt(from).BindInt(to)
		for len(rows) < limit {
			row, ok := t.next(q)
			if !ok {
				break
			}
			rows = append(rows, row)
		}
		return rows, q.Done()
	}
	// Aligned windows are few: seek the key in each one that exists.
	for from <= to && len(rows) < limit {
		next, err := t.scan(c, state.ID{Window: from, Key: key}, state.End, 1)
		if err != nil || len(next) == 0 || next[0].Window > to {
			return rows, err
		}
		row := next[0]
		if row.Key == key {
			rows = append(rows, row)
		}
		from = row.Window
		if row.Key >= key {
			from++
		}
	}
	return rows, nil
}

// write puts and deletes rows, in the file's order.
func (t *table) write(c *sqlite.Conn, rows []state.Row) error {
	order := layer.Numbers(0, len(rows))
	layer.Sort(order, func(i int32) state.ID { return rows[i].ID })
	puts := make([]*state.Row, 0, rowsPerInsert)
	put := func(sql string, rows ...*state.Row) error {
		prefetch(rows)
		q := c.Query(sql)
		for _, r := range rows {
			q.BindInt(r.Window).BindText(r.Key).BindInt(r.Time).BindText(r.Value).BindText(r.State).BindInt(t.check(*r))
		}
		return q.Run()
	}
	for _, i := range order {
		var err error
		if row := &rows[i]; !row.Deleted() {
			puts = append(puts, row)
			if len(puts) == rowsPerInsert {
				err, puts = put(t.sql.putMany, puts...), puts[:0]
			}
		} else if t.mayHold(row.ID) {
			err = c.Query(t.sql.remove).BindInt(row.Window).BindText(row.Key).Run()
		}
		if err != nil {
			return err
		}
	}
	for _, row := range puts {
		if err := put(t.sql.putOne, row); err != nil {
			return err
		}
	}
	return nil
}

// prefetch reads both ends of some rows, which sorting has left all over memory, so that those waits overlap.
//
//go:noinline
func prefetch(rows []*state.Row) (sum byte) {
	for _, r := range rows {
		for _, text := range [...]string{r.Key, r.Value, r.State} {
			if text != "" {
				sum += text[0] + text[len(text)-1]
			}
		}
	}
	return sum
}
