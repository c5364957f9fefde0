// Package realkafka gives a test Apache Kafka brokers of its own, which it may
// configure, stop and kill. It runs the jars that testenv/with-real-services
// names in EDGE_TEST_KAFKA_CLASSPATH, on free loopback ports.
package realkafka

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Options describe a cluster. The zero value is one broker, set up as the
// shared one of testenv/with-real-services is.
type Options struct {
	// Nodes is 1 by default. Each is a broker and a controller, so three outlive one's loss.
	Nodes int
	// Settings are lines of server.properties, which override the defaults.
	Settings []string
	// Listeners adds to the one named PLAINTEXT: a name, and its security
	// protocol, such as "SECURE": "SASL_SSL".
	Listeners map[string]string
	// Format holds more arguments for kafka-storage format, such as --add-scram.
	Format []string
}

// Cluster is a set of brokers that lasts as long as its test. Its methods and
// its nodes' fail the test on an error, so call them from the test's goroutine.
type Cluster struct {
	// Nodes are indexed by broker id.
	Nodes []*Node
}

// The listeners that every node has.
const (
	plaintext  = "PLAINTEXT"
	controller = "CONTROLLER"
)

// Start returns once every broker answers. It skips the test if Kafka is not installed.
func Start(t testing.TB, o Options) *Cluster {
	t.Helper()
	classpath := os.Getenv("EDGE_TEST_KAFKA_CLASSPATH")
	if classpath == "" {
		t.Skip("needs Apache Kafka: run it under testenv/with-real-services")
	}
	protocols := map[string]string{plaintext: "PLAINTEXT", controller: "PLAINTEXT"}
	maps.Copy(protocols, o.Listeners)

	c := &Cluster{}
	for id := range max(o.Nodes, 1) {
		n := &Node{t: t, id: id, classpath: classpath, dir: t.TempDir(), addrs: map[string]string{}}
		for name := range protocols {
			n.addrs[name] = FreeAddr(t)
		}
		c.Nodes = append(c.Nodes, n)
		t.Cleanup(n.Kill)
	}
	for _, n := range c.Nodes {
		lines := append(c.properties(n, protocols), o.Settings...)
		if err := os.WriteFile(n.configPath(), []byte(strings.Join(lines, "\n")+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		n.launch(append([]string{"kafka.tools.StorageTool", "format", "-t", "ZWRnZS10ZXN0LWthZmthIQ", "-c", n.configPath()}, o.Format...)...)
	}
	for _, n := range c.Nodes {
		<-n.exited
		if !n.cmd.ProcessState.Success() {
			n.fail("could not be formatted")
		}
	}
	c.Restart()
	return c
}

// Restart starts every node that is down, all at once, since none is ready
// before most are. It returns when all answer.
func (c *Cluster) Restart() {
	for _, n := range c.Nodes {
		if !n.running() {
			n.launchBroker()
		}
	}
	for _, n := range c.Nodes {
		n.awaitReady()
	}
}

// Brokers returns each node's PLAINTEXT address.
func (c *Cluster) Brokers() []string { return c.Addrs(plaintext) }

// Addrs returns each node's HOST:PORT for a listener.
func (c *Cluster) Addrs(listener string) []string {
	var addrs []string
	for _, n := range c.Nodes {
		addrs = append(addrs, n.addrs[listener])
	}
	return addrs
}

func (c *Cluster) properties(n *Node, protocols map[string]string) []string {
	var voters, listeners, advertised, security []string
	for id, addr := range c.Addrs(controller) {
		voters = append(voters, fmt.Sprintf("%d@%s", id, addr))
	}
	for _, name := range slices.Sorted(maps.Keys(protocols)) {
		listeners, security = append(listeners, name+"://"+n.addrs[name]), append(security, name+":"+protocols[name])
		if name != controller {
			advertised = append(advertised, name+"://"+n.addrs[name])
		}
	}
	replicas := min(len(c.Nodes), 3)
	return []string{
		"process.roles=broker,controller",
		fmt.Sprint("node.id=", n.id),
		"controller.quorum.voters=" + strings.Join(voters, ","),
		"controller.listener.names=" + controller,
		"inter.broker.listener.name=" + plaintext,
		"listeners=" + strings.Join(listeners, ","),
		"advertised.listeners=" + strings.Join(advertised, ","),
		"listener.security.protocol.map=" + strings.Join(security, ","),
		"log.dirs=" + filepath.ToSlash(filepath.Join(n.dir, "data")),
		"num.partitions=6",
		fmt.Sprint("default.replication.factor=", replicas),
		"offsets.topic.num.partitions=1",
		fmt.Sprint("offsets.topic.replication.factor=", replicas),
		"transaction.state.log.num.partitions=1",
		fmt.Sprint("transaction.state.log.replication.factor=", replicas),
		fmt.Sprint("transaction.state.log.min.isr=", replicas/2+1),
		"group.initial.rebalance.delay.ms=0",
		"log.cleaner.dedupe.buffer.size=16777216",
		"log.index.size.max.bytes=1048576",
	}
}
