package state

import "encoding/json"

// Batch is all that one commit changes. Nobody modifies it once it is frozen.
type Batch struct {
	Changes    []Change
	Sends      []Send
	Checkpoint Checkpoint
}

// Change holds the rows put and deleted in one table: each ID once, in any order.
type Change struct {
	Table string
	Rows  []Row
}

// Send is a record for an output topic, the rejected topic or the shuffle topic.
type Send struct {
	Topic string
	// Partition is the receiver, for a shuffle frame. Other records have
	// [ByKey], and go where Java's partitioner puts PartitionKey; those
	// without one stay together, in order.
	Partition    int32
	PartitionKey []byte
	Key, Value   []byte
	// Time is the event time in epoch milliseconds, or 0 for the time of sending.
	Time    int64
	Headers []Header
}

// Header is a Kafka header of a [Send].
type Header struct {
	Key   string
	Value []byte
}

// ByKey is the [Send.Partition] of a record that its key places.
const ByKey = -1

// Checkpoint says what a partition's rows add up to, and from where it resumes.
// Its JSON is part of the stored format.
type Checkpoint struct {
	// Number counts the partition's commits from 1.
	Number int64 `json:"number"`
	// Time is the wall clock at the commit, in epoch milliseconds.
	Time int64 `json:"time"`
	// Partitions is the number of state partitions, which says where each key lives.
	Partitions int32 `json:"partitions,omitempty"`
	// Records counts the rows that this commit wrote to the changelog.
	Records int `json:"records"`
	// Sum is the wrapping sum of [Row.Hash] over all live rows.
	Sum uint64 `json:"sum,string"`
	// Rows counts each table's live rows.
	Rows map[string]int64 `json:"rows,omitempty"`
	// Topics holds how far each source topic and the shuffle topic have been read.
	Topics map[string]Position `json:"topics,omitempty"`
	// FormerTopics holds the same for topics that are no longer read, in case they are again.
	FormerTopics map[string]Position `json:"former_topics,omitempty"`
	// Engine holds the operators' clocks, watermarks, counters and fingerprints.
	Engine json.RawMessage `json:"engine,omitempty"`
	// Cut is how far the partition has come in the latest cut.
	Cut json.RawMessage `json:"cut,omitempty"`
	// Switch is the number of the cut at which the plan was stored with the rows, or 0.
	Switch int64 `json:"switch,omitempty"`
	// Erasures changes when erased rows must also leave the bytes of every copy.
	Erasures int64 `json:"erasures,omitempty"`
	// Changelog is where this checkpoint stands in the changelog. It is known
	// only once the checkpoint is written there, so only files hold it.
	Changelog Mark `json:"changelog,omitzero"`
}

// Position is how far a topic has been read.
type Position struct {
	// TopicID tells a topic from a later one of the same name.
	TopicID string `json:"topic_id"`
	// Next is the offset to read next, by partition.
	Next map[int32]int64 `json:"next"`
	// First holds the offset at which reading began, where that isn't 0.
	First map[int32]int64 `json:"first,omitempty"`
	// Epochs holds the leader epoch of the record before Next, where it is known.
	// It tells that record from another that took its offset after Kafka lost it.
	Epochs map[int32]int32 `json:"epochs,omitempty"`
}

// Mark is a place in a partition of the changelog.
type Mark struct {
	TopicID string `json:"topic_id"`
	// Next is the offset after the checkpoint's record.
	Next int64 `json:"next"`
}
