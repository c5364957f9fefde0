package op

import (
	"fmt"

	"github.com/edge/edge/internal/lang/eventtime"
)

// Counts says what became of a node's records. They are committed with its rows,
// so they are as exact.
type Counts struct {
	// Read came in, and Passed went on to the node's table or readers.
	Read   int64 `json:"read"`
	Passed int64 `json:"passed"`

	// Skipped, as the pipeline says.
	Filtered  int64 `json:"filtered"`   // by `where`, or as a repeat by `dedupe`
	NullKey   int64 `json:"null_key"`   // a part of the key was null
	NullValue int64 `json:"null_value"` // in a stream
	Unmatched int64 `json:"unmatched"`  // by a join
	OverLimit int64 `json:"over_limit"` // a row's size, or the open attempts of `match`
	Expired   int64 `json:"expired"`    // rows that `retain` deleted

	// Rejected.
	Malformed int64 `json:"malformed"`
	Invalid   int64 `json:"invalid"`
	Late      int64 `json:"late"`
	Future    int64 `json:"future"`
}

func (c *Counts) Of(why Reason) *int64 {
	switch why {
	case Malformed:
		return &c.Malformed
	case Late:
		return &c.Late
	case Future:
		return &c.Future
	}
	return &c.Invalid
}

// Add sums the counts of two partitions.
func (c *Counts) Add(d Counts) {
	*c = Counts{
		c.Read + d.Read, c.Passed + d.Passed, c.Filtered + d.Filtered, c.NullKey + d.NullKey, c.NullValue + d.NullValue,
		c.Unmatched + d.Unmatched, c.OverLimit + d.OverLimit, c.Expired + d.Expired,
		c.Malformed + d.Malformed, c.Invalid + d.Invalid, c.Late + d.Late, c.Future + d.Future,
	}
}

// Skipped is how many records the pipeline's own rules left out.
func (c Counts) Skipped() int64 { return c.Filtered + c.NullKey + c.NullValue + c.Unmatched }

// Rejected is how many records went to the rejected topic.
func (c Counts) Rejected() int64 { return c.Malformed + c.Invalid + c.Late + c.Future }

// Reason says why a record is set aside.
type Reason string

const (
	Malformed Reason = "malformed"
	Invalid   Reason = "invalid"
	Late      Reason = "late"
	Future    Reason = "future"
)

func (n *Node) RejectInvalid(r *Record, err error) { n.Reject(r, Invalid, err.Error()) }

func (n *Node) RejectLate(r *Record, watermark int64) {
	n.Reject(r, Late, fmt.Sprintf("its time %s came after the watermark had reached %s: raise grace (now %s) to take such records",
		eventtime.Format(r.Time), eventtime.Format(min(watermark, LastTimestamp)), eventtime.FormatDuration(n.Grace)))
}

func (n *Node) RejectFuture(r *Record) {
	n.Reject(r, Future, fmt.Sprintf("its time %s is more than max_ahead beyond its Kafka timestamp or the present: "+
		"fix the sender's clock, or raise max_ahead", eventtime.Format(r.Time)))
}

// Fits reports whether a row or message of the given size is within the limit,
// and otherwise rejects the record that caused it.
func (n *Node) Fits(r *Record, size int) bool {
	if size <= MaxRowSize {
		return true
	}
	n.Counts.OverLimit++
	n.Reject(r, Invalid, fmt.Sprintf("it makes a row or record of %d bytes, and the limit is %d: select fewer fields, or collect fewer values",
		size, MaxRowSize))
	return false
}

// CheckKey returns why key can't be that of a table's row, and counts that.
func (n *Node) CheckKey(key string) error {
	if len(key) <= MaxKeySize {
		return nil
	}
	n.Counts.OverLimit++
	return fmt.Errorf("it makes a key of %d bytes, and the limit is %d: key the table by a shorter field", len(key), MaxKeySize)
}

// A StopError is a fault that reopening the partition won't mend.
type StopError struct{ Err error }

func (e *StopError) Error() string { return e.Err.Error() }

func (e *StopError) Unwrap() error { return e.Err }

// StopForFixing is for a failure of the user's code that no one record can be rejected for.
func StopForFixing(err error) error {
	if err == nil {
		return nil
	}
	return &StopError{fmt.Errorf("%w. Nothing is lost: fix the program, and the partition resumes from its last commit", err)}
}
