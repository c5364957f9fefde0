// Package api is edge's HTTP interface. Any instance answers any request.
package api

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/edge/edge/internal/codec/format"
	"github.com/edge/edge/internal/codec/inputfile"
	"github.com/edge/edge/internal/kafka/broker"
	"github.com/edge/edge/internal/serve/access"
	"github.com/edge/edge/internal/serve/metrics"
	"github.com/edge/edge/internal/serve/query"
	"github.com/edge/edge/internal/serve/sqlquery"
)

// Backend is the instance that a Server speaks for. What it can't do at all,
// such as Rejected without Kafka, fails with an error that wraps [errors.ErrUnsupported].
type Backend interface {
	query.Backend
	// Rejected visits at least the latest limit rejected records, each partition's
	// in order. A record's bytes are valid only during its visit.
	Rejected(ctx context.Context, limit int, visit func(at time.Time, record []byte)) error
	// Ready reports whether the instance should be sent requests.
	Ready() bool
}

// appender is what only a Backend that runs the pipeline is.
type appender interface {
	// Append writes records to a topic in one transaction, and returns the last offset in each partition.
	Append(ctx context.Context, topic string, records []inputfile.Record) (broker.Offsets, error)
}

// Options are a Server's settings. The zero value is valid.
type Options struct {
	// Route is how a key query reaches its owner unless it says so itself. The default is a redirect.
	Route Route
	// Ingest allows POST /topics/{topic}.
	Ingest bool
	// MaxBody bounds the body of that route, before and after decompression,
	// since all of it is held in memory. The default is 64 MiB.
	MaxBody int64
	// Memory is the process's budget, of which requests take a part. The default is 1 GiB.
	Memory int
	// Formats is what the sources' decoders share.
	Formats *format.Env
	// Guard says who may ask what. The default asks for no credential.
	Guard *access.Guard
	// Client makes every call to another instance. The default is [NewClient] of Guard.
	Client *http.Client
	// Patience is how long a query waits for a partition before it answers 503. The default is 5 s.
	Patience time.Duration
	// MaxQueries bounds the requests that are answered at once. The default is 2,000.
	MaxQueries int
	// MaxWatchers bounds the open requests to /stores/{store}/watch. The default is 1,000.
	MaxWatchers int
	// SQL bounds what the statements of POST /sql may cost.
	SQL sqlquery.Limits
	// Log gets failures that are no fault of the request; nil discards them.
	Log *slog.Logger
}

// Server is the API of one instance.
type Server struct {
	backend  Backend
	options  Options
	latest   atomic.Pointer[edition]
	watchers *watchers
	metrics  *metrics.Metrics
	queries  chan struct{} // has an element for each that is being answered
	waits    chan struct{} // likewise, for those of them that wait for an offset
	pools    pools
	appender appender // nil without Kafka
	tails    chan struct{}
	host     string // of the advertised URL
	routes   []route
	echo     *echo.Echo
	// prefix is the path of the advertised URL, and mounted the handler for requests that still carry it.
	prefix  string
	mounted http.Handler
}

// New returns the API of b.
func New(b Backend, o Options) *Server {
	o.MaxBody = cmp.Or(o.MaxBody, DefaultMaxBody)
	o.Memory = cmp.Or(o.Memory, 1<<30)
	o.SQL = o.SQL.Within(o.Memory)
	o.Patience = cmp.Or(o.Patience, 5*time.Second)
	o.Log = cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	o.Guard = cmp.Or(o.Guard, &access.Guard{})
	if o.Client == nil {
		o.Client = NewClient(o.Guard)
	}
	s := &Server{
		backend: b,
		options: o,
		queries: make(chan struct{}, cmp.Or(o.MaxQueries, DefaultMaxQueries)),
		pools:   newPools(o.Memory, o.Patience),
		tails:   make(chan struct{}, MaxTails),
		echo:    echo.New(),
		metrics: metrics.New(b, time.Now),
	}
	s.latest.Store(&edition{cluster: query.New(b, o.Client, o.Patience), sqlEngine: sqlquery.New(b.Plan(), o.SQL)})
	s.waits = make(chan struct{}, (cap(s.queries)+1)/2)
	s.appender, _ = b.(appender)
	s.watchers = newWatchers(b, cmp.Or(o.MaxWatchers, DefaultMaxWatchers), o.Memory)
	s.echo.HTTPErrorHandler = s.fail
	if o.Guard.SharesWithPages() {
		s.echo.Use(shareWithPages(o.Guard))
	}
	s.routes = s.routeTable()
	for _, r := range s.routes {
		s.echo.Match(r.methods(), r.pattern(), s.timed(r, again(s.handler(r))))
	}
	if u, err := url.Parse(b.URL()); err == nil {
		s.host, s.prefix = u.Hostname(), strings.TrimSuffix(u.Path, "/")
		s.mounted = http.StripPrefix(s.prefix, s.echo)
	}
	return s
}

// NewClient returns the client for calls between instances: no proxy, a
// quick verdict on a dead peer, and connections enough for all partitions at once.
func NewClient(guard *access.Guard) *http.Client {
	return guard.Client(&http.Transport{
		DialContext:         (&net.Dialer{Timeout: 2 * time.Second}).DialContext,
		TLSHandshakeTimeout: 5 * time.Second,
		MaxIdleConnsPerHost: 128,
		IdleConnTimeout:     time.Minute,
		DisableCompression:  true,
	}, query.PeerPath)
}

// ServeHTTP implements [http.Handler]. If the advertised URL has a path, the
// Server may be mounted there with or without [http.StripPrefix].
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if s.redirectToConsole(w, r) {
		return
	}
	if s.prefix != "" && s.carriesPrefix(r) {
		s.mounted.ServeHTTP(w, r)
		return
	}
	s.echo.ServeHTTP(w, r)
}

// carriesPrefix tells a path as it was sent from one that is stripped already
// and begins like the prefix by chance, as /stores/x does under /stores.
func (s *Server) carriesPrefix(r *http.Request) bool {
	if !strings.HasPrefix(r.URL.Path, s.prefix+"/") {
		return false
	}
	sent, err := url.ParseRequestURI(r.RequestURI)
	return err != nil || sent.Path != s.prefix+r.URL.Path
}

// Fresh returns once the whole cluster's stores reflect all that the source topics held at the call.
func (s *Server) Fresh(ctx context.Context) error { return s.edition().cluster.Fresh(ctx) }

// SnapshotAll returns once every partition's owner has stored a snapshot.
func (s *Server) SnapshotAll(ctx context.Context) error { return s.edition().cluster.StoreCut(ctx) }
