package targets

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/client"
	"github.com/edge/edge/internal/test/acceptance"
	"github.com/edge/edge/mirror"
	"github.com/edge/edge/mirror/mirrortest"
)

const jobVariable = "EDGE_TEST_MIRROR"

// job is a mirror in a process of its own, which can be killed.
type job struct {
	Options
	Edge string
	// Once ends it when the copy is whole, and prints its seconds and its peak memory in KiB.
	Once bool
}

func TestMain(m *testing.M) {
	var j job
	if json.Unmarshal([]byte(os.Getenv(jobVariable)), &j) != nil {
		os.Exit(m.Run())
	}
	if err := j.run(); err != nil {
		log.Fatal(err)
	}
}

func (j job) run() error {
	remote, err := client.New(client.Config{URLs: []string{j.Edge}, OnlyURLs: true, Patience: time.Second})
	if err != nil {
		return err
	}
	target, _, err := Open(j.Options)
	if err != nil {
		return err
	}
	m := mirror.New(mirror.Config{Client: remote, Store: "items", Target: target, Takeover: time.Second})
	ctx, stop := context.WithTimeout(context.Background(), 10*time.Minute)
	defer stop()
	if j.Once {
		go func(start time.Time) {
			for !m.Status().Ready {
				time.Sleep(5 * time.Millisecond)
			}
			status, _ := os.ReadFile("/proc/self/status") // Without it, the peak is 0.
			fmt.Println(time.Since(start).Seconds(), cmp.Or(strings.Trim(regexp.MustCompile(`VmHWM:\s*\d+`).FindString(string(status)), "VmHWM: \t"), "0"))
			stop()
		}(time.Now())
	}
	return m.Run(ctx)
}

func (j job) command(t testing.TB) *exec.Cmd {
	text, err := json.Marshal(j)
	check(t, err)
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env = append(os.Environ(), jobVariable+"="+string(text))
	return cmd
}

// start returns the function that kills the process.
func (j job) start(t *testing.T) func() {
	cmd := j.command(t)
	cmd.Stderr = t.Output()
	check(t, cmd.Start())
	kill := func() {
		_, _ = cmd.Process.Kill(), cmd.Wait() // Either fails if it has been killed before.
		if cmd.ProcessState.ExitCode() > 0 {
			t.Error("a mirror stopped by itself")
		}
	}
	t.Cleanup(kill)
	return kill
}

const itemsPipeline = `
name: items
partitions: 4
tables:
  items:
    topic: items
    select:
      n: n
      name: name
`

func TestTheCopyEndsEqualAfterKills(t *testing.T) {
	c, random := acceptance.NewCluster(t, itemsPipeline), rand.New(rand.NewPCG(17, 2))
	var instance atomic.Pointer[url.URL]
	var member *acceptance.Member
	startEdge := func() {
		member = c.Start()
		address, err := url.Parse(member.URL)
		check(t, err)
		instance.Store(address)
	}
	balancer := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite:      func(r *httputil.ProxyRequest) { r.SetURL(instance.Load()) },
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	})
	t.Cleanup(balancer.Close)

	want := map[string]mirror.Change{}
	change := func(n int) {
		var records []*kgo.Record
		for range n {
			r := &kgo.Record{Key: fmt.Append(nil, "k", random.IntN(1500))}
			delete(want, string(r.Key))
			if random.IntN(4) > 0 {
				r.Value = fmt.Appendf(nil, `{"n":%d.5,"name":"%s"}`, random.Int64(), strings.Repeat("x", random.IntN(400)))
				want[string(r.Key)] = mirror.Change{Key: string(r.Key), Value: r.Value}
			}
			records = append(records, r)
		}
		c.Produce(c.Topic("items"), records...)
	}
	c.CreateTopic(c.Topic("items"), 4)
	startEdge()
	change(2000)

	// Each target has two mirrors throughout.
	type copied struct {
		place
		name  string
		kills [2]func()
	}
	var copies []*copied
	for _, kind := range places {
		if kind.name == "webhook" || os.Getenv("EDGE_TEST_"+strings.ToUpper(kind.name)) != "" {
			p := kind.new(t)
			j := job{Options: p.Options, Edge: balancer.URL}
			copies = append(copies, &copied{p, kind.name, [2]func(){j.start(t), j.start(t)}})
		}
	}
	expectEqual := func(after string) {
		t.Helper()
		var rows []mirror.Change
		for _, row := range want {
			rows = append(rows, row)
		}
		for _, p := range copies {
			for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(100 * time.Millisecond) {
				got, err := p.read(mirror.Source{Fields: []string{"n", "name"}})
				if err = cmp.Or(err, mirrortest.Compare(got, rows)); err == nil {
					break
				} else if time.Now().After(deadline) {
					t.Fatalf("%s, after %s: %v", p.name, after, err)
				}
			}
		}
	}

	for range 8 {
		change(300)
		time.Sleep(time.Duration(random.IntN(300)) * time.Millisecond) // It picks the moment, and waits for nothing.
		for _, p := range copies {
			i := random.IntN(2)
			p.kills[i]()
			p.kills[i] = job{Options: p.Options, Edge: balancer.URL}.start(t)
		}
	}
	expectEqual("kills of mirrors")

	change(500)
	member.Settle()
	for _, p := range copies {
		p.crash()
	}
	expectEqual("a kill of the target")

	change(500)
	member.Kill()
	change(500)
	startEdge()
	expectEqual("a kill of edge")

	member.Kill()
	c.LoseKafka()
	c.Config.Snapshots = ""
	c.CreateTopic(c.Topic("items"), 4)
	clear(want)
	change(200)
	startEdge()
	expectEqual("a new start with other rows")

	for i := range 2 {
		for _, p := range copies {
			p.kills[i]()
			if i == 1 {
				p.kills[0] = job{Options: p.Options, Edge: balancer.URL}.start(t)
			}
		}
		change(100)
		expectEqual("the loss of one mirror")
	}
}
