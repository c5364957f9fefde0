package oracle

import (
	"cmp"
	"maps"
	"slices"

	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/plan"
)

// read decodes a node's topics, and returns the least of their partitions' clocks.
func (r *run) read(n *plan.Node) (records []record, least int64) {
	least = forever
	for _, topic := range slices.Sorted(maps.Keys(r.topics)) {
		if !n.Source.Reads(topic) {
			continue
		}
		for partition, all := range r.topics[topic] {
			read, clock := r.readPartition(n, record{source: n, topic: topic, partition: int32(partition)}, all)
			records = append(records, read...)
			if !r.Ended {
				least = min(least, clock)
			}
		}
	}
	return records, least
}

func (r *run) readPartition(n *plan.Node, origin record, all []Record) (records []record, clock int64) {
	clock = never
	var ahead []int64 // the times, in a row, that `max_jump` has kept off the clock
	for _, in := range all {
		origin.offset, origin.stamp = in.Offset, max(origin.stamp, in.Timestamp+1)
		present := r.Now
		if n.Source.Now {
			in.Timestamp = in.Read
		}
		if in.Timestamp >= 0 {
			present = min(present, in.Timestamp)
		}
		for _, x := range r.decode(n, in, origin) {
			if timed := n.Source.Time == nil || !x.value.IsNull(); timed {
				x.future = n.Source.MaxAhead >= 0 && x.time > present+n.Source.MaxAhead
				if !x.future {
					clock, ahead = advance(clock, append(ahead, min(x.time, present)), n.Source.MaxJump)
				}
			}
			x.clock = clock
			records = append(records, x)
		}
	}
	return records, clock
}

// advance moves a clock by the last of some times, and returns those that still wait.
func advance(clock int64, times []int64, maxJump int64) (int64, []int64) {
	far := func(t int64) bool { return maxJump > 0 && (clock == never || t > clock+maxJump) }
	last := times[len(times)-1]
	switch {
	case !far(last):
		return max(clock, last), nil
	case len(times) == 1:
		return clock, times
	}
	clock = slices.Min(times)
	if far(last) {
		return clock, []int64{last}
	} else if !far(times[0]) {
		clock = slices.Max(times)
	}
	return clock, nil
}

// decode returns the records in a Kafka record, each with its key, value and time.
func (r *run) decode(n *plan.Node, in Record, x record) (records []record) {
	if in.Key != nil {
		x.key = value.Text(string(in.Key))
	}
	x.time = in.Timestamp
	if in.Timestamp < 0 {
		x.time = r.Now
	}
	var err error
	if in.Value != nil {
		if x.value, err = value.Parse(string(in.Value)); err != nil {
			r.reject(n, x, "malformed")
			return nil
		}
	}
	if x.value.IsNull() {
		return []record{x}
	}
	for _, x := range r.elements(n, x) {
		if n.Source.Time != nil {
			var t value.Value
			if t, err = r.eval(n.Source.Time, x); err == nil {
				x.time, err = n.Source.TimeParser.Parse(t)
			}
		}
		if err != nil {
			r.reject(n, x, "invalid")
		} else {
			records = append(records, x)
		}
	}
	return records
}

// elements applies `records`.
func (r *run) elements(n *plan.Node, x record) (all []record) {
	if n.Source.Records == nil {
		return []record{x}
	}
	list, err := r.eval(n.Source.Records, x)
	if list.Kind() == value.KindObject {
		list = value.List([]value.Value{list})
	}
	if err != nil || list.Kind() != value.KindList && !list.IsNull() {
		r.reject(n, x, "invalid")
	}
	for element := range list.Items() {
		if !element.IsNull() {
			x.value, x.seq = element, []int{len(all)}
			all = append(all, x)
		}
	}
	return all
}

// byWrite is the order of a key's writes: by offset in a partition, and by Kafka's timestamp between two.
func byWrite(x, y record) int {
	if x.stamp == 0 || y.stamp == 0 {
		return byOffset(x, y)
	}
	return cmp.Or(cmp.Compare(x.stamp, y.stamp), cmp.Compare(x.partition, y.partition), byOffset(x, y))
}
