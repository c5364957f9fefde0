package targets

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
	"github.com/jackc/pgx/v5"
	"github.com/redis/go-redis/v9"
	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"gopkg.in/inf.v0"

	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/test/clustertest"
	"github.com/edge/edge/mirror"
)

// place is a new table, prefix or webhook, and an application's view of it.
type place struct {
	Options
	read func(mirror.Source) ([]mirror.Change, error)
	// crash kills the server, which then starts again.
	crash func()
	// exec runs a statement, in which TABLE_ stands for the table's name.
	exec func(string) error
	// count is a quick way to the number of rows, on PostgreSQL and Redis.
	count func() int
}

var places = []struct {
	name string
	new  func(testing.TB) place
}{{"postgres", newPostgres}, {"redis", newRedis}, {"cassandra", newCassandra}, {"webhook", func(t testing.TB) place { return newReceiver(t).place }}}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (p place) connect(t testing.TB) mirror.Target {
	target, _, err := Open(p.Options)
	check(t, err)
	t.Cleanup(func() { target.Close() })
	return target
}

// onServer returns a place on a server of testenv/with-databases, once that answers.
func onServer(t testing.TB, name string, ping func(url string) error) place {
	url := os.Getenv("EDGE_TEST_" + strings.ToUpper(name))
	if url == "" {
		t.Skipf("needs %s: run under testenv/with-databases", name)
	}
	clustertest.Eventually(t, name+" answers", func() bool { return ping(url) == nil })
	return place{Options: Options{URL: url, Store: "t" + strings.ToLower(rand.Text()[:10])}, crash: func() {
		text, err := os.ReadFile(filepath.Join(os.Getenv("EDGE_TEST_DATABASES"), name+".pid"))
		check(t, err)
		pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
		check(t, err)
		check(t, syscall.Kill(pid, syscall.SIGKILL))
	}}
}

// fromColumns turns a table's row, as JSON, back into the store's.
func fromColumns(source mirror.Source, row value.Value) (c mirror.Change, err error) {
	var fields []value.Field
	for name, cell := range row.Fields() {
		switch bare := strings.TrimRight(name, "_"); {
		case name == keyColumn:
			c.Key = cell.Text()
		case name == startColumn:
			c.Start, err = time.Parse(time.RFC3339, cell.Text())
		case name == batchColumn:
		case bare == keyColumn || bare == batchColumn:
			fields = append(fields, value.Field{Name: name[:len(name)-1], Value: cell})
		default:
			fields = append(fields, value.Field{Name: name, Value: cell})
		}
	}
	if source.Fields == nil {
		c.Value = row.Field("value").AppendJSON(nil)
	} else {
		c.Value = value.Object(fields).AppendJSON(nil)
	}
	return c, err
}

func newPostgres(t testing.TB) place {
	query := func(url, statement string) ([]string, error) {
		conn, err := pgx.Connect(t.Context(), url)
		if err != nil {
			return nil, err
		}
		defer conn.Close(t.Context())
		rows, _ := conn.Query(t.Context(), statement)
		return pgx.CollectRows(rows, pgx.RowTo[string])
	}
	p := onServer(t, "postgres", func(url string) error {
		_, err := query(url, "SELECT ''")
		return err
	})
	p.exec = func(statement string) error {
		_, err := query(p.URL, strings.ReplaceAll(statement, "TABLE_", p.Store))
		return err
	}
	p.count = func() int {
		rows, err := query(p.URL, "SELECT count(*)::text FROM "+p.Store)
		check(t, err)
		n, err := strconv.Atoi(rows[0])
		check(t, err)
		return n
	}
	p.read = func(source mirror.Source) (all []mirror.Change, _ error) {
		rows, err := query(p.URL, "SELECT to_json(t)::text FROM "+p.Store+" t")
		for _, row := range rows {
			c, failure := fromColumns(source, value.Trusted(row))
			all, err = append(all, c), cmp.Or(err, failure)
		}
		return all, err
	}
	return p
}

func newRedis(t testing.TB) place {
	var client *redis.Client
	p := onServer(t, "redis", func(url string) error {
		if client == nil {
			options, err := redis.ParseURL(url)
			check(t, err)
			client = redis.NewClient(options)
			t.Cleanup(func() { client.Close() })
		}
		return client.Ping(t.Context()).Err()
	})
	p.exec = func(command string) error {
		var args []any
		for word := range strings.FieldsSeq(strings.ReplaceAll(command, "TABLE_", p.Store)) {
			args = append(args, word)
		}
		return client.Do(t.Context(), args...).Err()
	}
	p.count = func() int {
		keys, err := client.Keys(t.Context(), p.Store+":*").Result()
		check(t, err)
		return len(keys)
	}
	p.read = func(source mirror.Source) (all []mirror.Change, _ error) {
		keys, err := client.Keys(t.Context(), p.Store+":*").Result()
		for _, key := range keys {
			c := mirror.Change{Key: strings.TrimPrefix(key, p.Store+":")}
			if !source.Windowed {
				text, failure := client.Get(t.Context(), key).Bytes()
				c.Value = text
				all, err = append(all, c), cmp.Or(err, failure)
				continue
			}
			windows, failure := client.HGetAll(t.Context(), key).Result()
			err = cmp.Or(err, failure)
			for start, text := range windows {
				c.Value = []byte(text)
				c.Start, failure = time.Parse(time.RFC3339, start)
				all, err = append(all, c), cmp.Or(err, failure)
			}
		}
		return all, err
	}
	return p
}

func newCassandra(t testing.TB) place {
	var session *gocql.Session
	query := func(url, statement string) (rows []map[string]any, err error) {
		if session == nil {
			config := gocql.NewCluster(strings.TrimSuffix(strings.TrimPrefix(url, "cassandra://"), "/edge"))
			config.Metadata.CacheMode = gocql.Disabled
			if session, err = config.CreateSession(); err != nil {
				time.Sleep(200 * time.Millisecond) // Asking at once would slow down its start.
				return nil, err
			}
			t.Cleanup(session.Close)
		}
		iter := session.Query(statement).NoSkipMetadata().IterContext(context.WithoutCancel(t.Context()))
		for {
			var cells []any
			for _, column := range iter.Columns() {
				cells = append(cells, map[gocql.Type]any{
					gocql.TypeDecimal: new(*inf.Dec), gocql.TypeBoolean: new(*bool), gocql.TypeVarchar: new(*string),
					gocql.TypeTimestamp: new(*time.Time), gocql.TypeBigInt: new(*int64),
				}[column.TypeInfo.Type()])
			}
			if !iter.Scan(cells...) {
				break
			}
			row := map[string]any{}
			for i, column := range iter.Columns() {
				row[column.Name] = cells[i]
			}
			rows = append(rows, row)
		}
		if err = iter.Close(); err != nil {
			session.Close()
			session = nil
		}
		return rows, err
	}
	p := onServer(t, "cassandra", func(url string) error {
		_, err := query(url, "CREATE KEYSPACE IF NOT EXISTS edge WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}")
		return err
	})
	p.exec = func(statement string) error {
		_, err := query(p.URL, strings.ReplaceAll(statement, "TABLE_", "edge."+p.Store))
		return err
	}
	p.read = func(source mirror.Source) (all []mirror.Change, _ error) {
		// A new text each time, since the driver remembers a statement's columns.
		rows, err := query(p.URL, "SELECT * FROM edge."+p.Store+" /* "+rand.Text()+" */")
		for _, row := range rows {
			for name, cell := range row {
				if n, ok := cell.(**inf.Dec); ok && *n != nil {
					row[name] = json.Number((*n).String())
				} else if text, ok := cell.(**string); ok && *text != nil && (name == "list" || name == "value" && source.Fields == nil) {
					row[name] = json.RawMessage(**text)
				}
			}
			text, failure := json.Marshal(row)
			c, invalid := fromColumns(source, value.Trusted(string(text)))
			all, err = append(all, c), cmp.Or(err, failure, invalid)
		}
		return all, err
	}
	return p
}

// receiver keeps a copy from a webhook's requests, as the manual says to.
type receiver struct {
	place
	mu sync.Mutex
	// answer, if set, gives the status of a request. Whatever it is, the request has been seen.
	answer func(body string) int
	// bodies has each request by id, and ids their order, repeats included.
	bodies  map[string]string
	ids     []string
	rows    map[string]mirror.Change
	unseen  map[string]mirror.Change
	records []event
}

type event struct {
	Event, ID, Key string
	Start          time.Time `json:"window_start"`
	Value          json.RawMessage
}

func newReceiver(t testing.TB) *receiver {
	const secret = "whsec_c2lnbmVkIGJ5IGVkZ2UncyB0ZXN0cw=="
	verifier, err := webhooks.NewWebhook(secret)
	check(t, err)
	r := &receiver{bodies: map[string]string{}, rows: map[string]mirror.Change{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, err := io.ReadAll(request.Body)
		if err != nil {
			return // The mirror was killed.
		}
		var message struct{ Data struct{ Changes []event } }
		if err := cmp.Or(verifier.Verify(body, request.Header), json.Unmarshal(body, &message)); err != nil {
			t.Errorf("%v in %s", err, body)
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		id := request.Header.Get("webhook-id")
		if earlier, repeated := r.bodies[id]; repeated && earlier != string(body) {
			t.Errorf("%s came with two bodies", id)
		}
		r.bodies[id], r.ids = string(body), append(r.ids, id)
		if r.answer != nil {
			if status := r.answer(string(body)); status != http.StatusOK {
				w.WriteHeader(status)
				return
			}
		}
		for _, e := range message.Data.Changes {
			r.apply(e)
		}
	}))
	t.Cleanup(server.Close)
	r.Options = Options{URL: server.URL + "/hook?token=hunter2", Store: "totals", StateDir: t.TempDir(), Secret: secret}
	r.crash = server.CloseClientConnections
	r.read = func(mirror.Source) ([]mirror.Change, error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		return slices.Collect(maps.Values(r.rows)), nil
	}
	return r
}

func (r *receiver) apply(e event) {
	id := e.Start.String() + e.Key
	switch e.Event {
	case "reset":
		r.unseen = maps.Clone(r.rows)
	case "row":
		r.rows[id] = mirror.Change{Key: e.Key, Start: e.Start, Value: e.Value}
		delete(r.unseen, id)
	case "delete":
		delete(r.rows, id)
	case "ready":
		for id := range r.unseen {
			delete(r.rows, id)
		}
	case "record":
		r.records = append(r.records, e)
	}
}

func (r *receiver) locked(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
}
