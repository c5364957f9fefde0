package instance

import "github.com/edge/edge/internal/cluster/partition"

// Changelog returns a way to read the commits of all partitions, wherever they run.
func (i *Instance) Changelog() partition.Log {
	return partition.Tail{Topic: i.config.Plan.Changelog(), Kafka: i.pool, Log: i.config.Log}
}
