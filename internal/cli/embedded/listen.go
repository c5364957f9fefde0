// Package embedded runs a Kafka broker and an S3 server inside the process,
// for `edge dev` and for tests. Both keep everything in memory.
package embedded

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"syscall"
)

// ErrPortInUse is wrapped by the error of a server whose address is taken.
var ErrPortInUse = errors.New("the port is in use")

// listen opens address, or a free loopback port if it is empty.
func listen(server, address string) (net.Listener, error) {
	address = cmp.Or(address, "127.0.0.1:0")
	l, err := net.Listen("tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("the embedded %s cannot listen on %s: %w; stop the program that has it, or choose another port", server, address, ErrPortInUse)
	}
	if err != nil {
		return nil, fmt.Errorf("the embedded %s cannot listen on %s: %w", server, address, err)
	}
	return dialable{l}, nil
}

// dialable reports a wildcard address as loopback, which clients can reach.
type dialable struct{ net.Listener }

func (l dialable) Addr() net.Addr {
	if a, ok := l.Listener.Addr().(*net.TCPAddr); ok && a.IP.IsUnspecified() {
		return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: a.Port}
	}
	return l.Listener.Addr()
}
