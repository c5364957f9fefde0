package api

import (
	"testing"
	"time"
)

func TestLatestRecordsAreKeptWithoutAGap(t *testing.T) {
	const mib = 1 << 20
	type record struct{ second, size int }
	for name, test := range map[string]struct {
		limit int
		added []record
		want  string
	}{
		"out of order": {3, []record{{2, 1}, {5, 1}, {1, 1}, {4, 1}, {4, 1}}, "deb"},
		"at the size":  {9, []record{{1, 16 * mib}, {2, 16 * mib}}, "ab"},
		"past it":      {9, []record{{1, 16 * mib}, {2, 16 * mib}, {3, 1}}, "bc"},
		"an older one": {9, []record{{2, 20 * mib}, {3, 20 * mib}, {1, 1}}, "b"},
	} {
		l := latestRecords{limit: test.limit, most: MaxPageBytes}
		for i, r := range test.added {
			json := make([]byte, r.size)
			json[0] = 'a' + byte(i)
			l.add(time.Unix(int64(r.second), 0), json)
			json[0] = '#'
		}
		var got []byte
		for _, r := range l.records {
			got = append(got, r.json[0])
		}
		if string(got) != test.want {
			t.Errorf("%s: kept %s, want %s", name, got, test.want)
		}
	}
}
