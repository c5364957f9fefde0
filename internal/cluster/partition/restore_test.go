package partition

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/internal/cli/embedded"
	"github.com/edge/edge/internal/codec/changelog"
	"github.com/edge/edge/state"
	"github.com/edge/edge/testenv"
)

// history leaves a dead owner's directory, and a snapshot with a tail after it.
func (r *rig) history() (dir string, snapshotOffset int64) {
	dir = r.TempDir()
	p := r.own(0, inDir(dir))
	for range 2 {
		r.feed(100)
		r.sync(p)
		r.check(p.Snapshot(r.ctx))
	}
	r.feed(5)
	r.sync(p)
	snapshotOffset = p.Status().Snapshot.Offset
	kill(p)
	return dir, snapshotOffset
}

func (r *rig) restores(from string, options ...option) Restore {
	r.Helper()
	p := r.own(0, options...)
	got := r.reaches(p, Running).Restore
	if got.From != from {
		r.Fatalf("restored from %s, want %s", got.From, from)
	}
	r.feed(50)
	r.exact(p)
	kill(p)
	return got
}

func TestRestoresFromEachBase(t *testing.T) {
	r := newRig(t, 1)
	r.useSnapshots("s3://"+testenv.Bucket+"/"+r.name, r.S3Endpoint)
	r.restores(FromEmpty)
	dir, _ := r.history()
	if got := r.restores(FromSnapshot); got.Replayed < 6 || got.Replayed > 12 {
		t.Errorf("replayed %d records for a tail of 5 rows", got.Replayed)
	}
	r.restores(FromDisk, inDir(dir))
	r.check(r.snapshots.Delete(r.ctx, r.name))
	r.restores(FromChangelog, func(c *Config) { c.Memory = 4 << 10 })
}

func TestDiscardsADamagedFile(t *testing.T) {
	for name, damage := range map[string]func([]byte) []byte{
		"truncated": func(b []byte) []byte { return b[:len(b)/2] },
		"garbage":   func(b []byte) []byte { return bytes.Repeat([]byte("x"), len(b)) },
		"a digit":   func(b []byte) []byte { return bytes.ReplaceAll(b, []byte(`"n":5`), []byte(`"n":9`)) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 1)
			r.useSnapshots(t.TempDir(), "")
			dir, _ := r.history()
			path := filepath.Join(dir, "0.sqlite")
			data, err := os.ReadFile(path)
			r.check(err)
			r.check(os.WriteFile(path, damage(data), 0o600))
			r.restores(FromSnapshot, inDir(dir))
		})
	}
}

func TestFallsBackFromADamagedSnapshot(t *testing.T) {
	r, bucket := newRig(t, 1), t.TempDir()
	r.useSnapshots(bucket, "")
	r.history()
	all, err := r.snapshots.Partition(r.name, 0).List(r.ctx)
	r.check(err)
	for i, from := range []string{FromSnapshot, FromChangelog} {
		r.check(filepath.WalkDir(bucket, func(path string, d fs.DirEntry, err error) error {
			if err == nil && d.Name() == all[i].Chunks[0] {
				err = os.WriteFile(path, []byte("damaged"), 0o600)
			}
			return err
		}))
		if got := r.restores(from); got.Replayed < 37 {
			t.Errorf("replayed only %d records", got.Replayed)
		}
	}
}

func TestGoesOnWithoutS3(t *testing.T) {
	r := newRig(t, 1)
	s3, err := embedded.StartS3("")
	r.check(err)
	r.AccessKey, r.SecretKey = s3.AccessKey(), s3.SecretKey()
	r.useSnapshots("s3://"+testenv.Bucket, s3.Endpoint())
	r.history()
	s3.Close()
	r.restores(FromChangelog)
}

func TestTrimmedChangelog(t *testing.T) {
	r := newRig(t, 1)
	r.parse(counting)
	log := r.plan.Changelog()
	r.drop(log)
	r.CreateTopic(log, 1, "cleanup.policy=compact,delete", "retention.ms=-1") // Kafka trims no other kind
	r.useSnapshots(t.TempDir(), "")
	_, offset := r.history()

	r.trim(log, offset+1)
	p := r.follow(0)
	if s := r.reaches(p, Standby); s.Restore.From != FromSnapshot {
		t.Errorf("restored from %s", s.Restore.From)
	}
	kill(p)

	r.trim(log, offset+3)
	r.stops(r.own(0), "have been deleted", "do not add up")
	r.trim(log, r.ends(log)[log][0])
	r.stops(r.own(0), "have been deleted", "no checkpoint")
}

func TestRecoversFromAFailureAtEachStepOfARestore(t *testing.T) {
	r := newRig(t, 1)
	r.useSnapshots(t.TempDir(), "")
	r.history()
	for _, step := range []Step{StepDownloaded, StepLoaded, StepFenced, StepRestored} {
		fault := failAt(step)
		fault.armed.Store(true)
		p := r.own(0, fault.set, func(c *Config) { c.Memory = 1 << 10 })
		r.springs(fault)
		r.feed(10)
		r.exact(p)
		kill(p)
	}
}

func TestFileBetweenCheckpointsIsNotServed(t *testing.T) {
	r, pause := newRig(t, 1), pauseAt(StepLoaded)
	owner, standby := r.own(0), r.follow(0, pause.set, func(c *Config) { c.Memory = 4 << 10 })
	r.reaches(standby, Standby)
	pause.armed.Store(true)
	r.feed(100)
	r.exact(owner)
	r.springs(pause)
	if got, err := r.counts(true, standby); !errors.Is(err, ErrNotReady) {
		t.Errorf("served %v, %v", got, err)
	}
}

func TestSnapshotsComeByThemselvesAndSurviveFailures(t *testing.T) {
	for _, step := range []Step{StepImaged, StepSaved} {
		t.Run(string(step), func(t *testing.T) {
			r, fault := newRig(t, 1), failAt(step)
			r.useSnapshots(t.TempDir(), "")
			fault.armed.Store(true)
			p := r.own(0, fault.set, func(c *Config) { c.SnapshotInterval = 20 * time.Millisecond })
			r.springs(fault)
			r.feed(100)
			r.exact(p)
			r.eventually("a current snapshot", func() bool { s := p.Status(); return s.Snapshot.Offset == s.Checkpoint.Changelog.Next })
			if s := p.Status(); s.Snapshot.Failures != 1 || s.Reopens != 0 {
				t.Errorf("%+v", s)
			}
			r.feed(100)
			r.check(p.Close(r.ctx))
			if got := r.restores(FromSnapshot); got.Replayed != 0 {
				t.Errorf("Close left a tail of %d records", got.Replayed)
			}
		})
	}
}

func TestSkipsASnapshotOfADamagedFile(t *testing.T) {
	r := newRig(t, 1)
	r.useSnapshots(t.TempDir(), "")
	dir, _ := r.history()
	series := r.snapshots.Partition(r.name, 0)
	all, err := series.List(r.ctx)
	r.check(err)
	path := filepath.Join(dir, "newest")
	r.check(series.Restore(r.ctx, all[0], path, nil))
	data, err := os.ReadFile(path)
	r.check(err)
	m := all[0]
	m.Time = time.Now()
	_, err = series.Writer(m.Term+1).Save(r.ctx, bytes.NewReader(bytes.ReplaceAll(data, []byte(`"n":5`), []byte(`"n":9`))), m)
	r.check(err)

	p := r.own(0)
	r.feed(100)
	r.exact(p)
	if p.Status().Reopens == 0 {
		t.Error("the damage was never met")
	}
}

func TestChangelogThatEndsInAnUnfinishedTransaction(t *testing.T) {
	for name, aborted := range map[string]bool{"open": false, "aborted": true} {
		t.Run(name, func(t *testing.T) {
			r, pause := newRig(t, 1), pauseAt(StepProduced)
			p := r.own(0, pause.set)
			r.feed(100)
			r.exact(p)
			committed := maps.Clone(r.want)
			pause.armed.Store(true)
			r.feed(100)
			r.springs(pause)
			if aborted {
				w, err := p.fence(r.ctx)
				r.check(err)
				w.Close()
			}

			heir := r.follow(0)
			r.eventually("the committed counts", func() bool { got, _ := r.counts(true, heir); return maps.Equal(got, committed) })
			heir.Own(false)
			r.exact(heir)
		})
	}
}

// A leader that has been replaced, and doesn't know yet, can end a restore too soon.
func TestCommitsThatTheRestoreMissedAreRead(t *testing.T) {
	r, pause := newRig(t, 1), pauseAt(StepRestored)
	r.ran()
	pause.armed.Store(true)
	p := r.own(0, pause.set)
	r.springs(pause)
	missed := p.Status().Checkpoint
	missed.Records, missed.Changelog = 0, state.Mark{}
	for range 100 {
		missed.Number++
		r.check(changelog.Encode(&state.Batch{Checkpoint: missed}, func(key, value []byte) {
			r.ProduceTo(r.plan.Changelog(), 0, &kgo.Record{Key: key, Value: value})
		}))
	}
	pause.resume()
	if got := r.reaches(p, Running).Checkpoint.Number; got <= missed.Number {
		t.Errorf("it goes on from checkpoint %d, and the changelog had %d", got, missed.Number)
	}
	r.exact(p)
}
