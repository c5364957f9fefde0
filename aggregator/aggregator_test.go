package aggregator_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/edge/edge/aggregator"
	"github.com/edge/edge/internal/test/acceptance"
	"github.com/edge/edge/internal/test/clustertest"
	"github.com/edge/edge/routing"
)

func TestEveryInstanceAnswersOrRedirects(t *testing.T) {
	c := newCluster(t)
	c.pay(1000)
	members := []*acceptance.Member{c.Start(), c.Start(), c.Start()}
	c.expectExact(members...)

	partitions := c.status(members[0])
	loads := map[string]int{}
	for _, p := range partitions {
		loads[p.Owner]++
	}
	for _, m := range members {
		if loads[m.URL] != 2 {
			t.Errorf("the loads are %v, want 2 each", loads)
		}
		for account, want := range c.want {
			path, owner := "/stores/totals/key/"+account, partitions[routing.PartitionOf(account, 6)].Owner
			request, _ := http.NewRequest(http.MethodGet, m.URL+path, nil)
			response, err := http.DefaultTransport.RoundTrip(request)
			if err != nil {
				t.Fatal(err)
			}
			response.Body.Close()
			redirected := response.StatusCode == http.StatusTemporaryRedirect && strings.HasPrefix(response.Header.Get("Location"), owner+path)
			if redirected != (owner != m.URL) {
				t.Errorf("%s answers %s to %s for a key of %s", m.URL, response.Status, response.Header.Get("Location"), owner)
			}
			var row struct{ Value total }
			if err := acceptance.GetJSON(m.URL+path, &row); err != nil || row.Value != want {
				t.Errorf("%s: got %v, %v; want %v", account, row.Value, err, want)
			}
		}
	}
	c.Stop(members...)
}

func TestFailover(t *testing.T) {
	for name, test := range map[string]struct {
		configure func(*aggregator.Config)
		from      string
	}{
		"from a snapshot":    {func(*aggregator.Config) {}, "snapshot"},
		"from the changelog": {func(c *aggregator.Config) { c.Snapshots = "" }, "changelog"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			test.configure(&c.Config)
			// The others never held the first instance's partitions.
			victim, a, b := c.Start(), c.Start(), c.Start()
			c.pay(1000)
			a.Settle()
			if c.Config.Snapshots != "" {
				if err := a.Snapshot(t.Context()); err != nil {
					t.Fatal(err)
				}
			}
			before := c.status(a)

			c.pay(500)
			victim.Kill()
			c.pay(500)
			c.expectExact(a, b)

			restored := 0
			for p, now := range c.status(b) {
				if before[p].Owner != victim.URL && now.Owner != before[p].Owner {
					t.Errorf("partition %d moved from a survivor to %s", p, now.Owner)
				}
				if before[p].Owner == victim.URL {
					restored++
					if now.Restore.From != test.from {
						t.Errorf("partition %d is %+v, want it restored from the %s", p, now, test.from)
					}
				}
			}
			if restored != 2 {
				t.Errorf("%d partitions failed over, want 2", restored)
			}
		})
	}
}

func TestStandbyAnswersStaleAndTakesOver(t *testing.T) {
	c := newCluster(t)
	c.Config.Standbys = 1
	victim, survivor := c.Start(), c.Start()
	c.pay(1000)
	survivor.Settle()
	victim.Kill()
	for account := range c.want {
		if err := acceptance.GetJSON(survivor.URL+"/stores/totals/count?stale=true&key="+account, &struct{}{}); err != nil {
			t.Fatal(err)
		}
	}
	c.pay(500)
	c.expectExact(survivor)
}

func TestRollingRestartUnderQueries(t *testing.T) {
	c := newCluster(t)
	c.pay(accounts)
	steady, rolling := c.Start(), c.Start()
	steady.Settle()

	var asked atomic.Int64
	var asking sync.WaitGroup
	ctx, stop := context.WithCancel(t.Context())
	defer asking.Wait()
	defer stop()
	asking.Go(func() {
		seen := map[string]int{}
		for ctx.Err() == nil {
			account := fmt.Sprint("account-", asked.Add(1)%accounts)
			url := steady.URL + "/stores/totals/key/" + account
			var row struct{ Value total }
			err := acceptance.GetJSON(url, &row)
			if err != nil && !strings.Contains(err.Error(), "404 Not Found") {
				err = acceptance.GetJSON(url, &row)
			}
			if err != nil {
				t.Errorf("a client that retries once gets %v", err)
			} else if row.Value.Payments < seen[account] {
				t.Errorf("%s went back from %d to %d payments", account, seen[account], row.Value.Payments)
			}
			seen[account] = row.Value.Payments
		}
	})
	for range 2 {
		c.pay(200)
		c.Stop(rolling)
		c.pay(200)
		rolling = c.Start()
		enough := asked.Load() + accounts
		clustertest.Eventually(t, "every key was asked for again", func() bool { return asked.Load() > enough })
	}
	c.expectExact(steady, rolling)
}

func TestRunsThatCatchUpAndExit(t *testing.T) {
	c := newCluster(t)
	disk := t.TempDir()
	for _, run := range []struct{ stateDir, from string }{{"", "empty"}, {disk, "snapshot"}, {disk, "disk"}} {
		c.pay(300)
		c.Config.StateDir = run.stateDir
		m := c.Start()
		c.expectExact(m)
		for p, status := range c.status(m) {
			if status.Restore.From != run.from || status.Restore.Replayed != 0 {
				t.Errorf("partition %d has %+v, want it from %s with nothing to replay", p, status.Restore, run.from)
			}
		}
		c.Stop(m)
	}
}

func TestValidate(t *testing.T) {
	for want, change := range map[string]func(*aggregator.Config){
		"brokers must be given": func(c *aggregator.Config) { c.Brokers = nil },
		"no scheme":             func(c *aggregator.Config) { c.Brokers = []string{"PLAINTEXT://kafka:9092"} },
		"like http://":          func(c *aggregator.Config) { c.Advertise = "node1:8080" },
		"can't reach":           func(c *aggregator.Config) { c.Advertise = "http://0.0.0.0:8080" },
		"password":              func(c *aggregator.Config) { c.Advertise = "http://me:secret@node1" },
		"at least 32MiB":        func(c *aggregator.Config) { c.Memory = 512 },
		"0 or more":             func(c *aggregator.Config) { c.Standbys = -1 },
	} {
		config := aggregator.Config{Brokers: []string{"kafka:9092"}, Advertise: "https://node1/edge/"}
		if err := config.Validate(); err != nil {
			t.Fatal(err)
		}
		change(&config)
		if err := config.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a mention of %q", err, want)
		}
	}
}
