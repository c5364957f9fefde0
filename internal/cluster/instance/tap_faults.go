//go:build faults

package instance

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/internal/cluster/partition"
)

// tapped puts the instance in the hands of the fault suite, which listens on the
// Unix socket EDGE_TEST_TAP. A connection begins with one line. After "kafka
// HOST:PORT" it leads to that broker. After "step NAME" the partition waits until
// the suite closes it.
func tapped(c Config) Config {
	call := func(ctx context.Context, kind, argument string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, "unix", os.Getenv("EDGE_TEST_TAP"))
		if err != nil {
			return nil, err
		}
		if _, err := fmt.Fprintln(conn, kind, argument); err != nil {
			conn.Close()
			return nil, err
		}
		return conn, nil
	}
	c.Kafka = append(slices.Clip(c.Kafka), kgo.Dialer(func(ctx context.Context, _, broker string) (net.Conn, error) {
		return call(ctx, "kafka", broker)
	}))
	c.atStep = func(step partition.Step) error {
		conn, err := call(context.Background(), "step", string(step))
		if err != nil {
			return err
		}
		defer conn.Close()
		_, err = io.Copy(io.Discard, conn)
		return err
	}
	return c
}
