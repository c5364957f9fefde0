package recovery

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/internal/cli/reset"
	"github.com/edge/edge/internal/kafka/broker"
	"github.com/edge/edge/internal/kafka/topics"
	"github.com/edge/edge/internal/test/acceptance"
	"github.com/edge/edge/internal/test/oracle"
	"github.com/edge/edge/snapshot"
	"github.com/edge/edge/testenv"
)

// rig is a pipeline that snapshots to a directory.
type rig struct {
	*acceptance.Cluster
	t      *testing.T
	bucket string
	said   strings.Builder // by the last job
}

func newRig(t *testing.T, pipeline string) *rig {
	t.Parallel()
	r := &rig{Cluster: acceptance.NewCluster(t, pipeline), t: t, bucket: t.TempDir()}
	r.Config.Snapshots, r.Config.S3.Keep = r.bucket, 10
	return r
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) refuses(err error, mentions ...string) {
	r.t.Helper()
	for _, want := range mentions {
		if err == nil || !strings.Contains(err.Error(), want) {
			r.t.Fatalf("got %v; want a mention of %q", err, want)
		}
	}
}

func (r *rig) job() Job {
	repository, err := snapshot.Open(r.t.Context(), r.bucket, snapshot.Options{Keep: math.MaxInt32})
	r.check(err)
	r.said.Reset()
	return Job{
		Plan: r.Plan(), Kafka: []kgo.Opt{kgo.SeedBrokers(r.Brokers...)}, Snapshots: repository,
		StateDir: r.t.TempDir(), Memory: 16 << 20, Out: io.MultiWriter(&r.said, r.t.Output()),
	}
}

func (r *rig) hasSaid(mentions ...string) {
	r.t.Helper()
	for _, want := range mentions {
		if !strings.Contains(r.said.String(), want) {
			r.t.Errorf("it didn't say %q", want)
		}
	}
}

// run processes all input, and stops cleanly.
func (r *rig) run() {
	m := r.Start()
	m.Settle()
	m.Stop()
}

func (r *rig) changelog() broker.Topic {
	topic, _, err := topics.Find(r.t.Context(), broker.Client{Client: r.Client()}, r.Plan().Changelog())
	r.check(err)
	return topic
}

var errKilled = errors.New("killed")

// killAtEachStep runs a job again and again, and ends it a step later each time.
func (r *rig) killAtEachStep(command string, do func(Job) error) {
	for _, step := range []Step{StepVerified, StepUnguarded, StepLocked, StepDeleted, StepCreated, StepWritten, StepStored, StepUnlocked} {
		job := r.job()
		job.AtStep = func(reached Step) error {
			if reached == step {
				return errKilled
			}
			return nil
		}
		if err := do(job); !errors.Is(err, errKilled) {
			r.t.Fatalf("before the step %s: %v", step, err)
		}
		if step != StepVerified && step != StepUnguarded && step != StepUnlocked {
			_, err := r.TryStart()
			r.refuses(err, command, "has not finished")
		}
	}
	r.check(do(r.job()))
}

var someInput = oracle.Shape{Partitions: 3, Records: 900, Keys: 12}

func TestAResizeLosesAndRepeatsNothing(t *testing.T) {
	r := newRig(t, acceptance.EveryOperator)
	in := r.Generate(1, someInput)
	in.Produce(0.3)
	r.run()
	in.Produce(0.3)
	r.killAtEachStep("edge resize", func(j Job) error { return j.Resize(t.Context(), 7) })
	r.hasSaid("7 partitions already")

	// This run stores no cut, and ends with frames on their way. Its file has the next number already.
	r.Config.Snapshots = ""
	m := r.Start()
	r.ExpectExactlyOnce(m)
	in.Produce(0.5)
	m.Stop()
	r.Text += "partitions: 2\n"
	r.check(r.job().Resize(t.Context(), 2))
	r.hasSaid("from 7 partitions to 2", "runs here for a moment")

	in.Produce(1)
	r.Config.Snapshots = r.bucket
	m = r.Start()
	r.ExpectExactlyOnce(m)
	if status := m.Get("/status", ""); strings.Count(status, `"from":"snapshot"`) != 2 {
		t.Errorf("the partitions didn't start from the resize's snapshots: %s", status)
	}
}

func TestARecoveryEndsAsAnUnbrokenRun(t *testing.T) {
	r := newRig(t, acceptance.EveryOperator+"partitions: 4\n")
	in := r.Generate(2, someInput)
	in.Produce(0.3)
	m := r.Start()
	m.Settle()
	in.Produce(0.3)
	r.check(m.Snapshot(t.Context())) // under load
	at := time.Now()
	in.Produce(0.5)
	m.Settle()
	r.refuses(r.job().Recover(t.Context(), at, Choice{}), "is running")
	m.Stop()

	r.killAtEachStep("edge recover", func(j Job) error { return j.Recover(t.Context(), at, Choice{}) })
	r.hasSaid(r.Plan().Changelog(), "will be sent again", r.Topic("minutes"), r.Plan().Rejected())
	cuts, _, err := r.Snapshots().Cuts(t.Context(), r.Plan().Name)
	r.check(err)
	for _, c := range cuts[len(cuts)-2:] {
		if c.HeldBefore != "recovery" {
			t.Errorf("the cut of %v is not held", c.Time)
		}
	}

	in.Produce(1)
	r.Config.Snapshots = "" // The changelog alone holds the state.
	r.ExpectTables(r.Start())
}

const bank = `
name: bank
tables:
  totals:
    topic: payments
    group_by: account
    aggregate:
      cents: sum(cents)
`

// pay writes one record of so many cents to each of two partitions, a second apart from the epoch of the test.
func (r *rig) pay(cents ...int) {
	for _, n := range cents {
		for p := range int32(2) {
			record := testenv.Record("", fmt.Sprintf(`{"account":"ann","cents":%d}`, n))
			record.Timestamp = paidAt(n)
			r.ProduceTo(r.Plan().Topics()[0], p, record)
		}
	}
}

var began = time.Now().Add(-time.Hour).Truncate(time.Second)

func paidAt(cents int) time.Time { return began.Add(time.Duration(cents) * time.Second) }

func newBank(t *testing.T) *rig {
	r := newRig(t, bank)
	r.CreateTopic(r.Topic("payments"), 2)
	r.pay(1, 2)
	r.run()
	return r
}

func (r *rig) expectCents(perPartition int) {
	r.t.Helper()
	m := r.Start()
	defer m.Stop()
	if got := m.Get("/stores/totals/key/ann?fresh=true", ""); !strings.Contains(got, fmt.Sprintf(`"cents":%d}`, 2*perPartition)) {
		r.t.Errorf("got %s; want %d cents", got, 2*perPartition)
	}
}

func TestOnOtherTopicsThePersonChooses(t *testing.T) {
	for name, test := range map[string]struct {
		sources, topic string
		copied         []int
		want           int
	}{
		"a copy":           {sameOffsets, "", []int{1, 2, 10}, 113},
		"a renamed copy":   {sameOffsets, "mirrored", []int{1, 2, 10}, 113},
		"only new records": {earliest, "", []int{10, 20}, 133},
		"from the end":     {latest, "", []int{1, 2, 10}, 103},
		"from a time":      {paidAt(3).Format(time.RFC3339), "", []int{2, 10, 20}, 133},
		"after the last":   {paidAt(50).Format(time.RFC3339), "mirrored", []int{2, 10}, 103},
	} {
		t.Run(name, func(t *testing.T) {
			r := newBank(t)
			r.LoseKafka()
			topic := cmp.Or(test.topic, "payments")
			r.Edit(strings.Replace(bank, "payments", topic, 1))
			r.refuses(r.job().Recover(t.Context(), time.Time{}, Choice{}), "does not exist")
			r.CreateTopic(r.Topic(topic), 2)
			r.refuses(r.job().Recover(t.Context(), time.Time{}, Choice{word: sameOffsets}), "up to offset 2, and it ends at 0")
			r.pay(test.copied...)
			r.refuses(r.job().Recover(t.Context(), time.Time{}, Choice{}), "--sources", earliest, latest, sameOffsets, "a time")

			choice, err := ParseChoice(test.sources, time.Now())
			r.check(err)
			for range 2 {
				r.check(r.job().Recover(t.Context(), time.Time{}, choice))
			}
			r.pay(100)
			r.expectCents(test.want)
		})
	}
}

func TestARecoveryTakesBackAReset(t *testing.T) {
	r := newBank(t)
	r.check(reset.Job{Plan: r.Plan(), Kafka: r.Client(), Out: io.Discard}.Run(t.Context()))
	r.check(r.job().Recover(t.Context(), time.Time{}, Choice{}))
	for _, topic := range []string{r.Plan().Changelog(), r.Plan().Shuffle()} {
		r.check(topics.Delete(t.Context(), broker.Client{Client: r.Client()}, topic))
	}
	_, err := r.TryStart()
	r.refuses(err, "edge recover", "edge reset")
}

func TestWhatFollowsTheCutIsProcessedByTheGivenFile(t *testing.T) {
	r := newBank(t)
	at := time.Now()
	r.pay(10, 1000)
	r.run()
	r.Edit(bank + "    where: cents < 1000\n")
	r.check(r.job().Recover(t.Context(), at, Choice{}))
	r.expectCents(13)
}

func TestRecordsDeletedSinceTheCutAreNotPassedOverInSilence(t *testing.T) {
	r := newBank(t)
	r.pay(10, 20)
	var offsets kadm.Offsets
	offsets.AddOffset(r.Topic("payments"), 1, 3, -1)
	_, err := r.Admin().DeleteRecords(t.Context(), offsets)
	r.check(err)
	r.refuses(r.job().Recover(t.Context(), time.Time{}, Choice{}), "offsets 2 to 2 of partition 1", "--sources")
	r.check(r.job().Recover(t.Context(), time.Time{}, Choice{word: earliest}))
	r.expectCents(28) // Partition 0 counts nothing twice, and partition 1 lacks its 10.
}

func TestARefusalChangesNothing(t *testing.T) {
	r := newBank(t)
	before := r.changelog().ID
	recover := func(j Job, at time.Time) error { return j.Recover(t.Context(), at, Choice{}) }

	job := r.job()
	job.Answers = strings.NewReader("no\n")
	r.refuses(recover(job, time.Time{}), "nothing was deleted")
	r.hasSaid("no output is sent again")
	r.refuses(job.Resize(t.Context(), 3), "nothing was deleted")
	r.refuses(recover(r.job(), began), "no cut from before")

	for edit, want := range map[string]string{
		bank + "partitions: 5\n":                          "edge resize",
		strings.Replace(bank, "sum(", "max(", 1):          "cents",
		strings.Replace(bank, "name: bank", "name: x", 1): "no snapshots",
	} {
		r.Edit(edit)
		r.refuses(recover(r.job(), time.Time{}), want)
	}
	r.Edit(bank)

	r.check(filepath.WalkDir(filepath.Join(r.bucket, r.Plan().Name, "1"), func(path string, e os.DirEntry, err error) error {
		if err != nil || e.IsDir() || strings.HasSuffix(path, ".json") {
			return err
		}
		return os.WriteFile(path, []byte("rubbish"), 0o600)
	}))
	r.refuses(recover(r.job(), time.Time{}), "partition 1", "damaged", "--at")
	r.refuses(r.job().Resize(t.Context(), 3), "nothing was resized", "damaged")

	if r.changelog().ID != before {
		t.Error("the changelog was replaced")
	}
	r.expectCents(3)
}

func TestAHalfDoneJobGoesOnOnlyFromItsOwnCut(t *testing.T) {
	r := newBank(t)
	setting := "3600000"
	_, err := r.Admin().AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "delete.retention.ms", Value: &setting}}, r.Plan().Changelog())
	r.check(err)
	killed := func() Job {
		job := r.job()
		job.AtStep = func(s Step) error { return map[Step]error{StepDeleted: errKilled}[s] }
		return job
	}
	r.refuses(killed().Resize(t.Context(), 3), "killed", "Run it again")
	elsewhere := r.job()
	elsewhere.Snapshots, err = snapshot.Open(t.Context(), t.TempDir(), snapshot.Options{})
	r.check(err)
	r.refuses(elsewhere.Resize(t.Context(), 3), "from a cut that is not there")

	// A recovery may take over from a resize, and then no resize from it.
	r.refuses(killed().Recover(t.Context(), time.Time{}, Choice{}), "killed")
	r.check(r.job().Recover(t.Context(), time.Time{}, Choice{}))
	r.refuses(killed().Recover(t.Context(), time.Time{}, Choice{}), "killed")
	r.refuses(r.job().Resize(t.Context(), 3), "`edge recover` has begun")
	r.check(r.job().Recover(t.Context(), time.Time{}, Choice{}))

	settings, err := topics.OwnSettings(t.Context(), broker.Client{Client: r.Client()}, r.Plan().Changelog())
	if err != nil || settings["delete.retention.ms"] != setting || settings["retention.ms"] != "" {
		t.Errorf("the new changelog has the settings %v, %v", settings, err)
	}
	r.expectCents(3)
}
