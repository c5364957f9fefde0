package main

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// kafka is the driver's own connection.
type kafka struct {
	*kgo.Client
	live    *kgo.Client // has no transactions
	admin   *kadm.Client
	brokers string
}

func dialKafka(brokers string) (*kafka, error) {
	dial := func(more ...kgo.Opt) (*kgo.Client, error) {
		return kgo.NewClient(append(more, kgo.SeedBrokers(brokers), kgo.RecordPartitioner(kgo.ManualPartitioner()),
			kgo.ProducerBatchCompression(kgo.Lz4Compression()), kgo.ProducerBatchMaxBytes(64<<10),
			kgo.ProducerLinger(50*time.Millisecond), kgo.MaxBufferedRecords(50_000), kgo.MetadataMinAge(100*time.Millisecond))...)
	}
	client, err := dial(kgo.TransactionalID("bench"), kgo.TransactionTimeout(15*time.Minute))
	if err != nil {
		return nil, err
	}
	live, err := dial()
	return &kafka{client, live, kadm.NewClient(client), brokers}, err
}

func (k *kafka) Close() {
	k.live.Close()
	k.Client.Close()
}

// create returns once the broker serves the topics, which is a while after it has agreed to.
func (k *kafka) create(ctx context.Context, partitions int, topics []string) error {
	forever := map[string]*string{"retention.ms": new("-1")} // Results are dated in the past.
	created, err := k.admin.CreateTopics(ctx, int32(partitions), 1, forever, topics...)
	if err = errors.Join(err, created.Error()); err != nil {
		return err
	}
	for {
		ends, err := k.admin.ListEndOffsets(ctx, topics...)
		if err == nil && ends.Error() == nil && len(ends) == len(topics) {
			return nil
		}
		if err := sleep(ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
}

// stage writes records in a transaction that it leaves open. Release then makes
// them a backlog at one stroke, so producing is no part of any span.
func (k *kafka) stage(ctx context.Context, records iter.Seq[*kgo.Record]) error {
	if err := k.BeginTransaction(); err != nil {
		return err
	}
	return produce(ctx, k.Client, records)
}

func (k *kafka) release(ctx context.Context) error { return k.EndTransaction(ctx, kgo.TryCommit) }

// pace writes so many records a second, and returns once the last is stored.
func (k *kafka) pace(ctx context.Context, records iter.Seq[*kgo.Record], perSecond int) error {
	return produce(ctx, k.live, func(yield func(*kgo.Record) bool) {
		due := time.Now()
		for r := range records {
			due = due.Add(time.Second / time.Duration(perSecond))
			if early := time.Until(due); early > 5*time.Millisecond {
				time.Sleep(early)
			}
			if !yield(r) {
				return
			}
		}
	})
}

func produce(ctx context.Context, client *kgo.Client, records iter.Seq[*kgo.Record]) error {
	failed := make(chan error, 1)
	promise := func(_ *kgo.Record, err error) {
		if err != nil && len(failed) == 0 { // promises are called one at a time
			failed <- err
		}
	}
	for r := range records {
		if len(failed) > 0 {
			break
		}
		client.Produce(ctx, r, promise)
	}
	err := client.Flush(ctx)
	if len(failed) > 0 {
		return <-failed
	}
	return err
}

// bury does what the broker's timeouts would do in the end for a job that was killed:
// it aborts the transactions and empties the group. How soon is only a setting.
func (k *kafka) bury(ctx context.Context, j *job) error {
	open, err := k.admin.ListTransactions(ctx, nil, []string{"Ongoing"})
	if err != nil {
		return err
	}
	for id := range open {
		if strings.HasPrefix(id, j.id+"-") {
			successor, err := kgo.NewClient(kgo.SeedBrokers(k.brokers), kgo.TransactionalID(id))
			if err != nil {
				return err
			}
			_, _, err = successor.ProducerID(ctx)
			successor.Close()
			if err != nil {
				return err
			}
		}
	}
	for {
		groups, err := k.admin.DescribeGroups(ctx, j.id)
		if err != nil || len(groups[j.id].Members) == 0 {
			return err
		}
		leave := kmsg.LeaveGroupRequest{Group: j.id}
		for _, member := range groups[j.id].Members {
			leave.Members = append(leave.Members, kmsg.LeaveGroupRequestMember{MemberID: member.MemberID, InstanceID: member.InstanceID})
		}
		if _, err := leave.RequestWith(ctx, k); err != nil {
			return err
		}
	}
}

// committed reports whether a group has committed every record of the topics.
func (k *kafka) committed(ctx context.Context, group string, topics ...string) error {
	ends, err := k.admin.ListEndOffsets(ctx, topics...)
	if err != nil {
		return err
	}
	offsets, err := k.admin.FetchOffsets(ctx, group)
	if err = errors.Join(err, ends.Error()); err != nil {
		return err
	}
	ends.Each(func(end kadm.ListedOffset) {
		// The last offset is a transaction's marker.
		if at, _ := offsets.Lookup(end.Topic, end.Partition); at.At < end.Offset-1 {
			err = errors.New("some input is not committed")
		}
	})
	return err
}

// written is the size of all that a job has put in Kafka, as the broker stores it.
func (k *kafka) written(ctx context.Context, j *job) (bytes int64, err error) {
	dirs, err := k.admin.DescribeAllLogDirs(ctx, nil)
	dirs.Each(func(dir kadm.DescribedLogDir) {
		dir.Topics.Each(func(p kadm.DescribedLogDirPartition) {
			if strings.HasPrefix(p.Topic, j.id+"-") && !slices.Contains(j.sources(), p.Topic) {
				bytes += p.Size
			}
		})
	})
	return bytes, err
}

// drop deletes a job's topics, and whatever was staged for them.
func (k *kafka) drop(ctx context.Context, j *job) error {
	if err := errors.Join(k.AbortBufferedRecords(ctx), k.EndTransaction(ctx, kgo.TryAbort)); err != nil {
		return err
	}
	all, err := k.admin.ListTopics(ctx)
	if err != nil {
		return err
	}
	topics := slices.DeleteFunc(all.Names(), func(name string) bool { return !strings.HasPrefix(name, j.id+"-") })
	k.PurgeTopicsFromClient(topics...)
	k.live.PurgeTopicsFromClient(topics...)
	_, err = k.admin.DeleteTopics(ctx, topics...)
	return err
}

// consume visits every committed record of a topic that was written in transactions.
func (k *kafka) consume(ctx context.Context, topic string, visit func(*kgo.Record)) error {
	ends, err := k.admin.ListEndOffsets(ctx, topic)
	if err = errors.Join(err, ends.Error()); err != nil {
		return err
	}
	unread := map[int32]int64{}
	ends.Each(func(end kadm.ListedOffset) {
		if end.Offset > 0 {
			unread[end.Partition] = end.Offset
		}
	})
	client, err := kgo.NewClient(kgo.SeedBrokers(k.brokers), kgo.ConsumeTopics(topic),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	if err != nil {
		return err
	}
	defer client.Close()
	for len(unread) > 0 {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		fetches.EachRecord(func(r *kgo.Record) {
			if !r.Attrs.IsControl() {
				visit(r)
			}
			if r.Offset+1 >= unread[r.Partition] {
				delete(unread, r.Partition)
			}
		})
	}
	return nil
}
