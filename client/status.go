package client

import (
	"context"
	"encoding/json"
	"time"
)

// Status is the state of the whole cluster.
type Status struct {
	Name string
	// Complete says that every partition is running and has reported. If not,
	// Lag and the nodes' counts may be too low.
	Complete bool
	// Lag is about how many source records the stores don't reflect yet.
	Lag        int64
	Instances  []Instance
	Partitions []Partition
	Nodes      []Node
	// Backfills lists the nodes that are being backfilled or rebuilt.
	Backfills []Backfill
	// IdleTopics hold back every watermark that they feed.
	IdleTopics []string `json:"idle_topics"`
	// JSON is the whole answer of GET /status, which has more detail.
	JSON json.RawMessage `json:"-"`
}

// Instance is one process of the cluster.
type Instance struct {
	URL       string
	Reachable bool
	Error     string
}

// Partition is a share of the state, as its owner has it.
type Partition struct {
	Partition int
	Owner     string
	// State is running, restoring, or stopped with an Error.
	State, Error string
	// Lag is nil if the owner hasn't reported.
	Lag *int64
	// Bytes is the size of its file.
	Bytes int64
	// Restore says what the owner started from and, while it restores, how far it is.
	Restore struct {
		From        string
		Done, Total int64
	}
	// Snapshot is the newest one, and the last failure to make one.
	Snapshot struct {
		Time  time.Time
		Error string
	}
	Standbys []struct{ URL, State string }
}

// Node is the progress of a stream or a table.
type Node struct {
	Name string
	// Watermark is zero while there is none. HeldBy is the source partition that is furthest behind.
	Watermark time.Time
	HeldBy    struct {
		Topic     string
		Partition int
	} `json:"held_by"`
	// Read records either Passed, were Skipped as the pipeline says, or were Rejected as faulty or late.
	Read, Passed, Skipped, Rejected int64
	// CompleteSince is the time before which its backfill or rebuild read no history. It is zero if none is missing.
	CompleteSince time.Time `json:"complete_since"`
}

// Backfill is how far a node has been computed from its sources.
type Backfill struct {
	Node string
	// Read and Total count records.
	Read, Total int64
	// SecondsLeft is nil until there is a speed to go by.
	SecondsLeft *int64 `json:"seconds_left"`
	// Rebuild says that the node serves its old rows meanwhile.
	Rebuild bool
	// Problem, if any, is why it can't go on.
	Problem string
}

// Status asks about the cluster. It answers even if some instances don't.
func (c *Client) Status(ctx context.Context) (s Status, err error) {
	if err = c.ask(ctx, request{path: "/status", params: c.params(ctx)}, &s.JSON); err == nil {
		err = decode(s.JSON, &s)
	}
	return s, err
}
