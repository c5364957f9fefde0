package dev

import (
	"cmp"
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
)

// smallSegments lets a trim free memory, which the broker does a segment at a time.
var smallSegments = []kfake.Opt{kfake.BrokerConfigs(map[string]string{"log.segment.bytes": "262144"})}

// keepTrimming stands in for retention and compaction, which the embedded broker
// lacks, so that the demo can run for days. Each round deletes what the topics
// held at the round before.
func (c *cluster) keepTrimming(ctx context.Context) {
	if len(c.instances) == 0 {
		return // Instances that the user runs may need any record.
	}
	var older kadm.Offsets
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(cmp.Or(c.trimInterval, 15*time.Minute)):
		}
		var err error
		if older, err = c.trim(ctx, older); err != nil && ctx.Err() == nil {
			c.Log.Warn("cannot trim the demo's topics, which grow meanwhile", "error", err)
		}
	}
}

// trim deletes the records before older, and returns where the topics end.
func (c *cluster) trim(ctx context.Context, older kadm.Offsets) (kadm.Offsets, error) {
	admin := kadm.NewClient(c.producer)
	if len(older) > 0 {
		// After these two, neither processing nor a restore needs those records.
		if err := c.instances[0].CatchUp(ctx); err != nil {
			return nil, err
		}
		if err := c.instances[0].Snapshot(ctx); err != nil {
			return nil, err
		}
		deleted, err := admin.DeleteRecords(ctx, older)
		if err = cmp.Or(err, deleted.Error()); err != nil {
			return nil, err
		}
	}
	ends, err := admin.ListCommittedOffsets(ctx, demoTopic, c.Pipeline.Name()+"-changelog", c.Pipeline.Name()+"-rejected")
	if err = cmp.Or(err, ends.Error()); err != nil {
		return nil, err
	}
	return ends.Offsets(), nil
}
