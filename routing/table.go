// Package routing finds the instance that holds a key.
//
// A key lives in the partition that [PartitionOf] names, until the pipeline is
// resized. Partitions move between instances, and a [Table] says where they are
// after one rebalance. Package client does both steps by itself.
package routing

// Table says where each partition is. Instances are known by their advertised
// URLs. Nobody modifies a Table once it is shared.
type Table struct {
	// Generation is that of the Kafka group. It grows with each rebalance.
	Generation int32 `json:"generation"`
	// Owners holds each partition's owner, or "" while it has none.
	Owners []string `json:"owners"`
	// Standbys holds, for each partition, the other instances that follow it.
	Standbys [][]string `json:"standbys"`
	// Instances lists all that run the pipeline, sorted.
	Instances []string `json:"instances"`
}

// Owner returns the instance that holds key, or "" while none does.
func (t *Table) Owner(key string) string {
	if len(t.Owners) == 0 {
		return ""
	}
	return t.Owners[PartitionOf(key, int32(len(t.Owners)))]
}
