package op

import "github.com/edge/edge/routing"

// A Batch is the commit that a partition is building. All its nodes share it.
type Batch struct {
	Partition, Partitions int32
	Now                   int64 // the wall clock
	View                  View
	// Memory is about how many bytes it may hold. An operator adds to Held what
	// it gathers besides rows, and the cost of work that gathers nothing.
	Memory, Held int
	// Busy says that work is left for the next batch, and Behind that no input may come before it.
	Busy, Behind bool
	Version      int // see Uses
	Passing      int // a version that only this batch's state needs
	LastSerial   int64
	Former       int32 // see Origin

	allowance int // the size at which the sweep under way stops
}

// Costs, in bytes of a batch.
const (
	RowCost      = 400 // of a row while its batch is built and committed
	SendOverhead = 200 // of a record to the Kafka client, beyond its bytes
	// A step of a fan-out may add nothing to the batch. It counts all the same, so
	// that a commit's time is bounded as its memory is.
	StepCost   = 8
	LookupCost = 64 // of a step that reads a row
)

// A version covers the engine's part of a checkpoint, and its hidden rows. State
// has the least one that can hold it, so an earlier edge opens it for as long as it can.
const (
	FirstVersion = 1
	// OverflowVersion adds the tables that only hot keys and large fan-outs fill.
	OverflowVersion = 2
	// EditVersion adds identities apart from names, and pending edits.
	EditVersion   = 3
	LatestVersion = EditVersion
)

// Uses notes that the state now needs a version.
func (b *Batch) Uses(version int) { b.Version = max(b.Version, version) }

// Serial returns a number greater than all that the partition's rows hold.
func (b *Batch) Serial() int64 {
	b.LastSerial++
	return b.LastSerial
}

// Origin returns a position for a record that stems from no single one. It is after
// all that its key has had, also in the partitions from before a resize.
func (b *Batch) Origin() Origin { return Origin{Partition: b.Former + b.Partition, Offset: b.Serial()} }

// Owner returns the partition where a key lives, and whether that is this one.
func (b *Batch) Owner(key string) (partition int32, here bool) {
	partition = routing.PartitionOf(key, b.Partitions)
	return partition, partition == b.Partition
}

// Size is about how many bytes the batch holds.
func (b *Batch) Size() int { return b.Held + b.View.dirty.Size() + b.View.dirty.Len()*SendOverhead }

// BeginSweep gives a large fan-out its share of the batch. Each has its own,
// or a full batch's writes would leave none for closing its windows.
func (b *Batch) BeginSweep() { b.allowance = b.Size() + b.Memory/2 }

// Spent reports whether the sweep under way has used its share. It must then
// stop, and continue in the next batch.
func (b *Batch) Spent() bool {
	if b.Size() <= b.allowance {
		return false
	}
	b.Busy = true
	return true
}

// Overdrawn reports whether the batch is so far past its memory that what a
// record has left to do belongs in a backlog.
func (b *Batch) Overdrawn() bool { return b.Size()/2 >= b.Memory }
