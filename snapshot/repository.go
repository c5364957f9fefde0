// Package snapshot copies a file to a bucket or a directory, and back.
//
// A snapshot is some chunks of up to 1 MiB, each compressed and named by its
// SHA-256, and a manifest that lists them, written last and never altered:
//
//	PIPELINE/PARTITION/manifests/CHANGELOG_OFFSET_TERM_TIME_CHECKSUM.json
//	PIPELINE/PARTITION/chunks/CHANGELOG/TERM/SHA256
//
// In format 1, a chunk is a MiB of the file, and each term of ownership has
// copies of its own. In format 2, a chunk is any pages that changed, and later
// snapshots of any term build on it. Either way an owner prunes with no lock,
// while an old one that hasn't noticed does the same.
//
// A snapshot is restored whole ([Series.Restore]), used while it arrives
// ([Series.Download]), or read in place ([Cache]).
package snapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

var (
	// ErrUnreachable means that the server is down, slow or overloaded: try again later.
	ErrUnreachable = errors.New("the snapshot store is unreachable")
	// ErrDamaged means that part of a snapshot is missing or altered: try another one.
	ErrDamaged = errors.New("the snapshot is damaged")
	// ErrNewerFormat means that a later version of edge wrote a snapshot.
	ErrNewerFormat = errors.New("the snapshot has a newer format")
)

// Options configure a repository. The zero value is valid, and only what to keep matters to a directory.
//
// Credentials come from the first of these that is set up: AccessKey,
// AWS_ACCESS_KEY_ID, AWS_WEB_IDENTITY_TOKEN_FILE, the AWS profile files, and
// the instance if InstanceCredentials allows. Requests are never anonymous.
type Options struct {
	// Endpoint is the server's URL. The default is AWS_ENDPOINT_URL_S3, then AWS_ENDPOINT_URL, then Amazon's.
	Endpoint string
	// Region defaults to AWS_REGION, then AWS_DEFAULT_REGION, then what the server says of the bucket.
	Region string
	// PathStyle puts the bucket in the URL's path, which is the default outside the big clouds.
	PathStyle bool
	// CAFile names PEM certificates to trust besides the system's. The default is AWS_CA_BUNDLE.
	CAFile string
	// Encryption asks for server-side encryption: "AES256" or "aws:kms". The default is the bucket's own.
	Encryption string
	// KMSKey is the key for "aws:kms", if not the account's default.
	KMSKey string
	// AccessKey and SecretKey are fixed credentials.
	AccessKey, SecretKey string
	// InstanceCredentials allows asking the cloud's metadata service for the machine's or container's role.
	InstanceCredentials bool
	// RoleARN names a role to assume with those credentials, and ExternalID is what its trust policy may ask for.
	RoleARN, ExternalID string
	// Timeout limits each request, of about 1 MiB at most. The default is 30 s.
	// A request is tried four times, and a download for as long as it gains bytes.
	Timeout time.Duration
	// Keep is how many of the newest cuts pruning leaves, and of each partition's
	// newest snapshots. The default is 3.
	Keep int
	// KeepHourly and KeepDaily also leave the newest cut of each of the last so
	// many hours and days that have one, in UTC.
	KeepHourly, KeepDaily int
}

// bucket is where objects are kept. Keys have slashes, and a prefix ends in one.
type bucket interface {
	// put stores all of an object or none of it.
	put(ctx context.Context, key string, data []byte) error
	// get reads an object into buf's memory. A missing one is
	// fs.ErrNotExist, and one longer than limit is ErrDamaged.
	get(ctx context.Context, key string, buf []byte, limit int) ([]byte, error)
	// head fills buf with the start of an object. A shorter one is ErrDamaged.
	head(ctx context.Context, key string, buf []byte) error
	// copy duplicates an object without downloading it.
	copy(ctx context.Context, from, to string) error
	// remove succeeds on a missing object too.
	remove(ctx context.Context, key string) error
	// list returns the keys under a prefix, less the prefix, in order.
	list(ctx context.Context, prefix string) ([]string, error)
	// folders returns the names one level under a prefix that have more below them.
	folders(ctx context.Context, prefix string) ([]string, error)
}

// At most so many chunks, at up to 2 MiB each, are in memory for all partitions
// together. The limits are separate so that slow uploads can't delay a restore,
// nor bulk downloads what somebody is waiting for.
const (
	uploads   = 4
	downloads = 8
	bulk      = 16
)

// Repository holds the snapshots of any number of pipelines. It is safe for concurrent use.
type Repository struct {
	bucket          bucket
	keep            int
	retention       retention
	cuts            cutCache
	up, down, ahead limiter
	// damaged holds the keys of chunks that failed their check, so that no writer builds on them.
	damaged sync.Map
}

// Open opens s3://BUCKET/PREFIX, or a directory, which it creates if need be.
// With [ErrUnreachable] it also returns the repository, which works once the server does.
func Open(ctx context.Context, location string, o Options) (*Repository, error) {
	r := &Repository{keep: cmp.Or(o.Keep, 3), up: make(limiter, uploads), down: make(limiter, downloads), ahead: make(limiter, bulk)}
	r.retention = retention{r.keep, o.KeepHourly, o.KeepDaily}
	var err error
	switch scheme, rest, isURL := strings.Cut(location, "://"); {
	case min(o.Keep, o.KeepHourly, o.KeepDaily) < 0 || o.Timeout < 0:
		err = errors.New("the number to keep and the timeout can't be negative")
	case isURL && strings.EqualFold(scheme, "s3"):
		var s *s3
		if s, err = newS3(rest, o); err == nil {
			r.bucket, err = s, s.probe(ctx)
		}
	case isURL || location == "":
		err = errors.New("the location must be s3://BUCKET/PREFIX or a directory; a server's URL goes in --s3-endpoint")
	default:
		r.bucket, err = newDirectory(location)
	}
	if err == nil {
		return r, nil
	}
	if !errors.Is(err, ErrUnreachable) {
		r = nil
	}
	return r, fmt.Errorf("open snapshots: %w", err)
}

// Series is the snapshots of one partition.
type Series struct {
	repo      *Repository
	pipeline  string
	partition int32
	prefix    string
}

// Partition returns the snapshots of a pipeline's partition.
func (r *Repository) Partition(pipeline string, p int32) *Series {
	return &Series{repo: r, pipeline: pipeline, partition: p, prefix: fmt.Sprintf("%s%d/", pipelinePrefix(pipeline), p)}
}

// pipelinePrefix is one level of a key, whatever the name.
func pipelinePrefix(name string) string {
	if strings.Trim(name, ".") == "" {
		return cmp.Or(strings.Repeat("%2E", len(name)), "%") + "/"
	}
	return url.QueryEscape(name) + "/"
}

// Pipelines returns, in order, the names of the pipelines that have snapshots.
func (r *Repository) Pipelines(ctx context.Context) ([]string, error) {
	folders, err := r.bucket.folders(ctx, "")
	if err != nil {
		return nil, err
	}
	var names []string
	for _, folder := range folders {
		name, _ := url.QueryUnescape(folder)
		if pipelinePrefix(name) != folder+"/" {
			continue // someone else's
		}
		partitions, err := r.Partitions(ctx, name)
		if err != nil {
			return nil, err
		}
		if len(partitions) > 0 {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, nil
}

// Partitions returns, in order, the partitions of a pipeline that have snapshots.
func (r *Repository) Partitions(ctx context.Context, pipeline string) ([]int32, error) {
	folders, err := r.partitionFolders(ctx, pipeline)
	if err != nil {
		return nil, err
	}
	var partitions []int32
	for _, p := range folders {
		names, err := r.Partition(pipeline, p).manifestNames(ctx)
		if err != nil {
			return nil, err
		}
		if len(names) > 0 {
			partitions = append(partitions, p)
		}
	}
	return partitions, nil
}

// partitionFolders returns, in order, the partitions of a pipeline that have any object.
func (r *Repository) partitionFolders(ctx context.Context, pipeline string) (partitions []int32, err error) {
	folders, err := r.bucket.folders(ctx, pipelinePrefix(pipeline))
	for _, folder := range folders {
		if p, err := strconv.ParseInt(folder, 10, 32); err == nil && folder == strconv.FormatInt(p, 10) {
			partitions = append(partitions, int32(p))
		}
	}
	slices.Sort(partitions)
	return partitions, err
}

// Delete removes every snapshot of a pipeline that isn't running.
func (r *Repository) Delete(ctx context.Context, pipeline string) error {
	prefix := pipelinePrefix(pipeline)
	keys, err := r.bucket.list(ctx, prefix)
	if err != nil {
		return err
	}
	// Cuts go first and manifests next, so that an interruption leaves none without what it names.
	cuts := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return !strings.HasPrefix(key, cutsFolder) })
	if err := r.remove(ctx, prefix, cuts); err != nil {
		return err
	}
	for _, kind := range []string{manifestsFolder, chunksFolder} {
		doomed := slices.DeleteFunc(slices.Clone(keys), func(key string) bool {
			partition, rest, _ := strings.Cut(key, "/")
			return strings.Trim(partition, "0123456789") != "" || !strings.HasPrefix(rest, kind)
		})
		if err := r.remove(ctx, prefix, doomed); err != nil {
			return err
		}
	}
	return nil
}

func (r *Repository) remove(ctx context.Context, prefix string, keys []string) error {
	return r.up.each(ctx, len(keys), func(ctx context.Context, i int) error { return r.bucket.remove(ctx, prefix+keys[i]) })
}

// limiter bounds the work that its callers do together.
type limiter chan struct{}

// do calls f in its turn. With a nil limiter that is at once.
func (l limiter) do(ctx context.Context, f func() error) error {
	if l == nil {
		return f()
	}
	return l.each(ctx, 1, func(context.Context, int) error { return f() })
}

// maxWait is the longest wait for a turn. Without it, stalled requests would hold
// up each partition for as long as all before it, while its WAL grows.
const maxWait = time.Minute

var errStalled = fmt.Errorf("%w: other requests to it have stalled", ErrUnreachable)

// each calls f for 0 to n-1 in parallel, until the first error.
func (l limiter) each(parent context.Context, n int, f func(ctx context.Context, i int) error) error {
	g, ctx := errgroup.WithContext(parent)
	for i := 0; i < n && ctx.Err() == nil; i++ {
		select {
		case l <- struct{}{}:
			g.Go(func() error {
				defer func() { <-l }()
				return f(ctx, i)
			})
		case <-time.After(maxWait):
			g.Go(func() error { return errStalled })
			<-ctx.Done()
		case <-ctx.Done():
		}
	}
	return cmp.Or(g.Wait(), parent.Err())
}
