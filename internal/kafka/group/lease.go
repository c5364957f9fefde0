package group

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// A member learns of a rebalance from its next heartbeat, and a moving
	// partition has no owner until all have. Rebalances come in runs, so
	// heartbeats are quick for a while after each.
	beatInterval      = 250 * time.Millisecond
	quickBeatInterval = 25 * time.Millisecond
	quickBeatsFor     = time.Second

	// leaseMargin allows for clocks that run at different rates.
	leaseMargin = 500 * time.Millisecond
)

// lease is the time during which the coordinator can't have dropped a member.
// Its times are those at which the confirmed requests were sent.
type lease struct {
	session time.Duration
	heard   time.Time // it was a member then
	settled time.Time // no rebalance that may go on without it began earlier
}

// rebalance is how long the coordinator waits for a member to join again. It
// outlasts a dead member's session, since the others wait that out.
func (l lease) rebalance() time.Duration { return 3 * l.session }

func (l lease) holds(now time.Time) bool {
	return !l.heard.IsZero() &&
		elapsed(l.heard, now) < l.session-leaseMargin && elapsed(l.settled, now) < l.rebalance()-leaseMargin
}

// elapsed consults the wall clock too, because the monotonic one stands still
// while a machine is suspended.
func elapsed(since, now time.Time) time.Duration {
	return max(now.Sub(since), now.Round(0).Sub(since))
}

// Alive reports whether the member is certain to be in the group still. It turns
// false before any other member can have been given its partitions.
func (m *Member) Alive() bool {
	m.mu.Lock()
	l := m.lease
	m.mu.Unlock()
	return l.holds(time.Now())
}

// Trouble returns why the last heartbeat failed, or nil.
func (m *Member) Trouble() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.trouble
}

// Confirm reports whether the coordinator counts this member in, by a request
// sent after the call. It waits for as long as the coordinator is out of reach.
func (m *Member) Confirm(ctx context.Context) bool {
	asked := time.Now()
	m.mu.Lock()
	id := m.identity.id
	m.mu.Unlock()
	signal(m.beat)
	for {
		m.mu.Lock()
		now, l, news := m.identity.id, m.lease, m.news
		m.mu.Unlock()
		if id == "" || now != id {
			return false
		}
		if l.heard.After(asked) && l.holds(time.Now()) {
			return true
		}
		select {
		case <-news:
		case <-ctx.Done():
			return false
		}
	}
}

var errLate = errors.New("its heartbeats are answered too late")

// keepBeating runs beside the joins, which may wait a whole session timeout for
// a dead member. Kafka answers heartbeats meanwhile, on another connection.
func (m *Member) keepBeating(ctx context.Context) {
	lapsed := false
	for ctx.Err() == nil {
		m.mu.Lock()
		who, synced, syncedAt := m.identity, m.synced, m.syncedAt
		m.mu.Unlock()
		if who.generation > 0 {
			err := m.heartbeat(ctx, who, synced)
			m.mu.Lock()
			m.trouble = err
			m.mu.Unlock()
			switch alive := m.Alive(); {
			case !alive && !lapsed && ctx.Err() == nil:
				lapsed = true
				m.config.Log.Warn("cut off from the group; refusing queries until it answers", "error", cmp.Or(err, errLate))
			case alive && lapsed:
				lapsed = false
				m.config.Log.Info("back in touch with the group")
			}
		}
		interval := beatInterval
		if time.Since(syncedAt) < quickBeatsFor {
			interval = quickBeatInterval
		}
		select {
		case <-time.After(interval):
		case <-m.beat:
		case <-ctx.Done():
		}
	}
}

func (m *Member) heartbeat(ctx context.Context, who identity, synced bool) error {
	request := kmsg.NewPtrHeartbeatRequest()
	request.Group, request.MemberID, request.Generation = m.config.Name, who.id, who.generation
	sent := time.Now()
	response, err := request.RequestWith(ctx, m.client)
	if err != nil {
		return err
	}
	err = kerr.ErrorForCode(response.ErrorCode)
	rebalancing, dropped := errors.Is(err, kerr.RebalanceInProgress), errors.Is(err, kerr.UnknownMemberID)
	if err == nil || rebalancing {
		m.renew(who, sent, err == nil && synced)
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	if m.identity != who {
		return err
	}
	if dropped {
		m.setLease(lease{session: m.lease.session})
	}
	if m.synced && (rebalancing || dropped || errors.Is(err, kerr.IllegalGeneration)) {
		m.Rejoin()
	}
	return err
}

// renew records that the coordinator accepted a request that who sent at sent.
func (m *Member) renew(who identity, sent time.Time, settled bool) {
	m.mu.Lock()
	before := m.lease
	after := before
	if m.identity == who {
		if sent.After(after.heard) {
			after.heard = sent
		}
		if settled && sent.After(after.settled) {
			after.settled = sent
		}
		m.setLease(after)
	}
	m.mu.Unlock()
	if now := time.Now(); !before.holds(now) && after.holds(now) {
		m.config.Renewed()
	}
}

// setLease needs m.mu.
func (m *Member) setLease(l lease) {
	m.lease = l
	close(m.news)
	m.news = make(chan struct{})
}
