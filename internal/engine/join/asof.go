package join

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/lang/eventtime"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/lang/wire"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/state"
)

func asOfStep(n *plan.Node, j *plan.Join) op.Step {
	return op.Step{
		// Also for a global table, so that one watermark says which versions are needed.
		Shuffles: []op.Shuffle{{Role: "records", Why: "by " + plan.KeyText(j.By) + ", to join the versions of " + n.With.Name}},
		Tables: []op.Private{
			{Role: "early", Owner: earlyKey, Move: op.Apart}, {Role: "versions", Owner: op.ByPrefix}, {Role: "replaced", Owner: op.ByPrefix},
		},
		Keeps: "each record until " + n.With.Name + " has caught up with it, and each version of a row until no record can need it",
		Waits: true,
		New:   func(n *op.Node) op.Operator { return newAsOf(n, j) },
	}
}

// asOf joins each record to a table's row as it was at the record's time.
//
// A record waits until the table's watermark has passed it, so that it has every
// version that isn't late. It also goes once the table's topic, being idle, has
// been seen to hold nothing unread at a moment after the record came. That moves
// a mark, before which no record waits any more. So which ones wait depends on
// only a watermark and that mark, which a copy in the shadow can follow.
type asOf struct {
	joint
	route    *op.Route
	codec    *op.Codec
	grace    int64        // the table's
	stream   op.Watermark // by which records are late
	joined   op.Watermark // the table's
	table    int64        // before which no record waits, as of the last batch
	mark     op.Watermark
	live     *op.Node  // whose mark it follows, or nil
	early    *op.Queue // text key, int when it came by the wall clock, the record
	versions *op.Rows  // by key, and falling time and position: int from when it counts, byte untimed, the row's JSON or nothing
	replaced *op.Queue // for each version, a timer that drops the earlier ones
	// newest has the last version of some keys that this batch's records have met. Most need just that one.
	newest  map[string]state.Row
	id, buf []byte
}

// remembered bounds asOf.newest: in keys, and in the bytes of each.
const remembered = 2048

func earlyKey(row state.Row) string {
	in := wire.NewReader(row.State)
	return in.Text()
}

func newAsOf(n *op.Node, s *plan.Join) *asOf {
	needed := n.Needs.In
	j := &asOf{
		joint: newJoint(n, s), codec: n.NewCodec(needed), grace: n.Grace, stream: n.Watermark("step"), table: op.Never, mark: n.Watermark("idle"),
		joined: n.Watermark("joined"), early: n.Queue("early"), versions: n.Private("versions"), replaced: n.Queue("replaced"),
		newest: map[string]state.Row{},
	}
	if n.With.HasGrace {
		j.grace = n.With.Grace
	}
	if live := n.Live; live != nil && live.NeedsHistory() && live.With.Table && live.With.Name == n.With.Name {
		j.live = live
	}
	j.route = n.Route("records", needed, j.arrive)
	n.Joined.Histories = append(n.Joined.Histories, j)
	return j
}

func (j *asOf) Push(r *op.Record) error {
	switch key, ok, valid := j.joinKey(r); {
	case !valid || j.stream.Rejects(r):
		return nil
	case !ok:
		return j.release(r, value.Value{})
	default:
		return j.route.Push(key, r)
	}
}

func (j *asOf) arrive(key string, r *op.Record) error {
	switch {
	case j.stream.Rejects(r):
		return nil
	case r.Time < j.table:
		return j.meet(key, r)
	}
	j.buf = j.codec.Append(wire.AppendInt(wire.AppendText(j.buf[:0], key), j.n.Now), r)
	if j.n.Fits(r, len(j.buf)) {
		j.id = wire.AppendSortable(j.id[:0], j.n.Serial())
		j.early.Add(state.ID{Window: r.Time, Key: wire.View(j.id)}, j.buf)
	}
	return nil
}

// meet hands on r with the latest version that counts at its time.
func (j *asOf) meet(key string, r *op.Record) error {
	version, err := j.rememberLatest(key)
	if from := j.versionID(key, r.Time); err == nil && !version.Deleted() && version.Compare(from) < 0 {
		version, err = j.first(key, from)
	}
	for ; err == nil && !version.Deleted(); version, err = j.first(key, version.Next()) {
		if content := wire.NewReader(version.State); content.Int() <= r.Time {
			content.Byte()
			return j.release(r, value.Trusted(cmp.Or(content.Rest(), "null")))
		}
	}
	if err != nil {
		return err
	}
	return j.meetOlder(key, r)
}

func (j *asOf) rememberLatest(key string) (row state.Row, err error) {
	row, known := j.newest[key]
	if known {
		return row, nil
	}
	if row, err = j.latest(key); err == nil && len(key)+len(row.State) <= remembered {
		if len(j.newest) == remembered {
			clear(j.newest)
		}
		j.newest[strings.Clone(key)] = row
	}
	return row, err
}

// meetOlder is meet for a record before all versions. A row that hasn't changed
// since the join was added has none.
func (j *asOf) meetOlder(key string, r *op.Record) error {
	match, since, err := j.match(key)
	if err != nil {
		return err
	}
	if last, err := j.rememberLatest(key); err != nil {
		return err
	} else if !last.Deleted() || since > r.Time {
		match = value.Value{}
	}
	return j.release(r, match)
}

// latest returns a key's last version, which stays for good even if it is a deletion.
func (j *asOf) latest(key string) (state.Row, error) {
	return j.first(key, j.versionID(key))
}

// first returns a key's first version from an ID on, or a deletion.
func (j *asOf) first(key string, from state.ID) (state.Row, error) {
	_, to := op.PrefixRange(string(wire.AppendText(j.id[:0], key)))
	page, err := j.versions.Scan(from, to, 1)
	if len(page) == 0 {
		return state.Row{}, err
	}
	return page[0], nil
}

// release hands on a record that no later node may take for late: Tick's promise covers it.
func (j *asOf) release(r *op.Record, match value.Value) error {
	seen := r.Seen
	r.Seen.Bound = op.Never
	err := j.emit(r, match)
	r.Seen = seen
	return err
}

func (j *asOf) versionID(key string, order ...int64) state.ID {
	j.id = wire.AppendText(j.id[:0], key)
	for _, n := range order {
		j.id = wire.AppendSortable(j.id, ^n)
	}
	return state.ID{Key: string(j.id)}
}

// Written takes note of a version.
func (j *asOf) Written(old state.Row, stamp int64, r *op.Record, json []byte) error {
	if _, here := j.n.Owner(old.Key); !here || r.Untimed && old.Deleted() {
		return nil // a global table's copy, or a second tombstone
	}
	delete(j.newest, old.Key)
	last, err := j.latest(old.Key)
	if err == nil && last.Deleted() && !old.Deleted() {
		err = j.keep(j.versionID(old.Key, old.Time, op.Never), old.Time, false, []byte(old.Value))
	}
	if err != nil {
		return err
	}
	time, watermark := r.Time, r.Seen.Watermark(j.grace)
	// A tombstone is as long after the version that it deletes as Kafka's timestamps say.
	if r.Untimed && r.Stamp != 0 && stamp != 0 {
		time = max(time, min(r.Stamp-1, old.Time+r.Stamp-stamp))
	}
	// Records before its partition's watermark may have gone without it, so none of them gets it.
	isLate := time < watermark
	if isLate {
		j.n.Reject(r, op.Late, fmt.Sprintf("this version of %s is from %s, and came after the table's watermark had reached %s, so only records from then on join it: raise the table's grace (now %s)",
			j.n.With.Name, eventtime.Format(time), eventtime.Format(min(watermark, op.LastTimestamp)), eventtime.FormatDuration(j.grace)))
	}
	// A tombstone's time is an estimate, and what is written after it is no earlier.
	was := wire.NewReader(last.State)
	switch deleted, untimed := was.Int(), was.Byte() != 0; {
	case !untimed || deleted <= time:
	case isLate:
		time = deleted
	default:
		j.versions.Delete(last)
	}
	return j.keep(j.versionID(old.Key, time, int64(r.Partition), r.Offset, r.Seq), max(time, watermark), r.Untimed, json)
}

func (j *asOf) keep(id state.ID, counts int64, untimed bool, json []byte) error {
	old, err := j.versions.Get(id)
	if err != nil {
		return err
	}
	j.buf = append(append(wire.AppendInt(j.buf[:0], counts), op.FlagIf(untimed, 1)), json...)
	j.versions.Keep(old, j.buf)
	return j.replaced.Arm(counts, id.Key)
}

// Erased drops the versions of a key that has been erased from the table.
func (j *asOf) Erased(key string) error {
	delete(j.newest, key)
	owned := func(row state.Row) (bool, error) { return op.ByPrefix(row) == key, nil }
	return cmp.Or(j.versions.DeleteIf(owned), j.replaced.Rows.DeleteIf(owned))
}

func (j *asOf) Level() bool { return j.live == nil || j.live.Watermark("idle").Get() <= j.table }

func (j *asOf) Tick(in op.Progress) (op.Progress, error) {
	in = j.route.Sync(in)
	table := j.n.Joined.Promised
	quiet := table.Quiet
	if j.live != nil {
		if quiet > 0 && quiet >= j.live.Joined.Promised.Quiet {
			*j.mark.Time = max(j.mark.Get(), j.live.Watermark("idle").Get())
		}
		quiet = 0
	}
	j.table = max(j.table, j.joined.AdvanceBy(*table, j.grace), j.mark.Get())
	before := j.table
	if quiet > 0 {
		before = op.Forever
	}
	_, err := j.early.DrainWhile(before, func(row state.Row) (bool, error) {
		held := wire.NewReader(row.State)
		held.Text()
		if row.Window >= j.table && held.Int() < quiet {
			j.table, *j.mark.Time = row.Window+1, row.Window+1
		}
		return row.Window < j.table, nil
	}, func(row state.Row) error {
		held := wire.NewReader(row.State)
		key, _ := held.Text(), held.Int()
		r, err := j.codec.Decode(held.Rest())
		if err != nil {
			return err
		}
		return j.meet(key, r)
	})
	if err != nil {
		return in, err
	}
	clear(j.newest) // or it would keep old rows in memory
	first, err := j.early.Earliest()
	if err != nil {
		return in, err
	}
	// No record that is yet to meet a version is before this.
	earliest := min(j.stream.Advance(in), first)
	_, err = j.replaced.Drain(min(op.Earlier(earliest, -1), j.table), func(timer state.Row) error {
		version, err := j.versions.Get(state.ID{Key: timer.Key})
		if err != nil || version.Deleted() {
			return err // such as a tombstone that a later write has cancelled
		}
		_, end := op.PrefixRange(string(wire.AppendText(j.id[:0], op.ByPrefix(timer))))
		return j.versions.Each(version.Next(), end, func(row state.Row) (bool, error) {
			j.versions.Delete(row)
			return true, nil
		})
	})
	in.Loaded = min(in.Loaded, table.Loaded)
	return in.Holding(earliest), err
}
