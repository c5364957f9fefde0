package api

import (
	"cmp"
	"errors"
	"net/http"
	"slices"

	"github.com/labstack/echo/v4"
	"github.com/labstack/echo/v4/middleware"

	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/internal/serve/access"
	"github.com/edge/edge/internal/serve/query"
)

// right is what a caller must be allowed in order to use a route. Nobody has the zero value.
type right uint8

const (
	rightNone     right = iota + 1 // for what tells nothing of the pipeline
	rightRead                      // the store or stream in the path; the handler keeps to the caller's keys
	rightReadKeys                  // any store: the handler shows only the stores and keys that request.may reads
	rightReadSome                  // the same, for a handler that tells of all keys, and so refuses a token that has only some
	rightWrite                     // the topic in the path
	rightAdmin
	rightPeer // only for other instances
)

var (
	noRights = &access.Rights{}
	// These keep another site from loading an answer as a script or an image, which needs no Origin.
	sameOrigin, noSniff = []string{"same-origin"}, []string{"nosniff"}
)

// tokenParam carries the token of a watch, since a browser's EventSource can send no header.
const tokenParam = "access_token"

// takeToken puts that token where the others are.
func takeToken(r *http.Request) {
	if token := r.URL.Query().Get(tokenParam); token != "" {
		r.Header.Set("X-Api-Key", token)
	}
}

// shareWithPages answers the preflights of the allowed origins, and lets their pages read answers.
func shareWithPages(guard *access.Guard) echo.MiddlewareFunc {
	return middleware.CORSWithConfig(middleware.CORSConfig{
		AllowOriginFunc: func(origin string) (bool, error) { return guard.AllowsOrigin(origin), nil },
		ExposeHeaders:   []string{lagHeader, lagMissingHeader, partialHeader, "Edge-Stale", "Edge-Warning", "Edge-Cut", "Edge-Snapshots", "Retry-After"},
		MaxAge:          600,
	})
}

// authorize returns the caller's rights, if they are enough for a route. It goes
// by the names in the path, so a refusal doesn't tell whether they exist.
func (s *Server) authorize(c echo.Context, need right) (may *access.Rights, err error) {
	header := c.Response().Header()
	header["Cross-Origin-Resource-Policy"], header["X-Content-Type-Options"] = sameOrigin, noSniff
	switch need {
	case rightNone:
		return noRights, nil
	case rightPeer:
		may, err = s.options.Guard.Peer(c.Request(), s.host)
	default:
		may, err = s.options.Guard.User(c.Request(), s.host)
	}
	if refusal, ok := errors.AsType[*access.Refusal](err); ok {
		if refusal.Status == http.StatusUnauthorized {
			header.Set("WWW-Authenticate", `Bearer realm="edge"`)
		}
		return nil, problemf(refusal.Status, "%s", refusal.Reason)
	} else if err != nil {
		return nil, err
	}

	switch store := cmp.Or(c.Param("store"), c.Param("name")); {
	case need == rightRead && store != "":
		return may, needs(may, may.Reads(store), "`read` for %.100q", store)
	case need == rightRead:
		return may, needs(may, may.ReadsAll(), "`read: [\"*\"]`, since this route tells of every store")
	case need == rightReadSome && may.Keys() != nil:
		return may, problemf(http.StatusForbidden, "the token may read only some keys, and this route tells of all: use another token")
	case need == rightReadSome, need == rightReadKeys:
		return may, needs(may, may.ReadsSome(), "`read` for a store")
	case need == rightWrite:
		return may, needs(may, may.Writes(c.Param("topic")), "`write` for %.100q", c.Param("topic"))
	case need == rightAdmin:
		return may, needs(may, may.Admin(), "`admin: true`")
	}
	return may, needs(may, need == rightPeer, "a right that nobody has")
}

func needs(may *access.Rights, has bool, format string, args ...any) error {
	if has {
		return nil
	}
	if may.Signed() {
		return problemf(http.StatusForbidden, "a signed token may only read, and only what its claim `stores` names: this takes "+format, args...)
	}
	return problemf(http.StatusForbidden, "the token may not do this: in the tokens file it needs "+format, args...)
}

// only returns those of names that are allowed.
func only(names []string, allowed func(string) bool) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !allowed(name) })
}

// hiddenCause stands in for a partition's error, which may name any node and quote its records.
const hiddenCause = "the cause is shown only to a token that reads every store"

// visibleError returns as much of a handler's error as the caller may see.
func visibleError(err error, may *access.Rights) error {
	if failed, ok := errors.AsType[*query.UnavailableError](err); ok && !may.ReadsAll() && !errors.Is(err, query.ErrStraddles) && !errors.Is(err, query.ErrReplaced) {
		return problemf(http.StatusServiceUnavailable, "partition %d is not served just now; %s. Try again shortly", failed.Partition, hiddenCause)
	}
	return err
}

// visibleStatus takes out of status what tells of nodes that the caller may not read.
func visibleStatus(status query.Status, may *access.Rights) query.Status {
	if may.ReadsAll() {
		return status
	}
	hide := func(cause *string) {
		if *cause != "" {
			*cause = hiddenCause
		}
	}
	status.IdleTopics = nil
	status.Nodes = slices.DeleteFunc(status.Nodes, func(n query.NodeStatus) bool { return !may.Reads(n.Name) })
	status.Backfills = slices.DeleteFunc(status.Backfills, func(b query.Backfill) bool { return !may.Reads(b.Node) })
	for i := range status.Backfills {
		hide(&status.Backfills[i].Problem)
	}
	for i := range status.Nodes {
		status.Nodes[i].HeldBy = nil
	}
	for i := range status.Partitions {
		p := &status.Partitions[i]
		hide(&p.Error)
		if p.Snapshot != nil {
			hide(&p.Snapshot.Error)
		}
		for j := range p.Standbys {
			hide(&p.Standbys[j].Error)
		}
	}
	return status
}

// visibleRejection returns what the caller may see of a rejected record, or nil.
// The right to an aggregate is no right to the records that go into it, so
// their content takes the right to every node upstream as well.
func (r request) visibleRejection(record value.Value, raw []byte) []byte {
	if r.may.ReadsAll() {
		return raw
	}
	name := record.Field("node")
	if name.Kind() != value.KindText || !r.may.Reads(name.Text()) {
		return nil
	}
	if n := r.plan.Node(name.Text()); n != nil && readsUpstream(n, r.may, map[*plan.Node]bool{}) {
		return raw
	}
	var fields []value.Field
	for _, name := range []string{"partition", "offset", "node", "reason"} {
		fields = append(fields, value.Field{Name: name, Value: record.Field(name)})
	}
	return value.Object(fields).With("withheld", value.Bool(true)).AppendJSON(nil)
}

func readsUpstream(n *plan.Node, may *access.Rights, seen map[*plan.Node]bool) bool {
	if seen[n] {
		return true
	}
	seen[n] = true
	inputs := n.Inputs()
	return may.Reads(n.Name) && !slices.ContainsFunc(inputs, func(input *plan.Node) bool { return !readsUpstream(input, may, seen) })
}
