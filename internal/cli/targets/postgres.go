package targets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/mirror"
)

// maxIdentifier is the length in bytes at which PostgreSQL cuts a name short, with no error.
const maxIdentifier = 63

var postgresTypes = map[value.Kind]string{
	value.KindBool: "boolean", value.KindNumber: "numeric", value.KindText: "text", value.KindList: "jsonb", value.KindObject: "jsonb",
}

// postgres writes each batch, with its cursor and any change of columns, in one transaction.
type postgres struct {
	config *pgx.ConnConfig
	conn   *pgx.Conn
	// name is the table's within its schema. table and cursors are as statements spell them.
	name, table, cursors string
	fresh                freshCopy
	buffer               []byte
}

func openPostgres(u *url.URL, o Options) (Target, error) {
	config, err := pgx.ParseConfig(u.String())
	if err != nil {
		// The error itself quotes the URL, and may miss a password in it.
		return nil, fmt.Errorf("--to is no valid PostgreSQL URL: %w", cmp.Or(errors.Unwrap(err), errors.New("check its parameters")))
	}
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "edge mirror")
	config.RuntimeParams["client_encoding"] = "UTF8"
	p, schema := &postgres{config: config, name: cmp.Or(o.Table, o.Store)}, ""
	if before, after, found := strings.Cut(o.Table, "."); found {
		schema, p.name = quote(before)+".", after
	}
	if p.name == "" || len(p.name) > maxIdentifier {
		return nil, fmt.Errorf("PostgreSQL's names have 1 to %d bytes: give another with --table", maxIdentifier)
	}
	p.table, p.cursors = schema+quote(p.name), schema+cursorTable
	return p, nil
}

func (p *postgres) Close() error {
	if p.conn == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	return p.conn.Close(ctx)
}

// transact runs f in a transaction, and gives it the types of the table's columns.
func (p *postgres) transact(ctx context.Context, f func(pgx.Tx, map[string]string) error) (err error) {
	if p.conn == nil || p.conn.IsClosed() {
		if p.conn, err = pgx.ConnectConfig(ctx, p.config); err != nil {
			return classifyPostgres(err)
		}
	}
	// The timeout keeps a frozen mirror's locks from holding up its successor.
	options := pgx.TxOptions{BeginQuery: "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '20s'"}
	err = classifyPostgres(pgx.BeginTxFunc(ctx, p.conn, options, func(tx pgx.Tx) error {
		types := map[string]string{}
		var name, kind string
		rows, _ := tx.Query(ctx, `SELECT attname::text, format_type(atttypid, atttypmod) FROM pg_attribute
			WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped`, p.table) // rows has the error.
		if _, err := pgx.ForEachRow(rows, []any{&name, &kind}, func() error { types[name] = kind; return nil }); err != nil {
			return err
		}
		return f(tx, types)
	}))
	if isOutage(err) {
		_ = p.Close() // After a failover, the name may lead to another server.
	}
	return err
}

// lastingClasses begin the error codes that come of the data, the schema or the rights.
var lastingClasses = []string{"0A", "22", "23", "28", "3D", "3F", "42", "44", "54", "P0"}

func classifyPostgres(err error) error {
	e, ok := errors.AsType[*pgconn.PgError](err)
	switch {
	case !ok || len(e.Code) < 2 || !slices.Contains(lastingClasses, e.Code[:2]):
		return err
	case e.Code == "42P07": // Another mirror has just made the table.
		return mirror.ErrMoved
	}
	return mirror.Refusal{Err: err}
}

func (p *postgres) Cursor(ctx context.Context, source mirror.Source) (cursor string, err error) {
	if err := needStore(source); err != nil {
		return "", err
	}
	err = p.transact(ctx, func(tx pgx.Tx, types map[string]string) error {
		if types[batchColumn] == "" {
			return nil // Any cursor is that of a table that has been dropped.
		}
		if exists, err := p.hasCursors(ctx, tx); !exists {
			return err
		}
		return tx.QueryRow(ctx, "SELECT coalesce(max(cursor), '') FROM "+p.cursors+" WHERE name = $1", p.name).Scan(&cursor)
	})
	return cursor, err
}

func (p *postgres) hasCursors(ctx context.Context, tx pgx.Tx) (bool, error) {
	return ask(ctx, tx, "SELECT to_regclass($1) IS NOT NULL", p.cursors)
}

func ask(ctx context.Context, tx pgx.Tx, query string, args ...any) (yes bool, err error) {
	err = tx.QueryRow(ctx, query, args...).Scan(&yes)
	return yes, err
}

func (p *postgres) Write(ctx context.Context, b mirror.Batch) error {
	s, err := tabulate(b)
	if err != nil {
		return err
	}
	return p.transact(ctx, func(tx pgx.Tx, types map[string]string) error {
		// The cursor's row is locked first, and that puts all writers in a line.
		if err := p.moveCursor(ctx, tx, b, types); err != nil {
			return err
		}
		switch {
		case b.Phase == mirror.Begin:
			empty, err := ask(ctx, tx, "SELECT NOT EXISTS (SELECT FROM "+p.table+")")
			p.fresh.begin(b, empty)
			return err
		case b.Phase == mirror.End && p.fresh.has(b):
		case b.Phase == mirror.End:
			if _, err := tx.Exec(ctx, "DELETE FROM "+p.table+" WHERE "+batchColumn+" < $1", b.Since); err != nil {
				return err
			}
		case len(b.Changes) == 0:
			return nil
		}
		if err := p.fitColumns(ctx, tx, s, types); err != nil {
			return err
		}
		if err := p.delete(ctx, tx, b, s); err != nil {
			return err
		}
		return p.put(ctx, tx, b, s, types)
	})
}

func (p *postgres) moveCursor(ctx context.Context, tx pgx.Tx, b mirror.Batch, types map[string]string) error {
	statement, args := "UPDATE "+p.cursors+" SET cursor = $2 WHERE name = $1 AND cursor = $3", []any{p.name, b.NewCursor, b.OldCursor}
	if b.OldCursor == "" {
		if err := p.create(ctx, tx, b.Source, types); err != nil {
			return err
		}
		statement, args = "INSERT INTO "+p.cursors+" (name, cursor) VALUES ($1, $2) ON CONFLICT DO NOTHING", args[:2]
	} else if types[batchColumn] == "" {
		return mirror.ErrMoved
	}
	tag, err := tx.Exec(ctx, statement, args...)
	if err == nil && tag.RowsAffected() == 0 {
		return mirror.ErrMoved
	}
	return err
}

// create makes the tables that are missing. It takes over a user's table only if
// that is empty and has the right primary key.
func (p *postgres) create(ctx context.Context, tx pgx.Tx, source mirror.Source, types map[string]string) error {
	// Of two mirrors that create a table at once, one would fail.
	alone, err := ask(ctx, tx, "SELECT pg_try_advisory_xact_lock(hashtext($1))", cursorTable)
	if err != nil || !alone {
		return cmp.Or(err, mirror.ErrMoved)
	}
	var statements []string
	if exists, err := p.hasCursors(ctx, tx); err != nil {
		return err
	} else if !exists {
		statements = append(statements, "CREATE TABLE IF NOT EXISTS "+p.cursors+" (name text PRIMARY KEY, cursor text NOT NULL)")
	}
	key, own := primaryKey(source), []string{batchColumn + " bigint"}
	if source.Windowed {
		own = slices.Insert(own, 0, startColumn+" timestamptz", endColumn+" timestamptz")
	}
	switch {
	case len(types) == 0:
		statements = append(statements, fmt.Sprintf("CREATE TABLE %s (%s text, %s, PRIMARY KEY (%s))", p.table, keyColumn, strings.Join(own, ", "), strings.Join(key, ", ")))
	case types[batchColumn] == "":
		usable, err := ask(ctx, tx, "SELECT NOT EXISTS (SELECT FROM "+p.table+") AND EXISTS (SELECT FROM pg_constraint WHERE conrelid = to_regclass($1) AND pg_get_constraintdef(oid) = $2)",
			p.table, "PRIMARY KEY ("+strings.Join(key, ", ")+")")
		if err != nil || !usable {
			return cmp.Or(err, errForeignTable(p.table))
		}
		statements = append(statements, "ALTER TABLE "+p.table+" ADD IF NOT EXISTS "+strings.Join(own, ", ADD IF NOT EXISTS "))
	}
	if _, err := tx.Exec(ctx, strings.Join(statements, ";")); err != nil || types[batchColumn] != "" {
		return err
	}
	_, err = tx.Exec(ctx, "DELETE FROM "+p.cursors+" WHERE name = $1", p.name)
	return err
}

// fitColumns adds a column for each new field, and makes one jsonb when its values
// prove to be of several kinds. A type that the mirror doesn't use is a user's
// choice: it stays, and PostgreSQL converts the values or refuses them.
func (p *postgres) fitColumns(ctx context.Context, tx pgx.Tx, s *sheet, types map[string]string) error {
	var changes []string
	for _, c := range s.columns {
		has, needs, name := types[c.name], postgresTypes[c.kind], quote(c.name)
		switch {
		case c.former:
		case c.name == "" || len(c.name) > maxIdentifier || strings.Contains(c.name, "\x00"):
			return refusef("the field %q can't name a column, which takes 1 to %d bytes and no NUL: rename it", c.name, maxIdentifier)
		case has == "":
			types[c.name] = cmp.Or(needs, "numeric") // as most aggregates are
			changes = append(changes, "ADD "+name+" "+types[c.name])
		case needs != "" && needs != has && (has == "numeric" || has == "text" || has == "boolean"):
			used, err := ask(ctx, tx, "SELECT EXISTS (SELECT FROM "+p.table+" WHERE "+name+" IS NOT NULL)")
			if err != nil {
				return err
			}
			using := "NULL"
			if used {
				needs, using = "jsonb", "to_jsonb("+name+")"
			}
			types[c.name] = needs
			changes = append(changes, "ALTER "+name+" TYPE "+needs+" USING "+using)
		}
	}
	s.keep(types)
	if len(changes) == 0 {
		return nil
	}
	_, err := tx.Exec(ctx, "ALTER TABLE "+p.table+" "+strings.Join(changes, ", "))
	return err
}
