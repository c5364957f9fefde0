//go:build linux

package faults

import (
	"bufio"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/edge/edge/internal/cluster/partition"
)

// tap stands between a member and Kafka, and hears of its steps. The other end
// is internal/cluster/instance/tap_faults.go.
type tap struct {
	brokers []string
	// cut holds back all traffic, as a network that drops packets does.
	cut     atomic.Bool
	trap    atomic.Pointer[trap]
	mishaps atomic.Pointer[mishap]
}

// trap calls act at the next such step, which waits for it.
type trap struct {
	step partition.Step
	act  func()
}

// mishap befalls the next request of one kind.
type mishap struct {
	key kmsg.Key
	// garble changes a byte near its end. Otherwise it arrives, and its answer is lost.
	garble bool
}

func (t *tap) serve(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			in := bufio.NewReader(conn)
			line, _ := in.ReadString('\n') // half a line matches nothing
			switch kind, argument, _ := strings.Cut(strings.TrimSpace(line), " "); {
			case kind == "kafka" && slices.Contains(t.brokers, argument):
				t.relay(conn, in, argument)
			case kind == "step":
				if trap := t.trap.Load(); trap != nil && string(trap.step) == argument && t.trap.CompareAndSwap(trap, nil) {
					trap.act()
				}
			}
		}()
	}
}

func (t *tap) relay(member net.Conn, requests io.Reader, address string) {
	broker, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer broker.Close()
	var doomed atomic.Bool
	go func() {
		defer member.Close()
		t.copyFrames(member, bufio.NewReader(broker), func([]byte) bool { return !doomed.Load() })
	}()
	t.copyFrames(broker, requests, func(frame []byte) bool {
		key := kmsg.Key(binary.BigEndian.Uint16(frame[4:]))
		if m := t.mishaps.Load(); m != nil && m.key == key && t.mishaps.CompareAndSwap(m, nil) {
			if m.garble {
				frame[len(frame)-8] ^= 1 // in a produce request, under the last batch's checksum
			} else {
				doomed.Store(true)
			}
		}
		return true
	})
}

// copyFrames passes on Kafka's length-prefixed messages, until pass refuses one.
func (t *tap) copyFrames(to io.Writer, from io.Reader, pass func(frame []byte) bool) {
	for {
		frame := make([]byte, 4)
		if _, err := io.ReadFull(from, frame); err != nil {
			return
		}
		frame = append(frame, make([]byte, binary.BigEndian.Uint32(frame))...)
		if _, err := io.ReadFull(from, frame[4:]); err != nil {
			return
		}
		for t.cut.Load() {
			time.Sleep(10 * time.Millisecond)
		}
		if !pass(frame) {
			return
		}
		if _, err := to.Write(frame); err != nil {
			return
		}
	}
}
