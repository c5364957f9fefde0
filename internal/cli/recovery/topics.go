package recovery

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/edge/edge/internal/cluster/partition"
	"github.com/edge/edge/internal/cluster/safeguard"
	"github.com/edge/edge/internal/kafka/broker"
	"github.com/edge/edge/internal/kafka/topics"
	"github.com/edge/edge/internal/kafka/txn"
	"github.com/edge/edge/snapshot"
)

// sayDeletions lists the internal topics that will be replaced, of those that exist.
func (r *run) sayDeletions(ctx context.Context) error {
	var doomed []string
	for _, topic := range []string{r.Plan.Changelog(), r.Plan.Shuffle()} {
		if _, found, err := topics.Find(ctx, r.client, topic); err != nil {
			return err
		} else if found {
			doomed = append(doomed, topic)
		}
	}
	if len(doomed) == 0 {
		r.say("Nothing is deleted: these brokers don't have the pipeline's internal topics.")
		return nil
	}
	r.say("It deletes these topics, and creates them again:")
	for _, topic := range doomed {
		r.say("  %s", topic)
	}
	return nil
}

// fence ends the transactions of the changelog's last owners, and bars any that is still alive from committing.
func (r *run) fence(ctx context.Context) error {
	pool, err := broker.NewPool(r.Kafka)
	if err != nil {
		return err
	}
	defer pool.Close()
	old, _, err := topics.Find(ctx, r.client, r.Plan.Changelog())
	for p := range old.Leaders {
		w, err := txn.Fence(ctx, pool, fmt.Sprintf("%s-%d", r.Plan.Name, p))
		if err != nil {
			return err
		}
		w.Close()
	}
	return err
}

// standing is how the changelog on Kafka stands to a cut.
type standing int

const (
	unrelated standing = iota // it is missing, or another one
	atCut                     // the cut holds its last commits
	pastCut
)

func (r *run) progressSince(ctx context.Context, c snapshot.Cut) (standing, error) {
	old, found, err := topics.Find(ctx, r.client, r.Plan.Changelog())
	if !found || old.ID.String() != c.ChangelogID {
		return unrelated, err
	}
	manifests, err := r.Snapshots.Manifests(ctx, c)
	if err != nil {
		return 0, err
	}
	ends, err := topics.Offsets(ctx, r.Plan.Changelog(), r.admin.ListEndOffsets)
	if err != nil {
		return 0, err
	}
	for p, m := range manifests {
		// One offset is the cut's own commit marker. A further commit takes two.
		if end := ends[int32(p)]; end < m.Offset || end > m.Offset+1 {
			return pastCut, nil
		}
	}
	return atCut, nil
}

// replace makes the files the pipeline's state. It calls check just before the
// first change, and again once no instance can start.
func (r *run) replace(ctx context.Context, files []*file, check func() error) error {
	if err := r.AtStep(StepVerified); err != nil {
		return err
	}
	quiet := func() error {
		if err := r.checkStopped(ctx); err != nil {
			return err
		}
		if err := r.fence(ctx); err != nil {
			return err
		}
		return check()
	}
	if err := quiet(); err != nil {
		return err
	}
	// These also show, before anything is deleted, that the bucket takes writes.
	for _, c := range []snapshot.Cut{r.cut, r.cuts[0]} {
		if err := r.Snapshots.HoldCut(ctx, c, map[safeguard.Job]string{safeguard.Recover: "recovery", safeguard.Resize: "resize"}[r.kind]); err != nil {
			return err
		}
	}
	if err := safeguard.ForgetReset(ctx, r.client, r.Plan); err != nil {
		return err
	}
	if err := r.rewrite(ctx, files, quiet); err != nil {
		return fmt.Errorf("%w\n`%s` has not finished. Run it again before starting any instance", err, r.kind)
	}
	return nil
}

func (r *run) rewrite(ctx context.Context, files []*file, quiet func() error) error {
	maker, settings, err := r.lock(ctx, int32(len(files)))
	if err != nil {
		return err
	}
	var id broker.TopicID
	for _, step := range []struct {
		do      func() error
		reached Step
	}{
		{quiet, StepLocked},
		{func() error { return r.dropChangelog(ctx) }, StepDeleted},
		{func() (err error) {
			id, err = maker.Create(ctx, r.client, r.Plan.Changelog(), int32(len(files)), settings)
			return err
		}, StepCreated},
		{func() error { return r.publish(ctx, files, id) }, StepStored},
		{func() error { return topics.Delete(ctx, r.client, r.Plan.Shuffle()) }, StepUnlocked},
	} {
		if err := step.do(); err != nil {
			return err
		}
		if err := r.AtStep(step.reached); err != nil {
			return err
		}
	}
	if err := r.ensureTopics(ctx); err != nil {
		r.say("Warning: the first instance will have to create some topics: %v", err)
	}
	return nil
}

// lock puts the lock in the shuffle topic's place, unless one is there. It returns
// the settings for the new changelog. They are the old one's, and the lock's
// topic has them too, so that a second run finds them when the old one is gone.
func (r *run) lock(ctx context.Context, partitions int32) (*topics.Maker, topics.Settings, error) {
	model := r.Plan.Changelog()
	if r.found.Job != safeguard.None {
		model = r.Plan.Shuffle()
	}
	old, found, err := topics.Find(ctx, r.client, model)
	own := topics.Settings{}
	if found {
		r.ReplicationFactor = cmp.Or(r.ReplicationFactor, old.Replicas)
		own, err = topics.OwnSettings(ctx, r.client, model)
	}
	if err != nil {
		return nil, nil, err
	}
	maker, err := topics.NewMaker(ctx, r.admin, r.ReplicationFactor)
	if err != nil {
		return nil, nil, err
	}
	settings := maker.Internal(topics.Settings{})
	maps.Copy(settings, own)
	settings["cleanup.policy"], settings[topics.UncleanElection] = "compact", "false"
	safeguard.Unmark(settings)
	if r.found.Job != safeguard.None {
		return maker, settings, nil
	}

	r.say("Locking the pipeline.")
	if err := topics.Delete(ctx, r.client, r.Plan.Shuffle()); err != nil {
		return nil, nil, err
	}
	if err := r.AtStep(StepUnguarded); err != nil {
		return nil, nil, err
	}
	// With a count that neither changelog has, an instance that was already starting stops too.
	count := int32(1)
	for slices.Contains([]int32{int32(len(old.Leaders)), partitions}, count) {
		count++
	}
	marked := maps.Clone(settings)
	safeguard.NewLock(r.kind, r.cut).Mark(marked)
	_, err = maker.Create(ctx, r.client, r.Plan.Shuffle(), count, marked)
	return maker, settings, err
}

// dropChangelog deletes it, and lets the retention have its snapshots and those of the cuts that are being left behind.
func (r *run) dropChangelog(ctx context.Context) error {
	ids := []string{r.cut.ChangelogID, r.cuts[0].ChangelogID}
	if old, found, err := topics.Find(ctx, r.client, r.Plan.Changelog()); err != nil {
		return err
	} else if found {
		ids = append(ids, old.ID.String())
	}
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		if err := r.Snapshots.Retire(ctx, r.Plan.Name, id); err != nil {
			return err
		}
	}
	return topics.Delete(ctx, r.client, r.Plan.Changelog())
}

// ensureTopics has a client of its own, which remembers none of the old topics.
func (r *run) ensureTopics(ctx context.Context) error {
	client, err := broker.Dial(r.Kafka)
	if err != nil {
		return err
	}
	defer client.Close()
	_, err = partition.EnsureTopics(ctx, client.Admin(), r.Plan, r.ReplicationFactor, nil)
	return err
}
