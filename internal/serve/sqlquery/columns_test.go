package sqlquery

import (
	"fmt"
	"testing"

	"github.com/edge/edge/internal/plan"
)

func TestCapturedRowsTellTheirColumns(t *testing.T) {
	p, err := plan.Parse("shop.yaml", []byte(`
name: shop
tables:
  users: {topic: users, cdc: debezium}
  adults: {from: users, where: age >= 18}
  raw: {topic: raw}
  people: {topic: people, select: {x: x}}
`), nil)
	check(t, err)
	s := newStores(t, Limits{})
	s.Engine = s.For(p)
	s.want(t, `SELECT name FROM users`, ``)
	for i := range 300 {
		s.put("users", plain(fmt.Sprintf("%03d", i), fmt.Sprintf(`{"id":%d,"name":"n%[1]d","value":0.1}`, i)))
	}
	s.put("users", plain("999", `{"id":999,"name":"new","value":0.2,"Added":true}`))
	s.put("adults", plain("1", `{"id":1,"age":30}`))
	s.put("raw", plain("1", `{"id":1}`))
	s.put("people", plain("1", `{"x":7}`))

	if a := s.want(t, `SELECT * FROM users LIMIT 1`, `["000","{\"id\":0,\"name\":\"n0\",\"value\":0.1}",0,"n0",0.1]`); fmt.Sprint(a.Columns) != "[key value id name value_]" {
		t.Errorf("the columns are %v", a.Columns)
	}
	s.want(t, `SELECT sum(value_), sum(value ->> 'id') FROM users WHERE id IN (1, 999)`, `[0.3,1000]`)
	s.want(t, `SELECT name FROM users WHERE added`, `["new"]`)
	s.want(t, `SELECT u.name, age FROM users u JOIN adults USING (id)`, `["n1",30]`)
	s.want(t, `SELECT name FROM users WHERE key = '007'`, `["n7"]`)
	if s.yielded != 1 {
		t.Errorf("a lookup read %d rows", s.yielded)
	}
	s.want(t, `SELECT x, value ->> 'x' FROM people`, `[7,7]`)
	s.want(t, `SELECT * FROM people WHERE value IS NOT NULL`, `["1",7]`)
	s.want(t, `SELECT value FROM people, json_each('[3]')`, `[3]`)
	s.refuses(t, `SELECT naxe FROM users`, Invalid, `did you mean "name"?`)
	s.refuses(t, `SELECT p.name FROM users, people p`, Invalid, `check which table`)
	s.refuses(t, `SELECT id FROM raw`, Invalid, `value ->> 'id'`)
}
