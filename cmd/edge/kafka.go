package main

import (
	"context"
	"errors"
	"log/slog"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/internal/kafka/kafkaconfig"
)

// kafkaFlags are shared by the commands that connect to Kafka.
type kafkaFlags struct {
	Brokers      []string       `group:"Kafka" placeholder:"HOST:PORT" help:"Kafka brokers, separated by commas. Default: bootstrap.servers in the settings."`
	KafkaConfig  string         `group:"Kafka" placeholder:"PATH" help:"A properties file with TLS and SASL settings, as librdkafka or Java's clients read it."`
	KafkaSetting []kafkaSetting `group:"Kafka" short:"X" sep:"none" placeholder:"NAME=VALUE" help:"One such setting, which overrides the file's. Repeatable."`
}

// kafkaSetting is checked as it is parsed, since the parser's complaint about a
// value that stands apart from its name would quote the value.
type kafkaSetting struct{ name, value string }

func (s *kafkaSetting) UnmarshalText(text []byte) error {
	name, value, found := strings.Cut(string(text), "=")
	if !found {
		return errors.New("expected NAME=VALUE, as in -X security.protocol=SASL_SSL")
	}
	*s = kafkaSetting{strings.TrimSpace(name), value}
	return nil
}

func (f kafkaFlags) kafkaSource() kafkaconfig.Source {
	source := kafkaconfig.Source{Brokers: f.Brokers, File: f.KafkaConfig, Properties: map[string]string{}}
	for _, setting := range f.KafkaSetting {
		source.Properties[setting.name] = setting.value
	}
	return source
}

// kafka checks the flags, and reads their files.
func (f kafkaFlags) kafka(log *slog.Logger) (*kafkaconfig.Connection, error) {
	return kafkaconfig.Load(f.kafkaSource(), log)
}

// checkedKafka returns the options of a client, once a broker has answered.
func (f kafkaFlags) checkedKafka(ctx context.Context, term *terminal) ([]kgo.Opt, error) {
	kafka, err := f.kafka(logFlags{}.logger(term.err, slog.LevelWarn))
	if err != nil {
		return nil, wrongCall{err}
	}
	return append(kafka.Options, kgo.SeedBrokers(kafka.Brokers...)), kafka.Check(ctx)
}
