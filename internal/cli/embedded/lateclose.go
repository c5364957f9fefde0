package embedded

import (
	"errors"
	"net"
	"sync/atomic"
	"time"
)

// longestWait bounds the wait for a response, as a request with acks=0 gets
// none. It is the rebalance timeout of Java's consumer.
const longestWait = 5 * time.Minute

// lateClose lets the broker notice that a client has gone only once it has
// answered that client's request, as Kafka does.
//
// kfake starts a group member's session timer when it answers a JoinGroup, but
// may not on a connection that it knows to be closed. A member that died during
// a rebalance would then hold up the following ones.
type lateClose struct{ net.Listener }

func (l lateClose) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &lateCloseConn{Conn: conn, wake: make(chan struct{}, 1)}, nil
}

type lateCloseConn struct {
	net.Conn
	owed atomic.Bool // a request has come since the last response
	wake chan struct{}
}

func (c *lateCloseConn) Read(b []byte) (int, error) {
	n, err := c.Conn.Read(b)
	if n > 0 {
		c.owed.Store(true)
	}
	for err != nil && !errors.Is(err, net.ErrClosed) && c.owed.Load() {
		select {
		case <-c.wake:
		case <-time.After(longestWait):
			return n, err
		}
	}
	return n, err
}

func (c *lateCloseConn) Write(b []byte) (int, error) {
	c.settle()
	return c.Conn.Write(b)
}

func (c *lateCloseConn) Close() error {
	c.settle()
	return c.Conn.Close()
}

func (c *lateCloseConn) settle() {
	c.owed.Store(false)
	select {
	case c.wake <- struct{}{}:
	default:
	}
}
