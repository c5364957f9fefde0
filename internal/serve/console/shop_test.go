package console_test

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/edge/edge/aggregator"
	"github.com/edge/edge/internal/cli/embedded"
	"github.com/edge/edge/internal/test/testcert"
)

// shop is an instance under a path prefix, with a source topic called sales.
type shop struct {
	base, tokens string
	instance     atomic.Pointer[aggregator.Aggregator]
	proxy        atomic.Pointer[proxy]
}

// proxy stands between the browser and the instance.
type proxy func(w http.ResponseWriter, r *http.Request, instance http.Handler)

func badGateway(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
	http.Error(w, "<h1>Bad Gateway</h1>", http.StatusBadGateway)
}

func startShop(t *testing.T, pipeline string) *shop {
	return joinShop(t, pipeline, startBroker(t))
}

func startBroker(t *testing.T) *embedded.Broker {
	broker, err := embedded.StartBroker(embedded.BrokerOptions{})
	check(t, err)
	t.Cleanup(broker.Close)
	check(t, broker.Cluster().CreateTopic("sales", 1, nil))
	return broker
}

func joinShop(t *testing.T, pipeline string, broker *embedded.Broker) *shop {
	s := &shop{tokens: testcert.File(t, tokensFile)}
	s.tamper(nil)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		(*s.proxy.Load())(w, r, s.instance.Load().Handler())
	}))
	s.base = "http://" + server.Listener.Addr().String() + "/under/edge"
	s.run(t, pipeline, broker)
	server.Start()
	t.Cleanup(server.Close)
	return s
}

// run puts a new instance at the shop's address.
func (s *shop) run(t *testing.T, pipeline string, broker *embedded.Broker) {
	p, err := aggregator.Parse("shop.yaml", []byte(pipeline))
	check(t, err)
	instance, err := aggregator.Start(t.Context(), p, aggregator.Config{
		Brokers: []string{broker.Addr()}, Advertise: s.base, Ingest: true, Access: aggregator.Access{Token: token, TokensFile: s.tokens},
		Log: slog.New(slog.NewTextHandler(t.Output(), nil)),
	})
	check(t, err)
	t.Cleanup(func() { check(t, instance.Close(context.Background())) })
	s.instance.Store(instance)
}

// tamper sends requests through p, or with nil straight to the instance.
func (s *shop) tamper(p proxy) {
	if p == nil {
		p = func(w http.ResponseWriter, r *http.Request, instance http.Handler) { instance.ServeHTTP(w, r) }
	}
	s.proxy.Store(&p)
}

func (s *shop) send(t *testing.T, lines string) {
	t.Helper()
	request, answer := httptest.NewRequest(http.MethodPost, s.base+"/topics/sales", strings.NewReader(lines)), httptest.NewRecorder()
	request.Header.Set("X-Api-Key", token)
	s.instance.Load().Handler().ServeHTTP(answer, request)
	if answer.Code != http.StatusOK {
		t.Fatal(answer.Body)
	}
	check(t, s.instance.Load().CatchUp(t.Context()))
}
