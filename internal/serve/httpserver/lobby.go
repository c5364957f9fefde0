package httpserver

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	"github.com/edge/edge/internal/serve/budget"
)

const (
	// seatBytes is about what a connection takes in buffers and stack.
	seatBytes = 24 << 10
	// usualHead is how much of a request's URL and headers its seat pays for.
	usualHead = 8 << 10
	// headGrowth is how much larger a head may be once it is parsed.
	headGrowth = 8
	// headPatience is how long a larger one waits for memory.
	headPatience = 5 * time.Second
)

// lobby is a listener that bounds what no handler can: the connections that have
// no request under way, and the heads of requests. While it is crowded, new
// connections wait in the kernel, silent ones are cut off, and none is kept alive.
type lobby struct {
	net.Listener
	seats, heads *budget.Pool
	open         context.Context
	close        context.CancelFunc
}

func newLobby(l net.Listener, memory int) *lobby {
	open, cancel := context.WithCancel(context.Background())
	return &lobby{l, budget.New(memory/8, time.Minute), budget.New(memory/16, headPatience), open, cancel}
}

func (l *lobby) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		g := &guest{Conn: conn, lobby: l}
		cutOff := func() { go conn.Close() }
		g.seat, g.head = l.seats.Share(cutOff), l.heads.Share(cutOff)
		if g.seat.Take(l.open, seatBytes) == nil {
			g.await()
			return g, nil
		}
		g.Close()
	}
}

func (l *lobby) Close() error {
	l.close()
	return l.Listener.Close()
}

// guest is a connection that came through the lobby.
type guest struct {
	net.Conn
	lobby      *lobby
	seat, head *budget.Share
	waiting    atomic.Bool // for the head of a request
	read, paid int         // of that head
}

func guestOf(c net.Conn) *guest {
	if secure, ok := c.(*tls.Conn); ok {
		c = secure.NetConn()
	}
	return c.(*guest)
}

func (g *guest) await() {
	g.read, g.paid = 0, 0
	g.waiting.Store(true)
	g.seat.AwaitClient(time.Now())
}

// leave gives up the seat, as the request is now the handler's to count. Its head stays paid for.
func (g *guest) leave(w http.ResponseWriter) {
	if g.lobby.seats.Short() {
		w.Header().Set("Connection", "close")
	}
	g.waiting.Store(false)
	g.seat.Adjust(-seatBytes)
	g.head.AwaitClient(time.Time{})
}

// comeBack follows the end of a request.
func (g *guest) comeBack() {
	if !g.waiting.Load() {
		g.seat.Adjust(seatBytes)
	}
	g.head.Adjust(-g.paid)
	g.await()
}

func (g *guest) Read(b []byte) (int, error) {
	n, err := g.Conn.Read(b)
	if !g.waiting.Load() {
		return n, err
	}
	g.read += n
	if due := headGrowth*(g.read-usualHead) - g.paid; due > 0 {
		if g.paid == 0 {
			g.head.AwaitClient(time.Now())
		}
		if g.head.Take(g.lobby.open, due) != nil {
			return 0, os.ErrDeadlineExceeded // Any other error is answered as the client's mistake.
		}
		g.paid += due
	}
	return n, err
}

// CloseWrite lets the server deliver a refusal to a client that is still sending.
func (g *guest) CloseWrite() error {
	if tcp, ok := g.Conn.(*net.TCPConn); ok {
		return tcp.CloseWrite()
	}
	return nil
}

func (g *guest) Close() error {
	g.seat.Close()
	g.head.Close()
	return g.Conn.Close()
}
