package instance

import (
	"github.com/edge/edge/internal/cluster/partition"
	"github.com/edge/edge/internal/serve/watch"
)

// Changelog returns a way to read the commits of all partitions, wherever they run.
func (i *Instance) Changelog() watch.Log {
	return partition.Tail{Topic: i.config.Plan.Changelog(), Kafka: i.kafka, Client: i.client, Log: i.config.Log}
}
