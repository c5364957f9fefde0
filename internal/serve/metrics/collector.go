package metrics

import (
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/edge/edge/internal/cluster/partition"
	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/internal/serve/query"
)

// metric describes one name.
type metric struct {
	*prometheus.Desc
	kind prometheus.ValueType
}

func gauge(name, help string, labels ...string) metric {
	return metric{prometheus.NewDesc("edge_"+name, help, labels, nil), prometheus.GaugeValue}
}

func counter(name, help string, labels ...string) metric {
	return metric{prometheus.NewDesc("edge_"+name, help, labels, nil), prometheus.CounterValue}
}

var (
	instances  = gauge("instances", "Instances in the cluster, as this one knows it.")
	partitions = gauge("partitions", "State partitions of the pipeline.")

	partitionState = gauge("partition_state", "1 for the state that this instance's copy of a partition is in.", "partition", "state")
	lag            = gauge("partition_lag_records", "Source records that the owner has yet to commit, repartitioned ones included.", "partition")
	standbyLag     = gauge("standby_lag_records", "Changelog offsets that a copy other than the owner has yet to read.", "partition")
	reopens        = counter("partition_reopens_total", "Errors that a partition has recovered from.", "partition")
	stateSize      = gauge("state_size_bytes", "Size of a partition's SQLite file.", "partition")
	storeRows      = gauge("store_rows", "Rows of a store in a partition.", "partition", "store")
	commits        = prometheus.NewDesc("edge_commit_duration_seconds", "Time from the start of a commit until it is visible.", []string{"partition"}, nil)

	restoreProgress = gauge("restore_progress_ratio", "How far the current phase of a restore has come.", "partition")
	restoreReplayed = gauge("restore_replayed_records", "Changelog records read on top of the file or snapshot that a restore started from.", "partition", "from")

	backfillRead  = gauge("backfill_read_records", "Records that a node's backfill or rebuild has read.", "partition", "node")
	backfillTotal = gauge("backfill_total_records", "Records that it has to read in all.", "partition", "node")
	backfillLeft  = gauge("backfill_left_seconds", "How long it will take yet, at its speed so far.", "partition", "node")

	snapshotAge      = gauge("snapshot_age_seconds", "Age of a partition's newest snapshot.", "partition")
	snapshotTail     = gauge("snapshot_tail_records", "Changelog offsets that a restore from the newest snapshot would replay.", "partition")
	snapshots        = counter("snapshots_total", "Snapshots saved.", "partition")
	snapshotFailures = counter("snapshot_failures_total", "Snapshots that could not be saved.", "partition")

	read           = counter("records_read_total", "Records that came into a node.", "partition", "node")
	passed         = counter("records_passed_total", "Records that a node passed on.", "partition", "node")
	skipped        = counter("records_skipped_total", "Records that the pipeline's own rules left out.", "partition", "node", "reason")
	rejected       = counter("records_rejected_total", "Records sent to the rejected topic.", "partition", "node", "reason")
	overLimit      = counter("over_limit_total", "Times that a row's size or a pattern's attempts reached their limit.", "partition", "node")
	watermarkDelay = gauge("watermark_delay_seconds", "How far a node's watermark is behind the wall clock.", "partition", "node")
)

type collector struct {
	source Source
	now    func() time.Time
}

// Describe sends nothing, which lets the series come and go with the partitions.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	table, p := c.source.Table(), c.source.Plan()
	scrape{out: out}.put(instances, float64(len(table.Instances)))
	scrape{out: out}.put(partitions, float64(len(table.Owners)))
	for _, status := range c.source.Status() {
		s := scrape{out, []string{strconv.Itoa(int(status.Partition))}}
		s.copy(status)
		// Only the owner tells of the data, so that sums count each partition once.
		if status.State == partition.Running {
			c.owner(s, p, status)
		}
	}
}

// scrape sends samples that share their first labels.
type scrape struct {
	out    chan<- prometheus.Metric
	labels []string
}

func (s scrape) put(m metric, value float64, labels ...string) {
	s.out <- prometheus.MustNewConstMetric(m.Desc, m.kind, value, append(s.labels[:len(s.labels):len(s.labels)], labels...)...)
}

func (s scrape) copy(status partition.Status) {
	for _, state := range []partition.State{partition.Running, partition.Restoring, partition.Standby, partition.Disconnected, partition.Stopped} {
		in := 0.0
		if state == status.State {
			in = 1
		}
		s.put(partitionState, in, string(state))
	}
	s.put(reopens, float64(status.Reopens))
	s.put(stateSize, float64(status.FileSize))
	s.put(snapshots, float64(status.Snapshot.Saved))
	s.put(snapshotFailures, float64(status.Snapshot.Failures))
	restore := status.Restore
	if restore.From != "" {
		s.put(restoreReplayed, float64(restore.Replayed), restore.From)
	}
	if status.State == partition.Restoring {
		s.put(restoreProgress, float64(restore.Done)/float64(max(restore.Total, 1)))
	}
	if status.State == partition.Restoring || status.State == partition.Standby {
		s.put(standbyLag, float64(status.Lag))
	}
}

func (c collector) owner(s scrape, p *plan.Plan, status partition.Status) {
	s.put(lag, float64(status.Lag))
	s.out <- prometheus.MustNewConstSummary(commits, uint64(status.Commits), status.CommitTime.Seconds(), nil, s.labels...)
	if !status.Snapshot.Time.IsZero() {
		s.put(snapshotAge, c.now().Sub(status.Snapshot.Time).Seconds())
		s.put(snapshotTail, float64(max(0, status.Checkpoint.Changelog.Next-status.Snapshot.Offset)))
	}
	report, err := engine.ReportOf(p, status.Checkpoint)
	if err != nil {
		s.out <- prometheus.NewInvalidMetric(read.Desc, err)
		return
	}
	for _, node := range report.Nodes {
		n := node.Counts
		s.put(read, float64(n.Read), node.Name)
		s.put(passed, float64(n.Passed), node.Name)
		s.put(overLimit, float64(n.OverLimit), node.Name)
		for reason, count := range map[string]int64{"filtered": n.Filtered, "null_key": n.NullKey, "null_value": n.NullValue, "unmatched": n.Unmatched} {
			s.put(skipped, float64(count), node.Name, reason)
		}
		for reason, count := range map[string]int64{"malformed": n.Malformed, "invalid": n.Invalid, "late": n.Late, "future": n.Future} {
			s.put(rejected, float64(count), node.Name, reason)
		}
		if node.Watermark != nil {
			s.put(watermarkDelay, float64(c.now().UnixMilli()-*node.Watermark)/1000, node.Name)
		}
		if n := p.Node(node.Name); n.Table {
			s.put(storeRows, float64(status.Checkpoint.Rows[n.ID]), node.Name)
		}
	}
	for _, b := range report.Backfills {
		s.put(backfillRead, float64(b.Read), b.Node)
		s.put(backfillTotal, float64(b.Total), b.Node)
		if left := query.SecondsLeft(b, c.now()); left != nil {
			s.put(backfillLeft, float64(*left), b.Node)
		}
	}
}
