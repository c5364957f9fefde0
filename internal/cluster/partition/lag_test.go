package partition

import (
	"testing"
	"time"
)

func TestLagCountsTheRecordsThatFramesStandFor(t *testing.T) {
	r := bare(t, 1)
	r.check(r.deploy("partitions: 2\n" + counting))
	hold := pauseAt(StepFrozen)
	defer hold.resume()
	receiver := r.own(1, hold.set)
	r.reaches(receiver, Running)
	hold.armed.Store(true)

	r.feed(1000)
	sender := r.own(0)
	r.check(sender.Await(r.ctx, r.ends(r.in)))
	r.eventually("the frames to weigh what they hold", func() bool { return receiver.Status().Lag > 500 })

	hold.resume()
	r.counted(sender, receiver)
	r.eventually("no lag", func() bool { return sender.Status().Lag+receiver.Status().Lag == 0 })
}

func TestASenderAnswersForFramesThatNobodyHasFetched(t *testing.T) {
	r := bare(t, 1)
	r.check(r.deploy("partitions: 2\n" + counting))
	r.feed(1000)
	sender := r.own(0)
	r.check(sender.Await(r.ctx, r.ends(r.in)))
	sender.mu.Lock()
	last := &sender.shipped[len(sender.shipped)-1]
	last.at = time.Now().Add(time.Hour) // however slow the machine is
	sender.mu.Unlock()
	if s := sender.Status(); s.InTransit == 0 {
		t.Errorf("the lag is %d, with nothing in transit", s.Lag)
	}

	sender.mu.Lock()
	last.at = time.Now()
	sender.mu.Unlock()
	r.counted(sender, r.own(1))
	if s := sender.Status(); s.InTransit != 0 {
		t.Errorf("%d records are in transit after a fresh read", s.InTransit)
	}
}

func TestLagFollowsRecordsThroughASecondRepartitioning(t *testing.T) {
	r := bare(t, 1)
	r.check(r.deploy(`partitions: 2
streams:
  once: {topic: "${IN}", grace: 1h, dedupe: {by: $key, within: 1s}}
tables:
  counts: {from: once, group_by: k, aggregate: {n: count()}}
`))
	r.feed(1000)
	hold := pauseAt(StepFrozen)
	defer hold.resume()
	first := r.own(0, hold.set)
	r.check(first.Await(r.ctx, r.ends(r.in)))
	hold.armed.Store(true)

	// About half of the records go to the second partition, and the sums of half of those come back.
	second := r.own(1)
	r.eventually("the sums to weigh what they hold", func() bool { return first.Status().Lag > 100 })

	hold.resume()
	r.counted(first, second)
	r.eventually("no lag", func() bool { return first.Status().Lag+second.Status().Lag == 0 })
}
