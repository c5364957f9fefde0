package realkafka

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

// patience bounds a start or a stop. It is long because test machines are busy.
const patience = 4 * time.Minute

// Node is one broker. Its addresses and its data outlast its process.
type Node struct {
	t         testing.TB
	id        int
	classpath string
	dir       string
	addrs     map[string]string // by listener

	cmd    *exec.Cmd
	exited chan struct{}
}

// Start starts a node that is down, and returns once it answers.
func (n *Node) Start() {
	n.t.Helper()
	if !n.running() {
		n.launchBroker()
	}
	n.awaitReady()
}

// Stop shuts the node down cleanly, which moves its leaderships first.
func (n *Node) Stop() {
	n.t.Helper()
	_ = n.cmd.Process.Signal(syscall.SIGTERM) // it may have exited
	select {
	case <-n.exited:
	case <-time.After(patience):
		n.fail("did not stop")
	}
}

// Kill ends the node at once.
func (n *Node) Kill() {
	if n.running() {
		_ = n.cmd.Process.Kill() // it may have exited
		<-n.exited
	}
}

// Log returns what the node has printed since it was last started.
func (n *Node) Log() []byte {
	log, _ := os.ReadFile(n.logPath()) // there is none before the first start
	return log
}

func (n *Node) configPath() string { return filepath.Join(n.dir, "server.properties") }
func (n *Node) logPath() string    { return filepath.Join(n.dir, "log") }

func (n *Node) running() bool {
	select {
	case <-n.exited:
		return false
	default:
		return n.exited != nil
	}
}

func (n *Node) launchBroker() { n.launch("kafka.Kafka", n.configPath()) }

func (n *Node) launch(args ...string) {
	n.t.Helper()
	log, err := os.Create(n.logPath())
	if err != nil {
		n.t.Fatal(err)
	}
	defer log.Close()
	java := []string{"-cp", n.classpath, "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"}
	cmd, exited := exec.Command("java", append(java, args...)...), make(chan struct{})
	cmd.Stdout, cmd.Stderr = log, log
	DieWithTest(cmd)
	if err := cmd.Start(); err != nil {
		n.t.Fatalf("realkafka: %v", err)
	}
	n.cmd, n.exited = cmd, exited
	go func() {
		defer close(exited)
		_ = cmd.Wait() // ProcessState has the outcome
	}()
}

func (n *Node) awaitReady() {
	n.t.Helper()
	deadline := time.After(patience)
	for !bytes.Contains(n.Log(), []byte("Kafka Server started")) {
		select {
		case <-n.exited:
			n.fail("stopped while starting")
		case <-deadline:
			n.fail("did not start")
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func (n *Node) fail(what string) {
	n.t.Helper()
	log := n.Log()
	n.t.Fatalf("realkafka: broker %d %s; its log ends:\n%s", n.id, what, log[max(len(log)-6000, 0):])
}
