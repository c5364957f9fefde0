package recovery

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/edge/edge/internal/engine/edit"
	"github.com/edge/edge/internal/kafka/topics"
	"github.com/edge/edge/internal/lang/eventtime"
)

// Choice says where to go on in a source topic if the cut's offsets don't. The zero value makes no choice.
type Choice struct {
	word string
	time time.Time
}

const (
	earliest    = "earliest"
	latest      = "latest"
	sameOffsets = "same-offsets"
	byTime      = "time"
)

// ParseChoice reads the value of --sources.
func ParseChoice(text string, now time.Time) (Choice, error) {
	if text == earliest || text == latest || text == sameOffsets {
		return Choice{word: text}, nil
	}
	if t, ok := eventtime.ParseInstant(text, now); ok {
		return Choice{byTime, t}, nil
	}
	return Choice{}, fmt.Errorf("expected earliest, latest, same-offsets or a time (%s), not %q", eventtime.InstantForms, text)
}

const choices = `Say where to resume, with --sources:
  earliest      from the first record. Right if the topic holds only what came after the cut; any that the cut has counted is counted again.
  latest        from the end. Nothing is counted twice, and what came between the cut and now is left out.
  same-offsets  from the cut's offsets. Exact if the topic is a copy with the same partitions and offsets, and wrong otherwise.
  a time        from the first record with that Kafka timestamp or later. For a mirror with other offsets; records near that time may be missed or counted twice.`

// source is how the recovered pipeline goes on in one of its source topics.
type source struct {
	topic string
	// was is the topic's name in the cut, if it is there.
	was string
	// id is empty for a topic that is gone.
	id string
	// next is nil if the cut's own offsets hold.
	next map[int32]int64
	// account explains all this to a person.
	account string
}

type sources []source

// extent is a source topic as it is now.
type extent struct {
	id           string
	starts, ends map[int32]int64
}

// topicOf returns the topic of an entry among a checkpoint's positions. A backfill has entries of its own.
func topicOf(key string) string {
	topic, _, _ := strings.Cut(key, edit.FeedMark)
	return topic
}

// resolveSources decides for each source topic, or says why a person has to.
// nothingResent tells that the cut holds the pipeline's last commits.
func (r *run) resolveSources(ctx context.Context, choice Choice, nothingResent bool) (all sources, err error) {
	var doubts []string
	names, err := r.sourceTopics(ctx)
	if err != nil {
		return nil, err
	}
	formerly := r.formerNames(names)
	for _, topic := range names {
		was, known := formerly[topic]
		if !known {
			all = append(all, source{topic: topic, account: "is new to the pipeline, and begins as its `start` says"})
			continue
		}
		now, err := r.measure(ctx, topic)
		if err != nil {
			return nil, err
		}
		s := source{topic: topic, was: was, id: now.id}
		if now.id == "" {
			if choice.word == "" {
				doubts = append(doubts, fmt.Sprintf("the source topic %q is gone, with whatever it had after the cut.", topic))
			}
			s.account = "is gone. If it comes again, it is read as a new topic"
			all = append(all, s)
			continue
		}
		doubt := r.doubt(s, now, nothingResent)
		switch {
		case doubt == "":
			s.account = "the same topic as in the cut; resumes from its offsets, with " + toRead(r.cut.Topics[was].Next, now)
			if choice.word != "" {
				s.account += " (--sources doesn't apply)"
			}
		case choice.word == "":
			doubts = append(doubts, fmt.Sprintf("the source topic %q %s.", topic, doubt))
		default:
			if err := r.choose(ctx, &s, now, choice); err != nil {
				return nil, fmt.Errorf("the source topic %q: %w", topic, err)
			}
			s.account = doubt + "; " + s.account
		}
		all = append(all, s)
	}
	if doubts != nil {
		return nil, fmt.Errorf("%s\nThe cut is of %s. %s", strings.Join(doubts, "\n"), when(r.cut), choices)
	}
	return all, nil
}

// sourceTopics returns those that the file names, and those that its patterns match, on Kafka or in the cut.
func (r *run) sourceTopics(ctx context.Context) ([]string, error) {
	existing, err := r.admin.ListTopics(ctx)
	if err != nil {
		return nil, fmt.Errorf("listing the topics: %w", err)
	}
	return r.Plan.TopicsAmong(slices.DeleteFunc(slices.AppendSeq(existing.Names(), maps.Keys(r.cut.Topics)), func(key string) bool {
		return key != topicOf(key) || key == r.Plan.Shuffle()
	})), nil
}

// formerNames returns the name that each source topic has in the cut. If the file
// has replaced topics, as with a mirror's prefix, its new ones have one too: "" if it is unclear which.
func (r *run) formerNames(now []string) map[string]string {
	names := map[string]string{}
	var gone, added []string
	for key := range r.cut.Topics {
		if key == topicOf(key) && key != r.Plan.Shuffle() && !slices.Contains(now, key) {
			gone = append(gone, key)
		}
	}
	for _, topic := range now {
		if _, ok := r.cut.Topics[topic]; ok {
			names[topic] = topic
		} else if len(gone) > 0 {
			added, names[topic] = append(added, topic), ""
		}
	}
	if len(gone) == 1 && len(added) == 1 {
		names[added[0]] = gone[0]
	}
	return names
}

// measure returns the zero extent for a topic that is gone, if only a pattern asks for it.
func (r *run) measure(ctx context.Context, topic string) (e extent, err error) {
	described, found, err := topics.Find(ctx, r.client, topic)
	if err != nil || !found && !slices.Contains(r.Plan.Topics(), topic) {
		return e, err
	} else if !found {
		return e, fmt.Errorf("the source topic %q does not exist: create it, or correct `topic` in the pipeline", topic)
	}
	e.id = described.ID.String()
	if e.starts, err = topics.Offsets(ctx, topic, r.admin.ListStartOffsets); err != nil {
		return e, err
	}
	e.ends, err = topics.Offsets(ctx, topic, r.admin.ListEndOffsets)
	return e, err
}

// doubt says why the cut's offsets can't simply be used, if they can't.
func (r *run) doubt(s source, now extent, nothingResent bool) string {
	switch {
	case s.was != s.topic || r.cut.Topics[s.was].TopicID != now.id:
		return "has another topic id than in the cut, so its offsets may mean other records"
	case !nothingResent && slices.Contains(r.Plan.OutputTopics(), s.topic):
		return "is also an output, so it would be read with the records that are sent again and those that they repeat"
	}
	if err := r.checkOffsets(s, now); err != nil {
		return "has lost records: " + err.Error()
	}
	return ""
}

// checkOffsets fails unless the topic has all that the cut has yet to read of it.
func (r *run) checkOffsets(s source, now extent) error {
	for _, key := range slices.Sorted(maps.Keys(r.cut.Topics)) {
		if topicOf(key) != s.was {
			continue
		}
		next := r.cut.Topics[key].Next
		for p := range int32(max(len(now.ends), len(next))) {
			end, exists := now.ends[p]
			switch {
			case !exists:
				return fmt.Errorf("it has %s, and had %d", partitions(len(now.ends)), len(next))
			case next[p] < now.starts[p]:
				return fmt.Errorf("the cut has yet to read offsets %d to %d of partition %d, which are deleted", next[p], now.starts[p]-1, p)
			case next[p] > end:
				return fmt.Errorf("the cut has read partition %d up to offset %d, and it ends at %d", p, next[p], end)
			}
		}
	}
	return nil
}

// choose applies the person's choice.
func (r *run) choose(ctx context.Context, s *source, now extent, choice Choice) (err error) {
	before := r.cut.Topics[s.was]
	if choice.word == sameOffsets {
		if s.was == "" {
			return errors.New("the file has replaced several topics, so it is unclear whose offsets it should get: choose another value of --sources")
		}
		if err := r.checkOffsets(*s, now); err != nil {
			return fmt.Errorf("--sources same-offsets is impossible, as %w", err)
		}
		s.account = "resumes from the cut's offsets, with " + toRead(before.Next, now) + ". That is exact only if it is a copy with the same offsets"
		return nil
	}
	for key := range r.cut.Topics {
		if key != s.was && topicOf(key) == s.was {
			return errors.New("the cut was taken during a backfill of it, which can go on only at the same offsets: use --sources same-offsets, or another cut with --at")
		}
	}
	var from, price string
	switch choice.word {
	case earliest:
		s.next, from, price = now.starts, "its first record", "Any that the cut has counted is counted again, unless the cut's watermark makes it late"
	case latest:
		s.next, from, price = now.ends, "its end", "What came between the cut and now is left out"
	default:
		s.next, err = topics.Offsets(ctx, s.topic, func(ctx context.Context, names ...string) (kadm.ListedOffsets, error) {
			return r.admin.ListOffsetsAfterMilli(ctx, max(choice.time.UnixMilli(), 0), names...)
		})
		from, price = eventtime.Format(choice.time.UnixMilli()), "Records near that time may be missed or counted twice"
	}
	if s.was == s.topic && before.TopicID == now.id {
		// In the very same topic it is known what has been counted.
		s.next, price = maps.Clone(s.next), "It doesn't go back before the cut's offsets, and what it skips is not counted"
		for p, offset := range s.next {
			s.next[p] = min(max(offset, before.Next[p]), now.ends[p])
		}
	}
	s.account = fmt.Sprintf("resumes from %s, with %s. %s", from, toRead(s.next, now), price)
	return err
}

func toRead(next map[int32]int64, now extent) string {
	var n int64
	for p, end := range now.ends {
		n += end - next[p]
	}
	if n == 0 {
		return "nothing to read yet"
	}
	return "about " + humanize.Comma(n) + " to read"
}
