package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// process is a server that the driver has started on a loopback port.
type process struct {
	cmd     *exec.Cmd
	address string
	began   time.Time
	exited  chan struct{}
}

func freeAddress() (string, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return l.Addr().String(), l.Close()
}

// launch starts a server. What it logs goes to the driver's standard error.
func launch(address string, env []string, argv ...string) (*process, error) {
	p := &process{cmd: exec.Command(argv[0], argv[1:]...), address: address, began: time.Now(), exited: make(chan struct{})}
	p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = append(os.Environ(), env...), os.Stderr, os.Stderr
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = p.cmd.Wait() // ProcessState tells how it ended.
		close(p.exited)
	}()
	return p, nil
}

func (p *process) pid() int { return p.cmd.Process.Pid }

// end signals the process and waits for it. A nil one has ended already.
func (p *process) end(signal syscall.Signal) {
	if p == nil {
		return
	}
	_ = p.cmd.Process.Signal(signal) // It fails only if the process is gone.
	select {
	case <-p.exited:
	case <-time.After(90 * time.Second):
		p.end(syscall.SIGKILL)
	}
}

// until repeats try until it succeeds, the process exits or ctx ends.
func (p *process) until(ctx context.Context, pause time.Duration, try func() error) error {
	for {
		err := try()
		if err == nil || errors.Is(err, errWrong) {
			return err
		}
		select {
		case <-p.exited:
			return fmt.Errorf("%s ended with %s: %w", p.cmd.Path, p.cmd.ProcessState, err)
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		case <-time.After(pause):
		}
	}
}

var loopback = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64, DisableCompression: true}}

// open returns the body of an answer with status 200.
func (p *process) open(ctx context.Context, method, path, accept string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+p.address+path, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", accept)
	response, err := loopback.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		defer response.Body.Close()
		detail, _ := io.ReadAll(io.LimitReader(response.Body, 1000))
		return nil, fmt.Errorf("%s %s: %s %s", method, path, response.Status, detail)
	}
	return response.Body, nil
}

func (p *process) get(ctx context.Context, path string) ([]byte, error) {
	body, err := p.open(ctx, http.MethodGet, path, "application/json")
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return io.ReadAll(body)
}

func (p *process) post(ctx context.Context, path string) error {
	body, err := p.open(ctx, http.MethodPost, path, "application/json")
	if err != nil {
		return err
	}
	return body.Close()
}

// await waits until a path answers with 200.
func (p *process) await(ctx context.Context, path string) error {
	return p.until(ctx, 10*time.Millisecond, func() error {
		_, err := p.get(ctx, path)
		return err
	})
}

// meter reads /proc, and keeps the first error.
type meter struct{ err error }

func (m *meter) keep(err error) {
	if m.err == nil {
		m.err = err
	}
}

func (m *meter) read(pid int, file string) []byte {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	m.keep(err)
	return text
}

func (m *meter) field(text []byte, i int) float64 {
	fields := strings.Fields(string(text))
	if i >= len(fields) {
		m.keep(errors.New("a file of /proc lacks a field"))
		return 0
	}
	n, err := strconv.ParseFloat(fields[i], 64)
	m.keep(err)
	return n
}

// cpu is the user and system time of all threads, in seconds.
func (m *meter) cpu(pid int) float64 { return m.seconds(m.read(pid, "stat")) }

// threadsCPU is that of the threads whose names hold a text.
func (m *meter) threadsCPU(pid int, name string) (seconds float64) {
	files, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", pid))
	m.keep(err)
	for _, file := range files {
		if stat, _ := os.ReadFile(file); bytes.Contains(stat, []byte(name)) { // Other threads come and go.
			seconds += m.seconds(stat)
		}
	}
	return seconds
}

func (m *meter) seconds(stat []byte) float64 {
	const ticksPerSecond, utime, stime = 100, 11, 12
	stat = stat[bytes.LastIndexByte(stat, ')')+1:]
	return (m.field(stat, utime) + m.field(stat, stime)) / ticksPerSecond
}

// memory is VmRSS (resident now) or VmHWM (its peak), in MiB.
func (m *meter) memory(pid int, name string) float64 {
	_, rest, _ := bytes.Cut(m.read(pid, "status"), []byte(name+":"))
	return m.field(rest, 0) / 1024
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}

// forgetPeak makes a process's VmHWM start again from its present size.
func forgetPeak(pid int) error {
	return os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", pid), []byte("5"), 0)
}
