package api

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"slices"
	"sort"
	"strconv"
	"time"

	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/serve/budget"
)

const (
	defaultRejected = 100
	// RejectedTail is how many of the latest rejected records /rejected looks through.
	RejectedTail = 10_000
	// MaxTails bounds the requests that are looking through them. Further ones wait.
	MaxTails = 4
)

var reasons = []string{"malformed", "invalid", "late", "future"}

func (s *Server) rejected(r request) error {
	limit, err := r.params.limit(defaultRejected)
	if err != nil {
		return err
	}
	if limit > RejectedTail {
		return badRequest("limit is %d, and at most %d are shown here: read the topic %s for more", limit, RejectedTail, r.plan.Rejected())
	}
	var nodes []string
	for _, n := range r.plan.Nodes {
		nodes = append(nodes, n.Name)
	}
	nodes = only(nodes, r.may.Reads)
	node, reason := r.params.Get("node"), r.params.Get("reason")
	if node != "" && !slices.Contains(nodes, node) {
		return badRequest("there is no node %q: %s", node, choices(node, nodes))
	}
	if reason != "" && !slices.Contains(reasons, reason) {
		return badRequest("there is no reason %q: %s", reason, choices(reason, reasons))
	}
	original, err := r.params.bool("original")
	if err != nil {
		return err
	}
	if _, err := s.awaitIfAsked(r); err != nil {
		return err
	}

	depth := limit
	if node != "" || reason != "" || !r.may.ReadsAll() {
		depth = RejectedTail
	}
	found, searched := latestRecords{limit: limit, most: r.pageBytes}, 0
	err = s.readRejected(r.Request().Context(), depth, func(at time.Time, raw []byte) {
		record, err := value.Parse(string(raw))
		if err != nil {
			return // Somebody else wrote this to the topic.
		}
		searched++
		if fieldIs(record, "node", node) && fieldIs(record, "reason", reason) {
			if visible := r.visibleRejection(record, raw); visible != nil {
				found.add(at, visible)
			}
		}
	})
	if errors.Is(err, errors.ErrUnsupported) {
		return err
	} else if err != nil {
		return problemf(http.StatusServiceUnavailable, "can't read the rejected records (%v): try again", err)
	}
	if !r.memory().TryTake(2 * found.bytes) {
		return budget.ErrFull
	}
	var records [][]byte
	for _, record := range slices.Backward(found.records) {
		records = append(records, record.json)
	}
	if original {
		if records, err = s.addOriginals(r, records); err != nil {
			return err
		}
	}
	return sendJSON(r, func(dst []byte) ([]byte, error) {
		// encoding/json would respell the records, and an original must keep its bytes.
		dst = append(append(append(dst, `{"rejected":[`...), bytes.Join(records, []byte(","))...), `],"searched":`...)
		dst = strconv.AppendInt(dst, int64(min(searched, depth)), 10)
		if found.cut && len(records) < limit || len(records) < len(found.records) {
			dst = append(dst, `,"truncated":true`...)
		}
		return append(dst, '}'), nil
	})
}

func (s *Server) readRejected(ctx context.Context, depth int, visit func(time.Time, []byte)) error {
	select {
	case s.tails <- struct{}{}:
		defer func() { <-s.tails }()
		return s.backend.Rejected(ctx, depth, visit)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// latestRecords keeps as many of the latest records as an answer may have.
type latestRecords struct {
	limit, most int           // records, and bytes
	records     []timedRecord // oldest first
	bytes       int
	cut         bool      // one has been dropped
	dropped     time.Time // the latest such
}

type timedRecord struct {
	at   time.Time
	json []byte
}

// add keeps a copy of a record. Of two with one time, the one added later is the later.
func (l *latestRecords) add(at time.Time, json []byte) {
	if l.cut && at.Before(l.dropped) {
		return // or the answer would have a gap
	}
	i := sort.Search(len(l.records), func(i int) bool { return l.records[i].at.After(at) })
	l.records, l.bytes = slices.Insert(l.records, i, timedRecord{at, slices.Clone(json)}), l.bytes+len(json)
	for len(l.records) > l.limit || l.bytes > l.most {
		l.cut, l.dropped, l.bytes = true, l.records[0].at, l.bytes-len(l.records[0].json)
		l.records[0] = timedRecord{}
		l.records = l.records[1:]
	}
}

// fieldIs reports whether a record's field is want, where "" wants anything.
func fieldIs(record value.Value, name, want string) bool {
	return want == "" || value.Equal(record.Field(name), value.Text(want))
}
