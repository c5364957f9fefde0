package targets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
	"golang.org/x/sync/errgroup"
	"gopkg.in/inf.v0"

	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/mirror"
)

const (
	// inFlight is how many rows are written at once. Cassandra's own batches are no faster across partitions.
	inFlight = 64
	// maxPartitionKey is in bytes.
	maxPartitionKey = 65535
)

var (
	cassandraName  = regexp.MustCompile(`^\w{1,48}$`)
	cassandraTypes = map[value.Kind]string{
		value.KindBool: "boolean", value.KindNumber: "decimal", value.KindText: "text", value.KindList: "text", value.KindObject: "text",
	}
)

// cassandra has no transactions. It writes rows with the batch's number as their
// timestamp, and then moves the cursor by compare-and-set. So the late rows of a
// displaced mirror lose to all that its successor writes or deletes.
//
// They could only bring back a row that the successor's full copy never had. A
// mirror that finds itself displaced after writing therefore sets `stray` beside
// the cursor, and the successor removes old rows once more.
type cassandra struct {
	config  *gocql.ClusterConfig
	session *gocql.Session
	// table and cursors are as statements spell them.
	keyspace, name, table, cursors string
}

func openCassandra(u *url.URL, o Options) (Target, error) {
	c := &cassandra{config: gocql.NewCluster(strings.Split(u.Host, ",")...), keyspace: strings.Trim(u.Path, "/"), name: cmp.Or(o.Table, o.Store)}
	if !cassandraName.MatchString(c.keyspace) {
		return nil, errors.New("--to must end in a keyspace, as in cassandra://HOST:9042/shop")
	}
	if !cassandraName.MatchString(c.name) {
		return nil, fmt.Errorf("%q can't name a table in Cassandra, which takes up to 48 letters, digits and underscores: give another with --table", c.name)
	}
	c.table, c.cursors = quote(c.keyspace)+"."+quote(c.name), quote(c.keyspace)+"."+cursorTable
	c.config.ConnectTimeout, c.config.SerialConsistency = 5*time.Second, gocql.Serial
	c.config.Timeout = 30 * time.Second
	c.config.Metadata.CacheMode = gocql.Disabled
	if u.User != nil {
		password, _ := u.User.Password()
		c.config.Authenticator = gocql.PasswordAuthenticator{Username: u.User.Username(), Password: password}
	}
	for name, values := range u.Query() {
		switch setting := name + "=" + values[0]; {
		case setting == "tls=true", name == "ca":
			c.config.SslOpts = &gocql.SslOptions{CaPath: u.Query().Get("ca"), EnableHostVerification: true}
		case setting == "consistency=local_quorum":
			c.config.Consistency, c.config.SerialConsistency = gocql.LocalQuorum, gocql.LocalSerial
		default:
			return nil, errors.New("--to takes only these parameters for Cassandra: tls=true, ca=PATH and consistency=local_quorum")
		}
	}
	return c, nil
}

func (c *cassandra) Close() error {
	if c.session != nil {
		c.session.Close()
		c.session = nil
	}
	return nil
}

// unknownTable is what a node says until it has heard of a table that another mirror has just made.
var unknownTable = regexp.MustCompile(`^(table \S+ does not exist|unconfigured table)`)

// with runs f on a session, and gives it the types of the table's columns.
func (c *cassandra) with(ctx context.Context, f func(types map[string]string) error) (err error) {
	if c.session == nil {
		if c.session, err = c.config.CreateSession(); err != nil {
			return err
		}
	}
	types, err := c.describe(ctx, c.name)
	if err == nil {
		err = f(types)
	}
	if e, ok := errors.AsType[gocql.RequestError](err); ok && e.Code() >= gocql.ErrCodeSyntax && e.Code() <= gocql.ErrCodeConfig && !unknownTable.MatchString(e.Message()) {
		err = mirror.Refusal{Err: err}
	}
	if isOutage(err) {
		_ = c.Close() // A session takes a minute to find a server again.
	}
	return err
}

func (c *cassandra) describe(ctx context.Context, table string) (map[string]string, error) {
	types := map[string]string{}
	rows := c.session.Query("SELECT column_name, type FROM system_schema.columns WHERE keyspace_name = ? AND table_name = ?", c.keyspace, table).IterContext(ctx)
	for name, kind := "", ""; rows.Scan(&name, &kind); {
		types[name] = kind
	}
	return types, rows.Close()
}

func (c *cassandra) Cursor(ctx context.Context, source mirror.Source) (cursor string, err error) {
	if err := needStore(source); err != nil {
		return "", err
	}
	err = c.with(ctx, func(types map[string]string) error {
		if len(types) > 0 && types[batchColumn] == "" {
			return errForeignTable(c.table)
		}
		if err := c.createCursors(ctx); err != nil {
			return err
		}
		if cursor, _, err = c.read(ctx); err != nil || cursor == "" || len(types) > 0 {
			return err
		}
		// The table has been dropped, unless another mirror has made it in the last moment.
		if types, err = c.describe(ctx, c.name); err != nil || len(types) > 0 {
			return err
		}
		dropped := cursor
		cursor = ""
		return c.compareAndSet(ctx, "DELETE FROM "+c.cursors+" WHERE name = ? IF cursor = ?", c.name, dropped)
	})
	return cursor, err
}

func (c *cassandra) createCursors(ctx context.Context) error {
	if types, err := c.describe(ctx, cursorTable); err != nil || len(types) > 0 {
		return err
	}
	err := c.session.Query("SELECT keyspace_name FROM system_schema.keyspaces WHERE keyspace_name = ?", c.keyspace).ScanContext(ctx, nil)
	if errors.Is(err, gocql.ErrNotFound) {
		return refusef("there is no keyspace %s, and its replication is yours to choose: CREATE KEYSPACE %[1]s WITH replication = {'class': 'NetworkTopologyStrategy', 'replication_factor': 3}", quote(c.keyspace))
	} else if err != nil {
		return err
	}
	return c.session.Query("CREATE TABLE IF NOT EXISTS " + c.cursors + " (name text PRIMARY KEY, cursor text, stray boolean)").ExecContext(ctx)
}

func (c *cassandra) read(ctx context.Context) (cursor string, stray bool, err error) {
	err = c.session.Query("SELECT cursor, stray FROM "+c.cursors+" WHERE name = ?", c.name).Consistency(c.config.SerialConsistency).ScanContext(ctx, &cursor, &stray)
	if errors.Is(err, gocql.ErrNotFound) {
		err = nil
	}
	return cursor, stray, err
}

func (c *cassandra) compareAndSet(ctx context.Context, statement string, args ...any) error {
	applied, err := c.session.Query(statement, args...).MapScanCASContext(ctx, map[string]any{})
	if err == nil && !applied {
		return mirror.ErrMoved
	}
	return err
}

func (c *cassandra) setStray(ctx context.Context, stray bool) error {
	return c.compareAndSet(ctx, "UPDATE "+c.cursors+" SET stray = ? WHERE name = ? IF EXISTS", stray, c.name)
}

func (c *cassandra) Write(ctx context.Context, b mirror.Batch) error {
	s, err := tabulate(b)
	if err != nil {
		return err
	}
	return c.with(ctx, func(types map[string]string) error {
		if b.OldCursor != "" && len(types) == 0 {
			return mirror.ErrMoved
		}
		cursor, stray, err := c.read(ctx)
		if err != nil || cursor != b.OldCursor {
			return cmp.Or(err, mirror.ErrMoved)
		}
		if err := c.fitColumns(ctx, b.Source, s, types); err != nil {
			return err
		}
		if err := c.writeRows(ctx, b, s, types); err != nil {
			return err
		}
		if b.Phase == mirror.End || b.Phase == mirror.Follow && stray {
			if err := c.sweep(ctx, b); err != nil {
				return err
			}
		}
		if cursor == "" {
			return c.compareAndSet(ctx, "INSERT INTO "+c.cursors+" (name, cursor) VALUES (?, ?) IF NOT EXISTS", c.name, b.NewCursor)
		}
		err = c.compareAndSet(ctx, "UPDATE "+c.cursors+" SET cursor = ? WHERE name = ? IF cursor = ?", b.NewCursor, c.name, cursor)
		if errors.Is(err, mirror.ErrMoved) && len(s.puts) > 0 {
			return cmp.Or(c.setStray(ctx, true), err)
		}
		return err
	})
}

// fitColumns adds a column for a field with its first value, since a type can't be changed later.
func (c *cassandra) fitColumns(ctx context.Context, source mirror.Source, s *sheet, types map[string]string) error {
	var statements, added []string
	if len(types) == 0 {
		bounds := ""
		if source.Windowed {
			bounds = startColumn + " timestamp, " + endColumn + " timestamp, "
		}
		statements = append(statements, fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (%s text, %s%s bigint, PRIMARY KEY (%s))",
			c.table, quote(keyColumn), bounds, batchColumn, each(primaryKey(source), "$", ", ")))
	}
	for _, column := range s.columns {
		first := slices.IndexFunc(column.cells, func(v value.Value) bool { return !v.IsNull() })
		switch {
		case types[column.name] != "":
			continue
		case source.Fields == nil && !column.former:
			types[column.name] = "text"
		case first >= 0:
			types[column.name] = cassandraTypes[column.cells[first].Kind()]
		default:
			continue
		}
		added = append(added, quote(column.name)+" "+types[column.name])
	}
	if len(added) > 0 {
		statements = append(statements, "ALTER TABLE "+c.table+" ADD ("+strings.Join(added, ", ")+")")
	}
	s.keep(types)
	for _, statement := range statements {
		if err := c.session.Query(statement).ExecContext(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (c *cassandra) writeRows(ctx context.Context, b mirror.Batch, s *sheet, types map[string]string) error {
	names := s.names(b.Source)
	insert := "INSERT INTO " + c.table + " (" + each(names, "$", ", ") + ") VALUES (" + each(names, "?", ", ") + ")"
	rows := make([][]any, len(s.puts))
	for i, change := range s.puts {
		if !isPartitionKey(change.Key) {
			return refusef("Cassandra takes no key that is empty or over %d bytes: leave it out with `where`, or derive another", maxPartitionKey)
		}
		rows[i] = append(make([]any, 0, len(names)), change.Key)
		if b.Source.Windowed {
			var end any
			if !change.End.IsZero() {
				end = change.End
			}
			rows[i] = append(rows[i], change.Start, end)
		}
		rows[i] = append(rows[i], b.Number)
		for _, column := range s.columns {
			cell, err := cassandraCell(column.cells[i], types[column.name], b.Source.Fields == nil)
			if err != nil {
				return refusef("the field %q: %w", column.name, err)
			}
			rows[i] = append(rows[i], cell)
		}
	}
	w := c.writer(ctx, b)
	for _, row := range rows {
		w.send(insert, row...)
	}
	for _, change := range s.deletes {
		if isPartitionKey(change.Key) {
			w.delete(change.Key, change.Start)
		}
	}
	return w.Wait()
}

func isPartitionKey(key string) bool { return key != "" && len(key) <= maxPartitionKey }

func cassandraCell(v value.Value, columnType string, asJSON bool) (any, error) {
	switch kind := v.Kind(); {
	case kind == value.KindNull:
		return nil, nil
	case asJSON:
		return v.String(), nil
	case cassandraTypes[kind] != columnType:
		return nil, fmt.Errorf("its column is %s and can't hold %s; give the field one type in the pipeline, or drop the table to have it made anew", columnType, v.Describe())
	case kind == value.KindText:
		return v.Text(), nil
	case kind == value.KindBool:
		return v.Bool(), nil
	case kind != value.KindNumber:
		return v.String(), nil
	}
	digits, exponent, _ := strings.Cut(strings.ToLower(v.String()), "e")
	shift, err := strconv.ParseInt(cmp.Or(exponent, "0"), 10, 24)
	number, ok := new(inf.Dec).SetString(digits)
	if err != nil || !ok {
		return nil, fmt.Errorf("%s is beyond a decimal's range", v.Describe())
	}
	return number.SetScale(number.Scale() - inf.Scale(shift)), nil
}

// sweep reads the whole table, and deletes the rows from before the last full copy.
func (c *cassandra) sweep(ctx context.Context, b mirror.Batch) error {
	if err := c.setStray(ctx, false); err != nil {
		return err
	}
	var number *int64
	var key string
	var start time.Time
	names := append([]string{batchColumn}, primaryKey(b.Source)...)
	w := c.writer(ctx, b)
	rows := c.session.Query("SELECT " + each(names, "$", ", ") + " FROM " + c.table).IterContext(ctx)
	for into := []any{&number, &key, &start}[:len(names)]; rows.Scan(into...); {
		if number != nil && *number < b.Since {
			w.delete(key, start)
		}
	}
	err := cmp.Or(rows.Close(), w.Wait())
	if err != nil {
		_ = c.setStray(ctx, true) // The error that matters is the first.
	}
	return err
}

// rowWriter sends one batch's statements side by side.
type rowWriter struct {
	*errgroup.Group
	send   func(statement string, args ...any)
	delete func(key string, start time.Time)
}

func (c *cassandra) writer(ctx context.Context, b mirror.Batch) (w rowWriter) {
	w.Group, ctx = errgroup.WithContext(ctx)
	w.SetLimit(inFlight)
	w.send = func(statement string, args ...any) {
		w.Go(func() error { return c.session.Query(statement, args...).WithTimestamp(b.Number).ExecContext(ctx) })
	}
	names := primaryKey(b.Source)
	statement := "DELETE FROM " + c.table + " WHERE " + each(names, "$ = ?", " AND ")
	w.delete = func(key string, start time.Time) { w.send(statement, []any{key, start}[:len(names)]...) }
	return w
}
