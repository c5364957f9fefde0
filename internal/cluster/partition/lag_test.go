package partition

import "testing"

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
