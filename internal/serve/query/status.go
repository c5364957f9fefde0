package query

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"github.com/edge/edge/internal/cluster/partition"
	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/internal/lang/eventtime"
)

// statusTimeout is how long a peer may take before it counts as unreachable.
const statusTimeout = 3 * time.Second

// Status is the state of the whole cluster. Its JSON is the answer of /status.
type Status struct {
	Name string `json:"name"`
	// Complete says that every partition is running and has reported. If not,
	// Lag and the nodes' counts may be too low.
	Complete   bool              `json:"complete"`
	Generation int32             `json:"generation"`
	Lag        int64             `json:"lag"`
	Instances  []InstanceStatus  `json:"instances"`
	Partitions []PartitionStatus `json:"partitions"`
	Nodes      []NodeStatus      `json:"nodes"` // in the plan's order
	// Backfills lists the nodes that are being backfilled or rebuilt.
	Backfills []Backfill `json:"backfills,omitempty"`
	// IdleTopics hold back the watermarks that they feed.
	IdleTopics []string `json:"idle_topics,omitempty"`
}

// InstanceStatus says whether an instance has reported.
type InstanceStatus struct {
	URL       string `json:"url"`
	Reachable bool   `json:"reachable"`
	Error     string `json:"error,omitempty"`
}

// PartitionStatus describes a partition as its owner has it.
type PartitionStatus struct {
	Partition int32           `json:"partition"`
	Owner     string          `json:"owner"`
	State     partition.State `json:"state"`
	Error     string          `json:"error,omitempty"`
	// Lag is nil if the owner hasn't reported.
	Lag        *int64          `json:"lag"`
	Restore    RestoreStatus   `json:"restore"`
	Snapshot   *SnapshotStatus `json:"snapshot"`
	Checkpoint int64           `json:"checkpoint"`
	Committed  string          `json:"committed,omitempty"`
	Reopens    int64           `json:"reopens"`
	Bytes      int64           `json:"bytes"`
	Standbys   []StandbyStatus `json:"standbys,omitempty"`
}

// RestoreStatus is [partition.Restore] as JSON.
type RestoreStatus struct {
	From     string `json:"from,omitempty"`
	Replayed int64  `json:"replayed"`
	Done     int64  `json:"done,omitempty"`
	Total    int64  `json:"total,omitempty"`
}

// SnapshotStatus describes a partition's newest snapshot, and attempts that failed.
type SnapshotStatus struct {
	Time       string   `json:"time,omitempty"`
	AgeSeconds *float64 `json:"age_seconds,omitempty"`
	Offset     int64    `json:"offset"`
	Failures   int64    `json:"failures"`
	Error      string   `json:"error,omitempty"`
}

// StandbyStatus describes a copy that is not the owner's.
type StandbyStatus struct {
	URL     string          `json:"url"`
	State   partition.State `json:"state"`
	Error   string          `json:"error,omitempty"`
	Lag     *int64          `json:"lag"`
	Restore RestoreStatus   `json:"restore"`
}

// copyStatus is what an instance tells of one partition that it holds.
type copyStatus struct {
	PartitionStatus
	Report *engine.Report `json:"report"`
}

// Status asks every instance. One that doesn't answer is reported as such.
func (c *Cluster) Status(ctx context.Context) Status {
	table := c.local.Table()
	urls := slices.Concat(table.Instances, table.Owners, []string{c.local.URL()})
	urls = slices.Compact(slices.Sorted(slices.Values(slices.DeleteFunc(urls, func(url string) bool { return url == "" }))))
	status := Status{Name: c.plan.Name, Complete: true, Generation: table.Generation, Instances: make([]InstanceStatus, len(urls))}

	held := make([][]copyStatus, len(urls))
	var wg sync.WaitGroup
	for i, url := range urls {
		wg.Go(func() {
			var err error
			held[i], err = c.copiesAt(ctx, url)
			status.Instances[i] = InstanceStatus{URL: url, Reachable: err == nil, Error: message(err)}
		})
	}
	wg.Wait()

	reports := make([]*engine.Report, c.local.Partitions())
	for p := range reports {
		var owner string
		if p < len(table.Owners) {
			owner = table.Owners[p]
		}
		found := describe(int32(p), owner, status.Instances, held)
		status.Partitions, reports[p] = append(status.Partitions, found.PartitionStatus), found.Report
		status.Complete = status.Complete && found.State == partition.Running && found.Report != nil
		if found.Lag != nil {
			status.Lag += *found.Lag
		}
	}
	status.Backfills = sumBackfills(reports, time.Now())
	status.Nodes, status.IdleTopics = sumReports(c.plan, reports)
	return status
}

// describe puts together what the instances hold of partition p. Until an
// owner says otherwise, it counts as restoring.
func describe(p int32, owner string, instances []InstanceStatus, held [][]copyStatus) copyStatus {
	var found copyStatus
	var standbys []StandbyStatus
	for i, instance := range instances {
		at := slices.IndexFunc(held[i], func(c copyStatus) bool { return c.Partition == p })
		switch {
		case instance.URL == owner && at >= 0:
			found = held[i][at]
		case instance.URL == owner:
			found.Error = instance.Error
		case at >= 0:
			c := held[i][at]
			standbys = append(standbys, StandbyStatus{URL: instance.URL, State: c.State, Error: c.Error, Lag: c.Lag, Restore: c.Restore})
		}
	}
	if found.State != partition.Running && found.State != partition.Stopped && found.State != partition.Disconnected {
		found.State = partition.Restoring
	}
	found.Partition, found.Owner, found.Standbys = p, owner, standbys
	return found
}

func (c *Cluster) copiesAt(ctx context.Context, url string) (copies []copyStatus, err error) {
	if url == c.local.URL() {
		return c.copies(), nil
	}
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	answer, err := c.call(ctx, url, callStatus, nil)
	if err == nil {
		err = json.Unmarshal(answer, &copies)
	}
	if err != nil {
		return nil, err
	}
	return copies, nil
}

// copies describes the local partitions.
func (c *Cluster) copies() []copyStatus {
	var copies []copyStatus
	for _, s := range c.local.Status() {
		held := copyStatus{PartitionStatus: PartitionStatus{
			Partition: s.Partition, State: s.State, Error: message(s.Err), Lag: new(s.ShownLag()),
			Restore:    RestoreStatus{From: s.Restore.From, Replayed: s.Restore.Replayed},
			Snapshot:   snapshotOf(s.Snapshot),
			Checkpoint: s.Checkpoint.Number, Committed: formatKnown(s.Checkpoint.Time), Reopens: s.Reopens, Bytes: s.FileSize,
		}}
		if s.State == partition.Restoring {
			held.Restore.Done, held.Restore.Total = s.Restore.Done, s.Restore.Total
		}
		if report, err := engine.ReportOf(c.plan, s.Checkpoint); err == nil {
			held.Report = &report
		} else if held.Error == "" {
			held.Error = err.Error()
		}
		copies = append(copies, held)
	}
	return copies
}

func snapshotOf(s partition.SnapshotStatus) *SnapshotStatus {
	if s.Time.IsZero() && s.Failures == 0 {
		return nil
	}
	status := &SnapshotStatus{Offset: s.Offset, Failures: s.Failures, Error: message(s.Err)}
	if !s.Time.IsZero() {
		status.Time = eventtime.Format(s.Time.UnixMilli())
		status.AgeSeconds = new(float64(max(0, time.Since(s.Time).Milliseconds())) / 1000)
	}
	return status
}

func message(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// formatKnown formats a wall-clock time, for which 0 means none.
func formatKnown(ms int64) string {
	if ms == 0 {
		return ""
	}
	return eventtime.Format(ms)
}
