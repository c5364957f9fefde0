package kafkaconfig

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"
)

type optionsKey struct{}

// WithOptions returns a context in which an instance starts with further options
// on every Kafka client. It lets a test come between an instance and its brokers,
// with no name for that in the public API.
func WithOptions(ctx context.Context, options ...kgo.Opt) context.Context {
	return context.WithValue(ctx, optionsKey{}, options)
}

// OptionsIn returns what [WithOptions] has put in ctx, if anything.
func OptionsIn(ctx context.Context) []kgo.Opt {
	options, _ := ctx.Value(optionsKey{}).([]kgo.Opt)
	return options
}
