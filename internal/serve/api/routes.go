package api

import (
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/edge/edge/internal/serve/access"
	"github.com/edge/edge/internal/serve/budget"
	"github.com/edge/edge/internal/serve/query"
)

// route is one line of the API.
type route struct {
	method string
	// path names its variables in braces. {key} takes the rest of the path.
	path    string
	right   right
	params  []string // the query parameters that it takes
	summary string
	handle  func(request) error
}

var (
	waitParams        = []string{"fresh", "after_offset", "timeout"}
	consistencyParams = slices.Concat(waitParams, []string{"stale", "max_lag"})
	// `route` is harmless where nothing is redirected, so a client may always send it.
	readParams   = slices.Concat(consistencyParams, []string{"from", "to", "route"})
	listParams   = slices.Concat(formParams, mergeParams, []string{"limit", "fill"})
	keyParams    = slices.Concat(readParams, listParams, []string{"after"})
	eraseParams  = []string{"fresh", "timeout"}
	nameParams   = []string{"key", "part"}
	filterParams = slices.Concat(readParams, nameParams, []string{"from_key", "to_key", "prefix", "after", whereParam})
)

func (s *Server) routeTable() []route {
	const get, post = http.MethodGet, http.MethodPost
	return []route{
		{get, "/", rightNone, nil, "The console, for a browser.", s.consolePage},
		{get, "/console/{file}", rightNone, nil, "One of the console's files.", s.consoleFile},
		{get, "/healthz", rightNone, nil, "Whether the process is alive.", s.healthz},
		{get, "/readyz", rightNone, nil, "Whether this instance should be sent requests.", s.readyz},
		{get, "/openapi.json", rightReadKeys, nil, "This API, in OpenAPI 3.1.", s.openAPI},
		{get, "/metrics", rightReadSome, nil, "This instance's metrics, for Prometheus.", s.scrape},
		{get, "/stores", rightReadKeys, nil, "The stores.", s.listStores},
		{get, "/stores/{store}", rightRead, nil, "One store, and the owners of its partitions.", s.describeStore},
		{get, "/stores/{store}/key/{key}", rightRead, keyParams, "A key's row, or its windows.", s.key},
		{get, "/stores/{store}/key", rightRead, slices.Concat(keyParams, nameParams), "The same, for a key in the query.", s.key},
		{http.MethodDelete, "/stores/{store}/key/{key}", rightAdmin, eraseParams, "Erase a key, in all windows and from the files.", s.erase},
		{http.MethodDelete, "/stores/{store}/key", rightAdmin, slices.Concat(eraseParams, nameParams), "The same, for a key in the query.", s.erase},
		{get, "/stores/{store}/owner", rightRead, nameParams, "A key's partition, and its owner.", s.keyOwner},
		{get, "/stores/{store}/rows", rightRead, slices.Concat(filterParams, listParams), "Rows of all partitions, in order.", s.rows},
		{get, "/stores/{store}/count", rightRead, filterParams, "The number of rows.", s.count},
		{get, "/stores/{store}/watch", rightRead, watchParams, "The rows and then every change, as server-sent events.", s.watch},
		{get, "/streams/{name}/watch", rightRead, streamWatchParams, "The records of a stream that has `to`, as server-sent events.", s.watchStream},
		{get, "/pipeline", rightReadSome, nil, "The pipeline's nodes, and what each reads and does.", s.pipeline},
		{get, "/status", rightReadSome, waitParams, "Instances, partitions, watermarks and counts.", s.status},
		{get, "/rejected", rightReadSome, slices.Concat(waitParams, []string{"node", "reason", "limit", "original"}), "The latest rejected records.", s.rejected},
		{get, "/sql", rightReadKeys, slices.Concat(sqlParams, []string{"query", "params"}), "Run the SQL statement that the URL holds.", s.sql},
		{post, "/sql", rightReadKeys, sqlParams, "Run one read-only SQL statement over whole stores.", s.sql},
		{get, "/api/v1/kv/{store}", rightRead, kiqrRangeParams, "KIQR: all values, or those of a range of keys.", s.kiqrRange},
		{get, "/api/v1/kv/{store}/count", rightRead, kiqrParams, "KIQR: the number of rows.", s.kiqrCount},
		{get, "/api/v1/kv/{store}/values/{key}", rightRead, kiqrParams, "KIQR: a key's value.", s.kiqrValue},
		{get, "/api/v1/window/{store}/{key}", rightRead, kiqrRangeParams, "KIQR: a key's windows.", s.kiqrWindows},
		{get, "/api/v1/session/{store}/{key}", rightRead, kiqrParams, "KIQR: a key's sessions.", s.kiqrSessions},
		{post, "/topics/{topic}", rightWrite, []string{"key"}, "Append records to a source topic.", s.ingest},
		{post, "/pipeline/plan", rightAdmin, nil, "What an edited pipeline would do to the stored state.", s.previewEdit},
		{post, "/snapshots", rightAdmin, []string{"fresh", "timeout"}, "Store a cut: a snapshot of all partitions at one moment.", s.snapshots},
		{post, query.PeerPath + "{call}", rightPeer, nil, "Calls between instances.", s.peer},
	}
}

func (r route) methods() []string {
	if r.method == http.MethodGet {
		return []string{http.MethodGet, http.MethodHead}
	}
	return []string{r.method}
}

var pathVariable = regexp.MustCompile(`\{(\w+)\}`)

// pattern is the path as Echo spells it.
func (r route) pattern() string {
	return pathVariable.ReplaceAllString(strings.Replace(r.path, "{key}", "*", 1), ":$1")
}

// request is a call whose rights, parameter names and store have been checked.
type request struct {
	echo.Context
	*edition
	may    *access.Rights
	params params
	store  *store // nil unless the path names one
	// pool is where the memory for its answer comes from, and pageBytes the most that a page may take.
	pool      *budget.Pool
	pageBytes int
}

// handler does what all routes share. It stands in for a chain of middleware,
// whose closures a key query would pay for.
func (s *Server) handler(r route) echo.HandlerFunc {
	hasStore, counted := strings.Contains(r.path, "{store}"), r.counted()
	pool := s.pools.answers
	if r.watches() {
		pool = s.pools.watchers
	}
	return func(c echo.Context) (err error) {
		req := request{Context: c, edition: s.edition(), pool: pool, pageBytes: min(MaxPageBytes, s.options.Memory/32)}
		defer req.releaseMemory()
		if r.watches() {
			takeToken(c.Request())
		}
		if req.may, err = s.authorize(c, r.right); err != nil {
			return err
		}
		if target := s.relayTarget(r, c.Request()); target != nil {
			return s.relay(c, target)
		}
		if s.appender != nil && r.right != rightNone && r.right != rightPeer {
			markLag(req, req.cluster.Lag())
		}
		if hasStore {
			if req.store, err = req.findStore(c.Param("store")); err != nil {
				return err
			}
		}
		if req.params, err = parseParams(c.Request().URL.RawQuery, r.params); err != nil {
			return err
		}
		if counted {
			if err := s.admit(c); err != nil {
				return err
			}
			defer func() { <-s.queries }()
		} else if r.right != rightPeer { // whose calls wait and stream for as long as their query does
			mustBeRead(c.Response())
		}
		return visibleError(s.refuseFilling(req, r.handle(req)), req.may)
	}
}

func (s *Server) peer(r request) error {
	r.cluster.ServePeer(r.Response(), r.Request(), r.Param("call"))
	return nil
}
