package partition

import (
	"errors"

	"github.com/edge/edge/internal/cluster/restore"
	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/internal/kafka/broker"
	"github.com/edge/edge/sqlitestore"
)

// ErrNotReady says that this copy of the partition cannot answer now.
var ErrNotReady = restore.ErrNotReady

// mustStop reports whether reopening cannot fix err. Every other error reopens.
func mustStop(err error) bool {
	return is[broker.StopError](err) || is[*engine.StopError](err) || is[*engine.ChangeError](err) ||
		errors.Is(err, sqlitestore.ErrNewerFormat)
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// lose stops the partition because of a loss in a topic or, if losses are accepted, logs it.
func (p *Partition) lose(topic, loss, consequence string) error {
	if !p.cfg.AcceptLoss {
		if p.cfg.Snapshots != nil && p.holdsState(topic) {
			loss += ". `edge recover` brings the pipeline back from the bucket, and is the safe choice"
		}
		return broker.Stopf("%s. Restart with --accept-data-loss to %s, or start over with `edge reset`", loss, consequence)
	}
	p.log.Warn("accepting a loss of data", "loss", loss, "will", consequence)
	return nil
}

func (p *Partition) holdsState(topic string) bool {
	return topic == p.cfg.Plan.Changelog() || topic == p.cfg.Plan.Shuffle()
}
