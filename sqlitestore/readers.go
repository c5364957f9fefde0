package sqlitestore

import (
	"errors"
	"sync"

	"github.com/edge/edge/internal/codec/sqlite"
)

// readers is a pool of reading connections, opened as they are needed.
//
// Starting and ending a transaction takes system calls that cost more than a
// lookup, so a reader stays in its transaction until the writer, which alone
// changes the file, calls refresh.
type readers struct {
	connect func() (*sqlite.Conn, error)
	slots   chan struct{}

	mu   sync.Mutex
	idle []*sqlite.Conn // a stack, so that the warmest cache is used
}

func (s *Store) newReaders(b budget) *readers {
	connect := func() (*sqlite.Conn, error) { return s.connect(false, b.readerPages) }
	return &readers{connect: connect, slots: make(chan struct{}, b.readers)}
}

// with lends f a connection. The caller shares the store's view.
func (r *readers) with(f func(*sqlite.Conn) error) (err error) {
	r.slots <- struct{}{}
	defer func() { <-r.slots }()
	var c *sqlite.Conn
	r.mu.Lock()
	if n := len(r.idle); n > 0 {
		c, r.idle = r.idle[n-1], r.idle[:n-1]
	}
	r.mu.Unlock()
	if c == nil {
		if c, err = r.connect(); err != nil {
			return err
		}
	}
	if !c.InTransaction() {
		err = c.Query("BEGIN").Run()
	}
	if err == nil {
		err = f(c)
	}
	r.mu.Lock()
	r.idle = append(r.idle, c)
	r.mu.Unlock()
	return err
}

// refresh lets go of the WAL, and makes later reads see the file as it is
// then. The caller holds the store's view alone, so every reader is idle.
func (r *readers) refresh() {
	for _, c := range r.idle {
		if c.Rollback() != nil {
			_ = r.close() // that ends their transactions too, and new ones take their place
			return
		}
	}
}

// close is called as refresh is.
func (r *readers) close() (err error) {
	for _, c := range r.idle {
		err = errors.Join(err, c.Close())
	}
	r.idle = nil
	return err
}
