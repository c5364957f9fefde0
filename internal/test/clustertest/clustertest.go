// Package clustertest helps tests that run several instances in one process.
package clustertest

import (
	"context"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Eventually waits until holds, and fails the test after a generous while.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Cable is one instance's link to Kafka. To the broker, an instance whose cable
// is cut looks like one that was killed. The zero value is whole.
type Cable struct {
	cut atomic.Bool
}

// Cut makes every request fail from now on.
func (c *Cable) Cut() { c.cut.Store(true) }

// Mend undoes Cut.
func (c *Cable) Mend() { c.cut.Store(false) }

// Opt puts a client's connections on the cable.
func (c *Cable) Opt() kgo.Opt {
	return kgo.Dialer(func(ctx context.Context, network, host string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, host)
		if err != nil {
			return nil, err
		}
		return wire{conn, c}, nil
	})
}

type wire struct {
	net.Conn
	cable *Cable
}

func (w wire) Write(b []byte) (int, error) {
	if w.cable.cut.Load() {
		return 0, net.ErrClosed
	}
	return w.Conn.Write(b)
}
