package join

import (
	"cmp"

	"github.com/edge/edge/internal/engine/follow"
	"github.com/edge/edge/internal/engine/lastwrite"
	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/lang/window"
	"github.com/edge/edge/internal/lang/wire"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/routing"
	"github.com/edge/edge/state"
)

func tablesStep(n *plan.Node, j *plan.Join) op.Step {
	s := op.Step{Keyed: n.KeyedBy(nil), Keeps: "which row of " + n.With.Name + " each row is joined to"}
	if n.Source != nil {
		s.Shuffles = []op.Shuffle{{Role: "left", Why: op.ToOwner(nil)}}
		s.Tables = []op.Private{lastwrite.Table("order", false)}
	}
	s.Tables = append(s.Tables, waitingTable)
	// Each left row may meet just the right row with its own key.
	if j.By == nil && (n.Source != nil || len(n.From) == 1 && n.From[0].Window().Kind == window.None) {
		s.Tables = append(s.Tables, op.Private{Role: "left", Owner: op.ByKey})
		s.New = func(n *op.Node) op.Operator { return newKeyJoin(n, j) }
		return s
	}
	s.Shuffles = append(s.Shuffles, op.Shuffle{Role: "requests", Why: toMeet(n, j)}, op.Shuffle{Role: "replies"})
	s.Tables = append(s.Tables, op.Private{Role: "left", Owner: follow.ByMember}, subscribersTable(n), op.Private{Role: "changed"})
	s.New = func(n *op.Node) op.Operator { return newForeignJoin(n, j) }
	return s
}

// leftSide keeps the left rows of a join between tables, where their key lives.
type leftSide struct {
	joint
	rows    *op.Rows
	codec   *op.Codec
	route   *op.Route        // only for a topic; a table's rows are in place
	order   *lastwrite.Order // likewise
	waiting *waiting
	arrive  func(*op.Record) error
	buf     []byte
}

func (l *leftSide) open(n *op.Node, s *plan.Join, arrive func(*op.Record) error) {
	needed := n.Needs.In.And(op.Need{From: true})
	*l = leftSide{joint: newJoint(n, s), rows: n.Private("left"), codec: n.NewCodec(needed), arrive: arrive}
	if n.Source != nil {
		l.route, l.order = n.Route("left", needed, l.atOwner), lastwrite.New(n, "order")
	}
	l.waiting = newWaiting(n, arrive)
}

func (l *leftSide) atOwner(key string, r *op.Record) error {
	write := l.order.NoteOf(key, r)
	if last, err := l.order.Admit(key, &write, r.Deleted, true); err != nil || !last {
		return err
	}
	return l.arrive(r)
}

func (l *leftSide) Push(r *op.Record) error {
	switch {
	case l.route == nil:
		return l.waiting.push(r)
	case r.Key.IsNull():
		l.n.Counts.NullKey++
		return nil
	}
	return l.route.Push(r.Row.Key, r)
}

// sync returns the left side's progress. The right side's clock plays no part,
// but the join has loaded only when both have.
func (l *leftSide) sync(in op.Progress) (_ op.Progress, err error) {
	if l.route != nil {
		in = l.route.Sync(in)
	}
	in, err = l.waiting.tick(in)
	in.Loaded = min(in.Loaded, l.n.Joined.Promised.Loaded)
	return in, err
}

// revive returns a stored left row, to be joined again because of a change at the given time.
func (l *leftSide) revive(stored string, time int64) (*op.Record, error) {
	r, err := l.codec.Decode(stored)
	if err == nil {
		r.Time = max(r.Time, time)
		l.n.Revive(r)
	}
	return r, err
}

// keyJoin joins two tables by their key, so both rows are in one partition.
type keyJoin struct {
	leftSide
	lone *op.Record // a right row without a left one
}

func newKeyJoin(n *op.Node, s *plan.Join) *keyJoin {
	j := &keyJoin{lone: n.NewRecord()}
	j.open(n, s, j.leftChanged)
	j.waiting.rejoin = j.rejoin
	n.Joined.Listen(j.rightChanged)
	return j
}

func (j *keyJoin) leftChanged(r *op.Record) error {
	old, err := j.rows.Get(state.ID{Key: r.Row.Key})
	if err != nil {
		return err
	}
	match, _, err := j.match(r.Row.Key)
	if err != nil {
		return err
	}
	if !r.Deleted {
		j.rows.Keep(old, j.codec.Append(j.buf[:0], r))
		return j.emit(r, match)
	}
	j.rows.Delete(old)
	if old.Deleted() {
		return nil
	}
	return j.withoutLeft(r, match)
}

func (j *keyJoin) rightChanged(r *op.Record) error {
	if _, here := j.n.Owner(r.Row.Key); !here {
		return nil // a global table's copy
	}
	stored, err := j.rows.Get(state.ID{Key: r.Row.Key})
	switch {
	case err != nil || stored.Deleted() && j.kind != plan.Outer:
		return err
	case stored.Deleted():
		return j.withoutLeft(r, r.Value)
	case j.waiting.putOff(stored, r.Time):
		return nil
	}
	return j.emitStored(stored, r.Time, r.Value)
}

// rejoin makes up for a change that was put off, with both rows as they are by now.
func (j *keyJoin) rejoin(key string, time int64) error {
	stored, err := j.rows.Get(state.ID{Key: key})
	if err != nil || stored.Deleted() {
		return err
	}
	match, _, err := j.match(key)
	if err != nil {
		return err
	}
	return j.emitStored(stored, time, match)
}

func (j *keyJoin) emitStored(stored state.Row, time int64, match value.Value) error {
	left, err := j.revive(stored.State, time)
	if err != nil {
		return err
	}
	return j.emit(left, match)
}

// withoutLeft hands on the row of a key that only the right table has, if any.
func (j *keyJoin) withoutLeft(cause *op.Record, match value.Value) error {
	r := j.lone.Reset(value.Text(cause.Row.Key), cause.Time, j.n.Promised.Horizon)
	r.Row = cause.Row
	if j.n.Source == nil {
		r.From = j.n.From[0].Name
	}
	if j.kind != plan.Outer || match.IsNull() {
		return j.remove(r)
	}
	return j.n.Next(j.with(r, match))
}

func (j *keyJoin) Tick(in op.Progress) (op.Progress, error) {
	in, err := j.sync(in)
	return in, cmp.Or(err, j.order.Sweep())
}

// foreignJoin joins a table's rows to another's by any expression.
//
// A left row subscribes to its foreign key, at that key's owner, which replies
// with the right row then and whenever it changes. Each version of a left row
// has a number, and a reply to an earlier one is dropped.
type foreignJoin struct {
	leftSide                // by member: int version (0 if unsubscribed), text foreign key, the record
	subscribers *op.Rows    // by foreign key and member: int version, int partition
	changed     *op.Rows    // right keys whose subscribers are yet to hear, each with the next of them
	requests    op.Exchange // text foreign key, text member, int version (0 to leave), int partition
	replies     op.Exchange // text member, int version, int time, the right row's JSON or nothing

	telling telling

	member, message, reply []byte
}

// telling is where notify has stopped. A right row that changes again meanwhile
// doesn't send it back, or one that keeps changing would starve the subscribers
// after the first few, and all other rows.
type telling struct {
	key, next string // the right row, and its next subscriber if it is under way
	again     bool   // those before next have yet to hear of the latest change
}

// subscribersTable declares the subscriptions. Those to a global table stay with their member.
func subscribersTable(n *plan.Node) op.Private {
	member := func(row state.Row) string {
		in := wire.NewReader(row.Key)
		in.Text()
		return op.Terminated(in.Rest())
	}
	t := op.Private{Role: "subscribers", Owner: op.ByPrefix, Move: func(row state.Row, _, partitions int32) state.Row {
		in := wire.NewReader(row.State)
		row.State = string(wire.AppendInt(wire.AppendInt(nil, in.Int()), int64(routing.PartitionOf(member(row), partitions))))
		return row
	}}
	if n.With.Global {
		t.Owner = member
	}
	return t
}

func newForeignJoin(n *op.Node, s *plan.Join) *foreignJoin {
	j := &foreignJoin{}
	j.open(n, s, j.leftChanged)
	j.subscribers, j.changed = n.Private("subscribers"), n.Private("changed")
	j.requests, j.replies = n.Exchange("requests", j.requested), n.Exchange("replies", j.replied)
	n.Joined.Listen(j.rightChanged)
	return j
}

func (j *foreignJoin) leftChanged(r *op.Record) error {
	j.member = follow.AppendMember(j.member[:0], r, j.n)
	old, err := j.rows.Get(state.ID{Key: wire.View(j.member)})
	if err != nil {
		return err
	}
	key, keyed, valid := "", false, false
	if !r.Deleted {
		key, keyed, valid = j.joinKey(r)
	}
	was := wire.NewReader(old.State)
	if subscribed, oldKey := was.Int() != 0, was.Text(); subscribed && (!keyed || oldKey != key) {
		if err := j.request(oldKey, 0); err != nil {
			return err
		}
	}
	switch {
	case keyed:
		version := j.n.Serial()
		j.buf = j.codec.Append(wire.AppendText(wire.AppendInt(j.buf[:0], version), key), r)
		j.rows.Keep(old, j.buf)
		return j.request(key, version)
	case valid:
		j.rows.Delete(old)
		return j.emit(r, value.Value{})
	}
	j.rows.Delete(old)
	return j.remove(r)
}

// Erase forgets the left rows of a key, and ends their subscriptions.
func (j *foreignJoin) Erase(key string) error {
	from, to := op.PrefixRange(string(op.AppendTerminated(nil, key)))
	return j.rows.Each(from, to, func(row state.Row) (bool, error) {
		j.rows.Delete(row)
		j.member = append(j.member[:0], row.Key...)
		was := wire.NewReader(row.State)
		was.Int()
		return true, j.request(was.Text(), 0)
	})
}

func (j *foreignJoin) request(key string, version int64) error {
	j.message = wire.AppendText(wire.AppendText(j.message[:0], key), j.member)
	j.message = wire.AppendInt(wire.AppendInt(j.message, version), int64(j.n.Partition))
	if j.n.With.Global {
		return j.requests.Send(j.n.Partition, j.message)
	}
	return j.requests.SendTo(key, false, j.message)
}

func (j *foreignJoin) requested(message string) error {
	in := wire.NewReader(message)
	key, member, subscription := in.Text(), in.Text(), in.Rest()
	old, err := j.subscribers.Get(state.ID{Key: string(wire.AppendText(nil, key)) + member})
	if err != nil {
		return err
	}
	if version := wire.NewReader(subscription); version.Int() == 0 {
		j.subscribers.Delete(old)
		return version.Err()
	}
	j.subscribers.Keep(old, []byte(subscription))
	match, time, err := j.match(key)
	if err != nil {
		return err
	}
	return j.answer(member, subscription, match, time)
}

func (j *foreignJoin) answer(member, subscription string, match value.Value, time int64) error {
	in := wire.NewReader(subscription)
	version, to := in.Int(), in.Int()
	if in.Err() != nil || to < 0 || to >= int64(j.n.Partitions) {
		return wire.ErrDamaged
	}
	if match.IsNull() {
		time = op.Never
	}
	j.reply = match.AppendJSON(wire.AppendInt(wire.AppendInt(wire.AppendText(j.reply[:0], member), version), time))
	return j.replies.Send(int32(to), j.reply)
}

func (j *foreignJoin) replied(message string) error {
	in := wire.NewReader(message)
	member, version, time, match := in.Text(), in.Int(), in.Int(), in.Rest()
	if err := in.Err(); err != nil {
		return err
	}
	row, err := j.rows.Get(state.ID{Key: member})
	stored := wire.NewReader(row.State)
	if err != nil || stored.Int() != version {
		return err
	}
	stored.Text()
	left, err := j.revive(stored.Rest(), time)
	if err != nil {
		return err
	}
	return j.emit(left, value.Trusted(match))
}

func (j *foreignJoin) rightChanged(r *op.Record) error {
	if j.subscribers.Count == 0 {
		return nil
	}
	if j.telling.next != "" && j.telling.key == r.Row.Key {
		j.telling.again = true
	}
	old, err := j.changed.Get(state.ID{Key: r.Row.Key})
	j.changed.Keep(old, wire.AppendText(nil, r.Row.Key))
	return err
}

// notify tells subscribers of changed right rows, as many as this batch can.
func (j *foreignJoin) notify() error {
	for j.n.BeginSweep(); j.changed.Count > 0; j.telling = (telling{}) {
		err := j.changed.Each(state.ID{Key: j.telling.key}, state.End, j.tell)
		if err != nil || j.telling.next != "" {
			return err
		}
	}
	return nil
}

// tell answers a changed row's subscribers, and reports whether it got through them.
func (j *foreignJoin) tell(changed state.Row) (bool, error) {
	if j.telling.next == "" {
		j.telling = telling{key: changed.Key, next: changed.State}
	}
	match, time, err := j.match(changed.Key)
	if err != nil {
		return false, err
	}
	prefix := string(wire.AppendText(nil, changed.Key))
	_, to := op.PrefixRange(prefix)
	rest := ""
	err = j.subscribers.Each(state.ID{Key: j.telling.next}, to, func(row state.Row) (bool, error) {
		if j.n.Spent() {
			rest = row.Key
			return false, nil
		}
		j.n.Held += op.LookupCost
		return true, j.answer(row.Key[len(prefix):], row.State, match, time)
	})
	j.telling.next = rest
	if !j.telling.again {
		j.changed.Keep(changed, []byte(rest))
	}
	return rest == "", err
}

func (j *foreignJoin) Tick(in op.Progress) (op.Progress, error) {
	in, err := j.sync(in)
	if err != nil {
		return in, err
	}
	in = j.requests.Sync(in)
	if err := cmp.Or(j.order.Sweep(), j.notify()); err != nil {
		return in, err
	}
	if j.changed.Count > 0 {
		in = j.replies.Own() // as before, until all have heard
	}
	return j.replies.Sync(in), nil
}
