package partition

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/sqlitestore"
)

// ErrNotReady says that this copy of the partition cannot answer now: it is
// restoring, or is not the owner.
var ErrNotReady = errors.New("the partition is not ready on this instance")

// errTopicsChanged reopens the partition at once. Opening is the one place
// that takes up new source partitions and judges whether data was lost.
var errTopicsChanged = errors.New("topics changed")

// stopError is a fault that reopening cannot mend. Every other error reopens.
type stopError struct{ error }

func (e stopError) Unwrap() error { return e.error }

func stopf(format string, args ...any) error { return stopError{fmt.Errorf(format, args...)} }

func mustStop(err error) bool {
	return is[stopError](err) || is[*engine.StopError](err) || is[*engine.ChangeError](err) ||
		errors.Is(err, sqlitestore.ErrNewerFormat)
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

func isAny(err error, targets ...error) bool {
	for _, target := range targets {
		if errors.Is(err, target) {
			return true
		}
	}
	return false
}

func denied(err error) bool {
	return isAny(err, kerr.TopicAuthorizationFailed, kerr.ClusterAuthorizationFailed, kerr.TransactionalIDAuthorizationFailed)
}

// topicError describes the failure of an operation that takes the given ACL right.
func topicError(err error, right, topic string) error {
	if denied(err) {
		return fmt.Errorf("this Kafka user needs the right %s on topic %q (%w); `edge check` lists all that the pipeline needs", right, topic, err)
	}
	return fmt.Errorf("topic %q: %w", topic, err)
}

// lose stops the partition because of a loss or, if losses are accepted, logs it.
func (p *Partition) lose(loss, consequence string) error {
	if !p.cfg.AcceptLoss {
		return stopf("%s. Restart with --accept-data-loss to %s, or start over with `edge reset`", loss, consequence)
	}
	p.log.Warn("accepting a loss of data", "loss", loss, "will", consequence)
	return nil
}
