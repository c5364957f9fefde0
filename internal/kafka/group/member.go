// Package group keeps an instance in its pipeline's Kafka group.
//
// It speaks the classic consumer protocol itself, through franz-go's requests.
// franz-go's own group consumer does not tell when a heartbeat was answered,
// stops heartbeating while it joins, and fetches what it is assigned. An
// instance needs a lease that lasts through a rebalance, and fetches nothing
// through the group.
//
// The lease rests on two facts. The coordinator drops a member no sooner than
// one session timeout after it last heard from it, or one rebalance timeout
// after a rebalance began. And [balancer.Balance] never gives away a partition
// that a member claims.
package group

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/edge/edge/internal/kafka/balancer"
)

// sessionTimeouts are tried in turn until the broker accepts one. The first is
// the least that Kafka allows by default, and most of the time of a failover.
var sessionTimeouts = []time.Duration{
	6 * time.Second, 10 * time.Second, 20 * time.Second, 30 * time.Second, time.Minute, 5 * time.Minute,
}

const (
	// requestTimeout gives up on a silent coordinator in time to find its
	// successor within the lease.
	requestTimeout = 3 * time.Second
	retryPause     = 250 * time.Millisecond
)

// Config describes a member. Its functions must not block.
type Config struct {
	Kafka []kgo.Opt
	Name  string
	// Plan is the pipeline's fingerprint.
	Plan string
	// Running, if set, is asked before each join. Without it the member runs only Plan.
	Running func() Running
	// Features name what this member can do that an older one can't.
	Features   []string
	Partitions int32
	Standbys   int
	// Sources holds each source topic's number of partitions, so that Kafka's
	// tools can show who reads what.
	Sources map[string]int32
	// Report is asked before each join. Its Generation is filled in.
	Report func() balancer.Member
	// Assigned gets the outcome of each rebalance.
	Assigned func(Assignment)
	// Lost says that the group has dropped the member. Its partitions may have
	// other owners, and the next Report must not claim them.
	Lost func()
	// Renewed says that [Member.Alive] has become true.
	Renewed func()
	Log     *slog.Logger
}

// Member is one instance's place in the group.
type Member struct {
	config  Config
	client  *kgo.Client
	commits *kgo.Client
	started time.Time
	stop    context.CancelFunc
	running sync.WaitGroup
	rejoin  chan struct{}
	beat    chan struct{}

	// Only the goroutine that joins uses these.
	accepted chan<- error // nil once Join has its answer
	timeouts []time.Duration
	last     Assignment

	mu       sync.Mutex
	identity identity
	synced   bool // it has the assignment of identity's generation, and is not joining
	syncedAt time.Time
	lease    lease
	trouble  error
	news     chan struct{} // closed and replaced when the lease changes
}

// identity is how the coordinator knows a member. Generations count from 1.
type identity struct {
	id         string
	generation int32
}

// Join returns once the coordinator has accepted the member, which may be
// before its first assignment. ctx bounds only that wait.
func Join(ctx context.Context, config Config) (*Member, error) {
	client, err := kgo.NewClient(slices.Concat(config.Kafka, []kgo.Opt{
		kgo.DialTimeout(requestTimeout), kgo.RequestTimeoutOverhead(requestTimeout),
		kgo.RetryBackoffFn(func(int) time.Duration { return retryPause }), kgo.MetadataMinAge(retryPause),
	})...)
	if err != nil {
		return nil, err
	}
	commits, err := newCommitClient(config.Kafka)
	if err != nil {
		client.Close()
		return nil, err
	}
	accepted := make(chan error, 1)
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	m := &Member{
		config: config, client: client, commits: commits, started: time.Now(), stop: stop,
		rejoin: make(chan struct{}, 1), beat: make(chan struct{}, 1), news: make(chan struct{}),
		accepted: accepted, timeouts: sessionTimeouts,
	}
	m.running.Go(func() { m.keepJoined(life) })
	m.running.Go(func() { m.keepBeating(life) })

	select {
	case err = <-accepted:
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if err != nil {
		m.Leave(ctx)
		return nil, fmt.Errorf("joining the Kafka group %q: %w", config.Name, err)
	}
	return m, nil
}

// Rejoin starts a rebalance, because the member has something new to report.
func (m *Member) Rejoin() { signal(m.rejoin) }

// Leave ends the membership. If the coordinator can't be told, the others find
// out when the session times out.
func (m *Member) Leave(ctx context.Context) {
	m.stop()
	m.running.Wait()
	defer m.client.Close()
	defer m.commits.Close()
	id := m.forget().id
	if id == "" {
		return
	}
	// Even a caller that is out of time gains by this: it saves the others a
	// session timeout.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
	defer cancel()
	request := kmsg.NewPtrLeaveGroupRequest()
	request.Group, request.MemberID = m.config.Name, id
	request.Members = []kmsg.LeaveGroupRequestMember{{MemberID: id}}
	if _, err := request.RequestWith(ctx, m.client); err != nil {
		m.config.Log.Warn("could not leave the group; the others take over when the session times out", "error", err)
	}
}

func (m *Member) keepJoined(ctx context.Context) {
	var complaint string
	for ctx.Err() == nil {
		err := m.rebalance(ctx)
		switch {
		case err == nil:
			complaint = ""
			m.accept(nil)
			select {
			case <-m.rejoin:
			case <-ctx.Done():
			}
		case errors.Is(err, kerr.MemberIDRequired):
			m.accept(nil)
		case errors.Is(err, kerr.RebalanceInProgress), errors.Is(err, kerr.IllegalGeneration), ctx.Err() != nil:
		case errors.Is(err, kerr.UnknownMemberID):
			m.config.Log.Warn("dropped from the group, probably after a pause or a network fault; joining again")
			m.forget()
			m.last = Assignment{}
			m.config.Lost()
		case errors.Is(err, kerr.InvalidSessionTimeout) && len(m.timeouts) > 1:
			m.config.Log.Warn("the broker refuses the session timeout, so failover will be slower; lower its group.min.session.timeout.ms",
				"refused", m.timeouts[0], "trying", m.timeouts[1])
			m.timeouts = m.timeouts[1:]
		default:
			if mend := mendFor(err); mend != "" {
				err = fmt.Errorf("%s: %w", mend, err)
				if m.accept(err) {
					return
				}
			}
			if err.Error() != complaint {
				complaint = err.Error()
				m.config.Log.Warn("cannot join the group; retrying", "error", err)
			}
			select {
			case <-time.After(retryPause):
			case <-ctx.Done():
			}
		}
	}
}

// accept gives Join its answer, and reports whether it was still waiting.
func (m *Member) accept(err error) bool {
	if m.accepted == nil {
		return false
	}
	m.accepted <- err
	m.accepted = nil
	return true
}

// mendFor says what to do about a refusal that retrying won't cure.
func mendFor(err error) string {
	switch {
	case errors.Is(err, kerr.InconsistentGroupProtocol):
		return "another application's consumers use this group; give the pipeline a different name"
	case errors.Is(err, kerr.GroupAuthorizationFailed):
		return "grant this user the right READ on the group; `edge check` lists all that the pipeline needs"
	case errors.Is(err, kerr.InvalidSessionTimeout):
		return "the broker accepts no session timeout from 6s to 5m; check its group.min.session.timeout.ms and group.max.session.timeout.ms"
	case errors.Is(err, kerr.GroupMaxSizeReached):
		return "run fewer instances, or raise the broker's group.max.size"
	}
	return ""
}

// rebalance joins, and fetches the assignment.
func (m *Member) rebalance(ctx context.Context) error {
	joined, err := m.join(ctx)
	if err != nil {
		return err
	}
	request := kmsg.NewPtrSyncGroupRequest()
	request.Group, request.MemberID, request.Generation = m.config.Name, joined.MemberID, joined.Generation
	request.ProtocolType, request.Protocol = new(protocolType), new(protocolName)
	if joined.LeaderID == joined.MemberID {
		request.GroupAssignment = lead(joined.Members, joined.Generation, m.config.Sources)
	}
	sent := time.Now()
	response, err := request.RequestWith(ctx, m.client)
	if err != nil {
		return err
	}
	if err := kerr.ErrorForCode(response.ErrorCode); err != nil {
		return err
	}
	m.last = decodeAssignment(response.MemberAssignment, m.config.Partitions)
	m.config.Assigned(m.last)

	m.mu.Lock()
	m.synced, m.syncedAt = true, time.Now()
	m.mu.Unlock()
	m.renew(identity{joined.MemberID, joined.Generation}, sent, true)
	signal(m.beat)
	return nil
}

func (m *Member) join(ctx context.Context) (*kmsg.JoinGroupResponse, error) {
	m.mu.Lock()
	m.synced = false
	m.lease.session = m.timeouts[0]
	id, limits := m.identity.id, m.lease
	select {
	case <-m.rejoin: // the report below covers it
	default:
	}
	m.mu.Unlock()

	me := application{
		Version: version, Member: m.config.Report(),
		Running: Running{Plan: m.config.Plan}, Features: m.config.Features, Partitions: m.config.Partitions, Standbys: m.config.Standbys,
		Started: m.started.UnixMilli(), Admitted: m.last.Generation > 0 && m.last.Wait == nil,
	}
	me.Generation = m.last.Generation
	if m.config.Running != nil {
		me.Running, me.File = m.config.Running(), m.config.Plan
	}
	request := kmsg.NewPtrJoinGroupRequest()
	request.Group, request.MemberID, request.ProtocolType = m.config.Name, id, protocolType
	request.SessionTimeoutMillis = int32(limits.session.Milliseconds())
	request.RebalanceTimeoutMillis = int32(limits.rebalance().Milliseconds())
	request.Protocols = []kmsg.JoinGroupRequestProtocol{{Name: protocolName, Metadata: me.encode(m.config.Sources)}}

	sent := time.Now()
	response, err := request.RequestWith(ctx, m.client)
	if err != nil {
		return nil, err
	}
	err = kerr.ErrorForCode(response.ErrorCode)
	if err == nil || errors.Is(err, kerr.MemberIDRequired) {
		joined := identity{response.MemberID, response.Generation}
		m.mu.Lock()
		m.identity = joined
		m.mu.Unlock()
		if err == nil {
			m.renew(joined, sent, true)
		}
	}
	return response, err
}

// forget ends the lease, and returns who the member was.
func (m *Member) forget() identity {
	m.mu.Lock()
	defer m.mu.Unlock()
	was := m.identity
	m.identity, m.synced = identity{}, false
	m.setLease(lease{session: m.lease.session})
	return was
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
