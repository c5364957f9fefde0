package scaffold

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/internal/codec/inputfile"
	"github.com/edge/edge/internal/lang/suggest"
)

// A sample ends at the first of these.
const (
	sampleRecords = 5000
	sampleBytes   = 32 << 20
	sampleTime    = 20 * time.Second
)

// Sample is some records of a topic, in the order of each partition.
type Sample struct {
	Topic    string
	Records  []inputfile.Record
	Warnings []string
	size     int
}

// add reports whether there is room for more.
func (s *Sample) add(r inputfile.Record) bool {
	s.Records, s.size = append(s.Records, r), s.size+len(r.Key)+len(r.Value)
	return len(s.Records) < sampleRecords && s.size < sampleBytes
}

// FromFile samples the first records of a file that stands for a topic.
func FromFile(topic string, file io.Reader, encoding inputfile.Encoding) (*Sample, error) {
	reader, err := inputfile.NewReader(file, inputfile.Options{Encoding: encoding})
	if err != nil {
		return nil, err
	}
	s := &Sample{Topic: topic}
	for {
		r, err := reader.Next()
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		if errors.Is(err, io.EOF) || !s.add(r) {
			s.Warnings = reader.Warnings()
			return s, nil
		}
	}
}

// FromKafka samples the latest committed records of each partition. It joins no
// group, commits no offset and creates no topic.
func FromKafka(ctx context.Context, topic string, options ...kgo.Opt) (*Sample, error) {
	// A partition's last offset is often a transaction's marker.
	client, err := kgo.NewClient(append(options, kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{}), kgo.FetchMaxBytes(8<<20))...)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	limited, cancel := context.WithTimeout(ctx, sampleTime)
	defer cancel()
	from, ends, err := latest(limited, kadm.NewClient(client), topic)
	if err != nil {
		return nil, err
	}
	client.AddConsumePartitions(map[string]map[int32]kgo.Offset{topic: from})
	s := &Sample{Topic: topic}
	for len(ends) > 0 {
		fetches := client.PollFetches(limited)
		if limited.Err() != nil && ctx.Err() == nil && len(s.Records) > 0 {
			break
		}
		if err := fetches.Err(); err != nil {
			return nil, fmt.Errorf("reading the topic %s: %w", topic, err)
		}
		for r := range fetches.RecordsAll() {
			if r.Offset+1 >= ends[r.Partition] {
				delete(ends, r.Partition)
			}
			if !r.Attrs.IsControl() && !s.add(inputfile.Record{Key: r.Key, Value: r.Value, Partition: r.Partition}) {
				return s, nil
			}
		}
	}
	return s, nil
}

// latest returns where the sample of each partition that has records begins and ends.
func latest(ctx context.Context, admin *kadm.Client, topic string) (from map[int32]kgo.Offset, ends map[int32]int64, err error) {
	topics, err := admin.ListTopics(ctx)
	if err != nil {
		return nil, nil, err
	}
	if !topics.Has(topic) {
		names := slices.Sorted(maps.Keys(topics))
		hint := "this user sees: " + strings.Join(names[:min(len(names), 20)], ", ")
		if nearest, ok := suggest.Nearest(topic, names); ok {
			hint = fmt.Sprintf("did you mean %q?", nearest)
		} else if len(names) == 0 {
			hint = "this user sees none at all"
		}
		return nil, nil, fmt.Errorf("there is no topic %q; %s", topic, hint)
	}
	first, err := admin.ListStartOffsets(ctx, topic)
	if err = errors.Join(err, first.Error()); err != nil {
		return nil, nil, err
	}
	last, err := admin.ListCommittedOffsets(ctx, topic)
	if err = errors.Join(err, last.Error()); err != nil {
		return nil, nil, err
	}
	from, ends = map[int32]kgo.Offset{}, map[int32]int64{}
	for p, end := range last[topic] {
		if end.Offset > first[topic][p].Offset {
			ends[p] = end.Offset
		}
	}
	for p, end := range ends {
		from[p] = kgo.NewOffset().At(max(first[topic][p].Offset, end-int64(max(sampleRecords/len(ends), 10))))
	}
	return from, ends, nil
}
