//go:build linux

package faults

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/edge/edge/internal/cluster/partition"
	"github.com/edge/edge/internal/test/realkafka"
)

// member is a machine: an address, a disk, and one `edge run` after another.
type member struct {
	c        *cluster
	name     string
	binary   string
	pipeline string
	url      string
	dir      string
	tap      tap
	socket   string
	gateway  *gateway
	log      logBuffer

	mu      sync.Mutex
	process *process
}

type process struct {
	*exec.Cmd
	exited chan struct{}
	ending bool // the test has asked for it
}

func (c *cluster) newMember(name string) *member {
	// A socket's path must be short, which a test's own directory is not.
	sockets, err := os.MkdirTemp("", "tap")
	c.check(err)
	m := &member{
		c: c, name: name, binary: c.binary, pipeline: c.file, url: "http://" + realkafka.FreeAddr(c.t), dir: c.t.TempDir(),
		tap: tap{brokers: c.Brokers}, socket: filepath.Join(sockets, "s"), gateway: newGateway(c.t, c.S3Endpoint),
	}
	listener, err := net.Listen("unix", m.socket)
	c.check(err)
	go m.tap.serve(listener)
	c.t.Cleanup(func() {
		m.kill()
		m.tap.cut.Store(false)
		c.check(errors.Join(listener.Close(), os.RemoveAll(sockets)))
		if log := m.log.since(0); c.t.Failed() {
			c.t.Logf("the log of %s ends:\n%s", m.name, log[max(len(log)-8000, 0):])
		}
	})
	return m
}

// start returns once the process has reached Kafka and answers, or has been killed at a step.
func (m *member) start() error {
	c := m.c
	c.brokerUp.RLock() // edge refuses to start without Kafka
	defer c.brokerUp.RUnlock()
	p := &process{exited: make(chan struct{}), Cmd: exec.Command(m.binary, "run", m.pipeline,
		"--brokers", strings.Join(c.Brokers, ","), "--listen", strings.TrimPrefix(m.url, "http://"), "--state-dir", m.dir,
		"--snapshots", c.snapshots(), "--s3-endpoint", m.gateway.url, "--snapshot-interval", "2s",
		"--standbys", fmt.Sprint(c.standbys), "--memory", "128MiB")}
	p.Env = append(os.Environ(), "NAME="+c.plan.Name, "EDGE_TEST_TAP="+m.socket)
	p.Stdout, p.Stderr = &m.log, &m.log
	realkafka.DieWithTest(p.Cmd)
	m.mu.Lock()
	err := p.Start()
	if err == nil {
		m.process = p
	}
	m.mu.Unlock()
	if err != nil {
		return err
	}
	go func() {
		defer close(p.exited)
		err := p.Wait()
		m.mu.Lock()
		defer m.mu.Unlock()
		if !p.ending {
			c.fail(fmt.Errorf("%s ended by itself: %w", m.name, err))
		}
	}()
	return c.await(m.name+" answers", func() bool { return !m.up() || c.get(m.url+"/metrics", nil) == nil })
}

func (m *member) current() *process {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.process
}

func (m *member) up() bool {
	p := m.current()
	return p != nil && !isClosed(p.exited)
}

// end sends a signal, waits for the process to end, and returns its exit code.
func (m *member) end(signal syscall.Signal) int {
	m.mu.Lock()
	p := m.process
	if p != nil {
		p.ending = true
	}
	m.mu.Unlock()
	if p == nil {
		return 0
	}
	_ = p.Process.Signal(signal) // it may have ended
	<-p.exited
	return p.ProcessState.ExitCode()
}

func (m *member) kill()     { m.end(syscall.SIGKILL) }
func (m *member) stop() int { return m.end(syscall.SIGTERM) }

func (m *member) signal(s syscall.Signal) { _ = m.current().Process.Signal(s) } // an end is reported by itself

func (m *member) wipe() error { return os.RemoveAll(m.dir) }

// at has act called at the member's next such step, and returns whether that is over.
func (m *member) at(step partition.Step, act func()) (sprung func() bool) {
	done := make(chan struct{})
	m.tap.trap.Store(&trap{step, func() {
		defer close(done)
		act()
	}})
	return func() bool { return isClosed(done) }
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// logs returns whether the member has logged text since this call.
func (m *member) logs(text string) func() bool {
	from := len(m.log.since(0))
	return func() bool { return bytes.Contains(m.log.since(from), []byte(text)) }
}

type logBuffer struct {
	mu   sync.Mutex
	text []byte
}

func (l *logBuffer) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.text = append(l.text, p...)
	return len(p), nil
}

func (l *logBuffer) since(offset int) []byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text[offset:]
}
