package targets

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/edge/edge/mirror"
	"github.com/edge/edge/mirror/mirrortest"
)

func TestContract(t *testing.T) {
	for _, kind := range places {
		t.Run(kind.name, func(t *testing.T) {
			mirrortest.Run(t, func(t *testing.T) mirrortest.Place {
				p := kind.new(t)
				return mirrortest.Place{
					Connect: func() mirror.Target { return p.connect(t) },
					Rows: func(s mirror.Source) []mirror.Change {
						rows, err := p.read(s)
						check(t, err)
						return rows
					},
				}
			})
		})
	}
}

// hand writes batches of a store with the field n.
type hand struct {
	place
	t      *testing.T
	target mirror.Target
	batch  mirror.Batch
}

func byHand(t *testing.T, p place) *hand {
	return &hand{p, t, p.connect(t), mirror.Batch{Source: mirror.Source{Name: "totals", Fields: []string{"n"}}, Number: time.Now().UnixMicro()}}
}

// rowsOf takes keys, each followed by its n, or by "" for a deletion.
func rowsOf(pairs ...string) (rows []mirror.Change) {
	for i := 0; i < len(pairs); i += 2 {
		rows = append(rows, mirror.Change{Key: pairs[i]})
		if pairs[i+1] != "" {
			rows[i/2].Value = fmt.Appendf(nil, `{"n":%s}`, pairs[i+1])
		}
	}
	return rows
}

func (h *hand) write(phase mirror.Phase, pairs ...string) (err error) {
	b := &h.batch
	if b.OldCursor, err = h.target.Cursor(h.t.Context(), b.Source); err != nil {
		return err
	}
	b.Number++
	b.Phase, b.Changes, b.NewCursor = phase, rowsOf(pairs...), fmt.Sprint(b.Number)
	if phase == mirror.Begin {
		b.Since = b.Number
	}
	return h.target.Write(h.t.Context(), *b)
}

func (h *hand) copy(pairs ...string) error {
	return cmp.Or(h.write(mirror.Begin), h.write(mirror.Copy, pairs...), h.write(mirror.End))
}

func (h *hand) expect(pairs ...string) {
	h.t.Helper()
	rows, err := h.read(h.batch.Source)
	check(h.t, cmp.Or(err, mirrortest.Compare(rows, rowsOf(pairs...))))
}

func expectRefusal(t *testing.T, err error, cause string) {
	t.Helper()
	if !errors.As(err, new(mirror.Refusal)) || !strings.Contains(err.Error(), cause) {
		t.Errorf("got %v, want a refusal with %q", err, cause)
	}
}

func TestOthersRowsAreLeftAlone(t *testing.T) {
	for i, insert := range []string{`INSERT INTO TABLE_ (key, n) VALUES ('theirs', 7)`, `SET TABLE_:theirs {"n":7}`, `INSERT INTO TABLE_ (key, n) VALUES ('theirs', 7)`} {
		t.Run(places[i].name, func(t *testing.T) {
			h := byHand(t, places[i].new(t))
			check(t, h.copy("a", "1"))
			check(t, h.exec(insert))
			check(t, h.copy("b", "2"))
			h.expect("b", "2", "theirs", "7")
			if places[i].name == "redis" {
				expectRefusal(t, h.write(mirror.Follow, "theirs", "1"), "no mirror wrote it")
				check(t, h.write(mirror.Follow, "theirs", ""))
				h.expect("b", "2", "theirs", "7")
			}
		})
	}
}

// The records are spelled out, as every later mirror must still know them.
func TestRedisKnowsTheKeysThatVersion1Listed(t *testing.T) {
	h := byHand(t, newRedis(t))
	for _, command := range []string{
		`MSET TABLE_:a {"n":1} TABLE_:b {"n":1} TABLE_:c {"n":1} TABLE_:d {"n":1} TABLE_:theirs {"n":7}`,
		"SET edge-mirror:run:TABLE_:b 0\x00TABLE_:a\x00TABLE_:b\x00",
		"ZADD edge-mirror:runs:TABLE_: 0 TABLE_:b",
		"HSET edge-mirror:keys:TABLE_: TABLE_:c 0 TABLE_:d 0",
	} {
		check(t, h.exec(command))
	}
	check(t, h.copy("a", "2", "c", "2"))
	h.expect("a", "2", "c", "2", "theirs", "7")
}

func TestRedisKnowsTheKeysOfAFirstCopy(t *testing.T) {
	h, random := byHand(t, newRedis(t)), rand.New(rand.NewPCG(17, 3))
	want := map[string]string{}
	expect := func() {
		t.Helper()
		var pairs []string
		for key, n := range want {
			pairs = append(pairs, key, n)
		}
		h.expect(pairs...)
	}
	// Keys begin with each other, and others' keys lie between them.
	var keys, theirs []string
	for i := range 2500 {
		if key := fmt.Sprint(i); i%100 == 7 {
			check(t, h.exec("SET TABLE_:"+key+` {"n":7}`))
			theirs, want[key] = append(theirs, key), "7"
		} else {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	check(t, h.write(mirror.Begin))
	for some := range slices.Chunk(keys, 1100) {
		var pairs []string
		for _, key := range some {
			pairs, want[key] = append(pairs, key, "1"), "1"
		}
		check(t, h.write(mirror.Copy, pairs...))
	}
	server := h.target.(*redisTarget)
	if hashed, runs := server.HLen(t.Context(), server.keys[1]).Val(), server.ZCard(t.Context(), server.keys[3]).Val(); hashed != 0 || runs < 8 {
		t.Fatalf("the copy left %d keys in the hash, and %d runs", hashed, runs)
	}
	displaced := h.batch
	displaced.Changes = rowsOf("y", "1")
	if err := h.target.Write(t.Context(), displaced); !errors.Is(err, mirror.ErrMoved) {
		t.Errorf("a write on an old cursor gives %v", err)
	}
	check(t, h.exec(`SET TABLE_:z {"n":7}`))
	theirs, want["z"] = append(theirs, "z"), "7"
	expectRefusal(t, h.write(mirror.Copy, "z", "1", "zz", "1"), "no mirror wrote it")
	check(t, h.write(mirror.End))
	expect()

	for _, key := range theirs {
		expectRefusal(t, h.write(mirror.Follow, key, "1"), "no mirror wrote it")
		check(t, h.write(mirror.Follow, key, ""))
	}
	check(t, h.write(mirror.Follow, "0\x00"+server.prefix+"1", ""))
	for range 600 {
		key, n := keys[random.IntN(len(keys)/2)], []string{"", "2"}[random.IntN(2)]
		check(t, h.write(mirror.Follow, key, n))
		if want[key] = n; n == "" {
			delete(want, key)
		}
	}
	expect()

	last := keys[len(keys)-1]
	check(t, h.copy(last, "3"))
	maps.DeleteFunc(want, func(_, n string) bool { return n != "7" })
	want[last] = "3"
	expect()
	if left := server.Keys(t.Context(), "edge-mirror:r*:"+server.prefix+"*").Val(); len(left) > 0 {
		t.Errorf("a second copy leaves %q", left)
	}
}

func TestOthersTablesAreLeftAlone(t *testing.T) {
	for name, newPlace := range map[string]func(testing.TB) place{"postgres": newPostgres, "cassandra": newCassandra} {
		t.Run(name, func(t *testing.T) {
			h := byHand(t, newPlace(t))
			check(t, h.copy("a", "1"))
			check(t, h.exec("DROP TABLE TABLE_"))
			if err := h.target.Write(t.Context(), mirror.Batch{Source: h.batch.Source, OldCursor: h.batch.NewCursor, NewCursor: "x"}); !errors.Is(err, mirror.ErrMoved) {
				t.Errorf("a write to a dropped table gives %v", err)
			}
			if cursor, err := h.target.Cursor(t.Context(), h.batch.Source); cursor != "" || err != nil {
				t.Errorf("a dropped table has the cursor %q (%v)", cursor, err)
			}
			check(t, h.copy("b", "2"))
			h.expect("b", "2")

			check(t, cmp.Or(h.exec("DROP TABLE TABLE_"), h.exec("CREATE TABLE TABLE_ (key text PRIMARY KEY, n decimal)"), h.exec("INSERT INTO TABLE_ (key, n) VALUES ('a', 7)")))
			expectRefusal(t, h.copy("a", "1"), "no mirror made it")
			h.expect("a", "7")
		})
	}
}

func TestPostgresColumns(t *testing.T) {
	h := byHand(t, newPostgres(t))
	hasType := func(want string) {
		t.Helper()
		check(t, h.exec("SELECT (1 / (pg_typeof((NULL::TABLE_).n)::text = '"+want+"')::int)::text"))
	}
	check(t, h.copy())
	hasType("numeric")
	check(t, h.write(mirror.Follow, "a", `"x"`))
	hasType("text")
	check(t, h.write(mirror.Follow, "b", "0.10"))
	hasType("jsonb")
	h.expect("a", `"x"`, "b", "0.1")
	expectRefusal(t, h.write(mirror.Follow, "c", "1", "d\x00", "1"), "Unicode")
	expectRefusal(t, h.write(mirror.Follow, "\xff", "1"), "UTF-8")
	check(t, h.write(mirror.Follow, "d\x00", "", "\xff", ""))
	h.batch.Source.Fields = []string{strings.Repeat("n", 64)}
	expectRefusal(t, h.write(mirror.Follow, "c", "1"), "63 bytes")
	h.expect("a", `"x"`, "b", "0.1")

	h = byHand(t, newPostgres(t))
	check(t, h.exec("CREATE TABLE TABLE_ (key text PRIMARY KEY, n bigint)"))
	check(t, h.copy("a", "1"))
	expectRefusal(t, h.write(mirror.Follow, "a", "1.5"), "bigint")
	hasType("bigint")
}

func TestCassandra(t *testing.T) {
	h := byHand(t, newCassandra(t))
	check(t, h.copy("a", "1"))
	expectRefusal(t, h.write(mirror.Follow, "b", `"x"`), "its column is decimal")
	expectRefusal(t, h.write(mirror.Follow, "", "1"), "empty")
	check(t, h.write(mirror.Follow, "", ""))

	// What a displaced mirror does, if it wakes between reading the cursor and writing.
	late := h.batch.Number + 1
	check(t, h.copy("a", "2"))
	for _, key := range []string{"a", "gone"} {
		check(t, h.exec(fmt.Sprintf("INSERT INTO TABLE_ (key, n, edge_batch) VALUES ('%s', 0, %d) USING TIMESTAMP %[2]d", key, late-1)))
	}
	check(t, h.target.(*cassandra).setStray(t.Context(), true))
	check(t, h.write(mirror.Follow))
	h.expect("a", "2")

	h.URL += "_missing"
	expectRefusal(t, byHand(t, h.place).copy(), "CREATE KEYSPACE")
}

func TestWebhookRepeatsARequestAsItWas(t *testing.T) {
	r := newReceiver(t)
	h := byHand(t, r.place)
	check(t, h.copy())
	r.locked(func() { r.ids, r.answer = nil, func(string) int { return http.StatusTemporaryRedirect } })
	if err := h.write(mirror.Follow, "a", "1"); !isOutage(err) {
		t.Fatalf("a redirect gives %v", err)
	}
	r.locked(func() { r.answer = nil })
	if cursor, err := r.connect(t).Cursor(t.Context(), h.batch.Source); cursor != h.batch.NewCursor || err != nil {
		t.Errorf("after a restart the cursor is %q (%v)", cursor, err)
	}
	h.expect("a", "1")
	if len(r.ids) != 2 || r.ids[0] != r.ids[1] {
		t.Errorf("the requests had the ids %q", r.ids)
	}

	r.CursorFile = filepath.Join(t.TempDir(), "notes.json")
	check(t, os.WriteFile(r.CursorFile, []byte(`{"mine":true}`), 0o600))
	expectRefusal(t, byHand(t, r.place).copy(), "not a cursor file")
}

func TestMistakesAreNamedAndSecretsAreNot(t *testing.T) {
	const closed = "127.0.0.1:1"
	for _, test := range []struct {
		Options
		want string
	}{
		{Options{URL: "hunter2"}, "must be a URL"},
		{Options{URL: "mysql://u:hunter2@" + closed}, "must begin with"},
		{Options{URL: "postgres://u:hunter2/x@" + closed}, "percent-encode"},
		{Options{URL: "postgres://127.0.0.1:1/hunter2@" + closed}, "percent-encode"},
		{Options{URL: "postgres://u:hunter2@" + closed + "?sslmode=maybe&password=hunter2"}, "sslmode"},
		{Options{URL: "postgres://u@" + closed, Prefix: "p"}, "takes --table"},
		{Options{URL: "redis://u:hunter2@" + closed + "/db"}, "database number"},
		{Options{URL: "cassandra://u:hunter2@" + closed}, "keyspace"},
		{Options{URL: "cassandra://" + closed + "/k?password=hunter2"}, "only these parameters"},
		{Options{URL: "cassandra://" + closed + "/k", Table: "a-b"}, "--table"},
		{Options{URL: "http://" + closed + "/hunter2"}, "EDGE_WEBHOOK_SECRET"},
		{Options{URL: "http://" + closed, Secret: "hunter2!"}, "Base64"},
	} {
		test.Store = "totals"
		if _, _, err := Open(test.Options); err == nil || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gives %v, want %q", test.URL, err, test.want)
		}
	}
	for _, kind := range places[:2] {
		t.Run(kind.name, func(t *testing.T) {
			p := kind.new(t)
			p.Password = "hunter2"
			err := byHand(t, p).copy()
			expectRefusal(t, err, "password")
			if strings.Contains(fmt.Sprint(err), "hunter2") {
				t.Error(err)
			}
		})
	}
}
