package acceptance

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/edge/edge/aggregator"
	"github.com/edge/edge/internal/test/clustertest"
)

// Member is one instance.
type Member struct {
	*aggregator.Aggregator
	URL string
	// Cable is its link to Kafka.
	Cable clustertest.Cable

	t      testing.TB
	server *httptest.Server
}

// Kill ends the instance with no last commit, handover or snapshot, and
// without leaving the group.
func (m *Member) Kill() {
	m.Cable.Cut()
	m.end()
}

// end waits for nothing, unless the instance can't reach Kafka to leave its group.
func (m *Member) end() {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	m.server.CloseClientConnections()
	_ = m.Close(ctx) // It can only fail.
	m.server.CloseClientConnections()
	m.server.Close()
}

// Stop ends the instance as SIGTERM does.
func (m *Member) Stop() {
	m.t.Helper()
	if err := m.Close(m.t.Context()); err != nil {
		m.t.Errorf("closing %s: %v", m.URL, err)
	}
	m.Kill()
}

// Settle waits until the cluster reflects all that its topics hold.
func (m *Member) Settle() {
	m.t.Helper()
	ctx, cancel := context.WithTimeout(m.t.Context(), 2*time.Minute)
	defer cancel()
	if err := m.CatchUp(ctx); err != nil {
		m.t.Fatal(err)
	}
}

// Get returns the body of an answer, which must be 200 OK.
func (m *Member) Get(path, accept string) string {
	m.t.Helper()
	request, err := http.NewRequestWithContext(m.t.Context(), http.MethodGet, m.URL+path, nil)
	if err != nil {
		m.t.Fatal(err)
	}
	request.Header.Set("Accept", accept)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		m.t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		m.t.Fatalf("GET %s: %s %s (%v)", path, response.Status, body, err)
	}
	return string(body)
}

// Rows returns a whole store, one JSON row each.
func (m *Member) Rows(store string) (rows []json.RawMessage) {
	m.t.Helper()
	for line := range strings.Lines(m.Get("/stores/"+store+"/rows", "application/x-ndjson")) {
		rows = append(rows, json.RawMessage(line))
	}
	return rows
}

// GetJSON decodes the answer at url, which must be 200 OK. Any goroutine may call it.
func GetJSON(url string, into any) error {
	response, err := http.Get(url)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		return fmt.Errorf("GET %s: %s %s (%w)", url, response.Status, body, err)
	}
	return json.Unmarshal(body, into)
}
