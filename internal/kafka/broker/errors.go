package broker

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
)

// ErrTopicsChanged says that a topic was recreated, or has new partitions.
var ErrTopicsChanged = errors.New("topics changed")

// StopError is a fault that trying again cannot fix.
type StopError struct{ error }

func (e StopError) Unwrap() error { return e.error }

// Stopf formats a [StopError].
func Stopf(format string, args ...any) error { return StopError{fmt.Errorf(format, args...)} }

// IsAny reports whether err is one of the targets.
func IsAny(err error, targets ...error) bool {
	for _, target := range targets {
		if errors.Is(err, target) {
			return true
		}
	}
	return false
}

// Denied reports whether err says that the Kafka user lacks a right.
func Denied(err error) bool {
	return IsAny(err, kerr.TopicAuthorizationFailed, kerr.ClusterAuthorizationFailed, kerr.TransactionalIDAuthorizationFailed)
}

// TopicError describes the failure of an operation that takes the given ACL right.
func TopicError(err error, right, topic string) error {
	if Denied(err) {
		return fmt.Errorf("this Kafka user needs the right %s on topic %q (%w); `edge check` lists all that the pipeline needs", right, topic, err)
	}
	return fmt.Errorf("topic %q: %w", topic, err)
}
