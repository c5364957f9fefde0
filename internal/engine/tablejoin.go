package engine

import (
	"github.com/edge/edge/internal/codec/wire"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/state"
)

// leftSide keeps the left rows of a join between tables, where their key lives.
type leftSide struct {
	joint
	rows   *rowSet
	codec  *codec
	route  *route // only for a topic; a table's rows are in place
	arrive func(*record) error
	buf    []byte
}

func (l *leftSide) open(n *node, arrive func(*record) error) {
	needed := n.needs.in.and(need{from: true})
	*l = leftSide{joint: newJoint(n), rows: n.hidden("left"), codec: n.e.newCodec(needed), arrive: arrive}
	if n.Source != nil {
		l.route = n.route("left", needed, func(_ string, r *record) error { return arrive(r) })
	}
}

func (l *leftSide) push(r *record) error {
	switch {
	case l.route == nil:
		return l.arrive(r)
	case r.Key.IsNull():
		l.n.counts.NullKey++
		return nil
	}
	return l.route.push(r.row.Key, r)
}

// sync returns the left side's progress. The right side's clock plays no part,
// but the join has loaded only when both have.
func (l *leftSide) sync(in progress) progress {
	if l.route != nil {
		in = l.route.sync(in)
	}
	in.Loaded = min(in.Loaded, l.n.with.saved.Progress.Loaded)
	return in
}

// revive returns a stored left row, to be joined again because of a change at the given time.
func (l *leftSide) revive(stored string, time int64) (*record, error) {
	r, err := l.codec.decode(stored)
	if err == nil {
		// Its clock must not fall, or a table of the changes takes this one for stale.
		promised := l.n.saved.Progress
		r.Time, r.seen = max(r.Time, time), horizon{max(r.seen.Clock, promised.Clock), promised.Bound}
	}
	return r, err
}

// keyJoin joins two tables by their key, so both rows are in one partition.
type keyJoin struct {
	leftSide
	lone *record // a right row without a left one
}

func newKeyJoin(n *node) *keyJoin {
	j := &keyJoin{lone: n.e.newRecord()}
	j.open(n, j.leftChanged)
	n.with.joiners = append(n.with.joiners, j.rightChanged)
	return j
}

func (j *keyJoin) leftChanged(r *record) error {
	old, err := j.rows.get(state.ID{Key: r.row.Key})
	if err != nil {
		return err
	}
	match, _, err := j.match(r.row.Key)
	if err != nil {
		return err
	}
	if !r.deleted {
		j.rows.keep(old, j.codec.append(j.buf[:0], r))
		return j.emit(r, match)
	}
	j.rows.delete(old)
	if old.Deleted() {
		return nil
	}
	return j.withoutLeft(r, match)
}

func (j *keyJoin) rightChanged(r *record) error {
	if _, here := j.n.e.owner(r.row.Key); !here {
		return nil // a global table's copy
	}
	stored, err := j.rows.get(state.ID{Key: r.row.Key})
	switch {
	case err != nil || stored.Deleted() && j.n.Join.Type != plan.Outer:
		return err
	case stored.Deleted():
		return j.withoutLeft(r, r.Value)
	}
	left, err := j.revive(stored.State, r.Time)
	if err != nil {
		return err
	}
	return j.emit(left, r.Value)
}

// withoutLeft hands on the row of a key that only the right table has, if any.
func (j *keyJoin) withoutLeft(cause *record, match value.Value) error {
	r := j.lone.reset(value.Text(cause.row.Key), cause.Time, j.n.saved.Progress.horizon)
	r.row = cause.row
	if j.n.Source == nil {
		r.From = j.n.From[0].Name
	}
	if j.n.Join.Type != plan.Outer || match.IsNull() {
		return j.remove(r)
	}
	return j.n.next(j.with(r, match))
}

func (j *keyJoin) tick(in progress) (progress, error) { return j.sync(in), nil }

// foreignJoin joins a table's rows to another's by any expression.
//
// A left row subscribes to its foreign key, at that key's owner, which replies
// with the right row then and whenever it changes. Each version of a left row
// has a number, and a reply to an earlier one is dropped.
type foreignJoin struct {
	leftSide              // by member: int version (0 if unsubscribed), text foreign key, the record
	subscribers *rowSet   // by foreign key and member: int version, int partition
	changed     *rowSet   // right keys whose subscribers are yet to hear, each with the next of them
	requests    *exchange // text foreign key, text member, int version (0 to leave), int partition
	replies     *exchange // text member, int version, int time, the right row's JSON or nothing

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

func newForeignJoin(n *node) *foreignJoin {
	j := &foreignJoin{}
	j.open(n, j.leftChanged)
	j.subscribers, j.changed = n.hidden("subscribers"), n.hidden("changed")
	j.requests, j.replies = n.exchange("requests", j.requested), n.exchange("replies", j.replied)
	n.with.joiners = append(n.with.joiners, j.rightChanged)
	return j
}

func (j *foreignJoin) leftChanged(r *record) error {
	j.member = appendMember(j.member[:0], r, j.n)
	old, err := j.rows.get(state.ID{Key: wire.View(j.member)})
	if err != nil {
		return err
	}
	key, keyed, valid := "", false, false
	if !r.deleted {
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
		version := j.n.e.serial()
		j.buf = j.codec.append(wire.AppendText(wire.AppendInt(j.buf[:0], version), key), r)
		j.rows.keep(old, j.buf)
		return j.request(key, version)
	case valid:
		j.rows.delete(old)
		return j.emit(r, value.Value{})
	}
	j.rows.delete(old)
	return j.remove(r)
}

func (j *foreignJoin) request(key string, version int64) error {
	e := j.n.e
	j.message = wire.AppendText(wire.AppendText(j.message[:0], key), j.member)
	j.message = wire.AppendInt(wire.AppendInt(j.message, version), int64(e.cfg.Partition))
	if j.n.with.Global {
		return j.requests.send(e.cfg.Partition, j.message)
	}
	return j.requests.sendTo(key, false, j.message)
}

func (j *foreignJoin) requested(message string) error {
	in := wire.NewReader(message)
	key, member, subscription := in.Text(), in.Text(), in.Rest()
	old, err := j.subscribers.get(state.ID{Key: string(wire.AppendText(nil, key)) + member})
	if err != nil {
		return err
	}
	if version := wire.NewReader(subscription); version.Int() == 0 {
		j.subscribers.delete(old)
		return version.Err()
	}
	j.subscribers.keep(old, []byte(subscription))
	match, time, err := j.match(key)
	if err != nil {
		return err
	}
	return j.answer(member, subscription, match, time)
}

func (j *foreignJoin) answer(member, subscription string, match value.Value, time int64) error {
	in := wire.NewReader(subscription)
	version, to := in.Int(), in.Int()
	if in.Err() != nil || to < 0 || to >= int64(j.n.e.cfg.Partitions) {
		return wire.ErrDamaged
	}
	if match.IsNull() {
		time = never
	}
	j.reply = match.AppendJSON(wire.AppendInt(wire.AppendInt(wire.AppendText(j.reply[:0], member), version), time))
	return j.replies.send(int32(to), j.reply)
}

func (j *foreignJoin) replied(message string) error {
	in := wire.NewReader(message)
	member, version, time, match := in.Text(), in.Int(), in.Int(), in.Rest()
	if err := in.Err(); err != nil {
		return err
	}
	row, err := j.rows.get(state.ID{Key: member})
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

func (j *foreignJoin) rightChanged(r *record) error {
	if j.subscribers.count == 0 {
		return nil
	}
	if j.telling.next != "" && j.telling.key == r.row.Key {
		j.telling.again = true
	}
	old, err := j.changed.get(state.ID{Key: r.row.Key})
	j.changed.keep(old, wire.AppendText(nil, r.row.Key))
	return err
}

// notify tells subscribers of changed right rows, as many as this batch can.
func (j *foreignJoin) notify() error {
	e := j.n.e
	for e.beginSweep(); j.changed.count > 0; j.telling = (telling{}) {
		err := j.changed.each(state.ID{Key: j.telling.key}, state.End, j.tell)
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
	_, to := prefixRange(prefix)
	rest := ""
	err = j.subscribers.each(state.ID{Key: j.telling.next}, to, func(row state.Row) (bool, error) {
		if j.n.e.spent() {
			rest = row.Key
			return false, nil
		}
		j.n.e.held += lookupCost
		return true, j.answer(row.Key[len(prefix):], row.State, match, time)
	})
	j.telling.next = rest
	if !j.telling.again {
		j.changed.keep(changed, []byte(rest))
	}
	return rest == "", err
}

func (j *foreignJoin) tick(in progress) (progress, error) {
	in = j.requests.sync(j.sync(in))
	if err := j.notify(); err != nil {
		return in, err
	}
	if j.changed.count > 0 {
		in = j.replies.heard[j.n.e.cfg.Partition] // as before, until all have heard
	}
	return j.replies.sync(in), nil
}
