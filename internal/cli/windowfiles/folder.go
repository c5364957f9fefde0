package windowfiles

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/edge/edge/internal/cluster/s3client"
	"github.com/edge/edge/internal/kafka/awsauth"
	"github.com/edge/edge/mirror"
)

const (
	requestTimeout = 30 * time.Second
	// slowestUpload, in bytes a second, gives a large file its deadline.
	slowestUpload = 100 << 10
)

// Folder is where one store's files go.
type Folder interface {
	// open fails with [fs.ErrNotExist] for a missing file.
	open(ctx context.Context, name string) (io.ReadCloser, error)
	// put stores all that fill writes, or nothing.
	put(ctx context.Context, name string, fill func(io.Writer) error) error
}

// IsLocation reports whether text is one for [Open], as opposed to another target's URL.
func IsLocation(text string) bool {
	return strings.HasPrefix(text, "s3://") || strings.HasPrefix(text, "file://") || text != "" && !strings.ContainsAny(text, ":@=")
}

// Open returns the store's folder under s3://BUCKET/PREFIX, or under a directory. It contacts nothing yet.
func Open(location, store string, o s3client.Options) (Folder, error) {
	if rest, ok := strings.CutPrefix(location, "s3://"); ok {
		o.Timeout = requestTimeout
		client, err := s3client.New(rest+"/"+url.PathEscape(store), o)
		return bucket{client}, err
	}
	return directory(filepath.Join(strings.TrimPrefix(location, "file://"), url.PathEscape(store))), nil
}

type directory string

func (d directory) open(_ context.Context, name string) (io.ReadCloser, error) {
	return os.Open(filepath.Join(string(d), name))
}

func (d directory) put(_ context.Context, name string, fill func(io.Writer) error) error {
	if err := os.MkdirAll(string(d), 0o777); err != nil {
		return mirror.Refusal{Err: err}
	}
	// Readers of such folders skip names that begin with a dot.
	file, err := os.OpenFile(filepath.Join(string(d), ".unfinished-"+rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(fill(file), file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), filepath.Join(string(d), name)); err != nil {
		return err
	}
	// A file's name must be durable before the cursor passes it.
	folder, err := os.Open(string(d))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

type bucket struct{ *s3client.Client }

func (b bucket) open(ctx context.Context, name string) (io.ReadCloser, error) {
	body, _, _, err := minio.Core{Client: b.Client.Client}.GetObject(ctx, b.Bucket, b.Prefix+name, minio.GetObjectOptions{})
	return body, b.classify(err)
}

// put goes by way of a file, since S3 needs to know the size first.
func (b bucket) put(ctx context.Context, name string, fill func(io.Writer) error) error {
	file, err := os.CreateTemp("", "edge-window-")
	if err != nil {
		return err
	}
	defer file.Close()
	if err := errors.Join(os.Remove(file.Name()), fill(file)); err != nil {
		return err
	}
	size, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout+time.Duration(size/slowestUpload)*time.Second)
	defer cancel()
	_, err = b.PutObject(ctx, b.Bucket, b.Prefix+name, io.NewSectionReader(file, 0, size), size,
		minio.PutObjectOptions{ServerSideEncryption: b.Encryption, DisableMultipart: true, DisableContentSha256: true, SendContentMd5: true})
	return b.classify(err)
}

func (b bucket) classify(err error) error {
	if err == nil {
		return nil
	}
	response, _ := errors.AsType[minio.ErrorResponse](err)
	plain := fmt.Errorf("s3://%s/%s: %s", b.Bucket, b.Prefix, b.Credentials.Redact(err.Error()))
	switch {
	case response.Code == "NoSuchKey":
		return fs.ErrNotExist
	case response.Code == "RequestTimeout":
	case errors.As(err, new(awsauth.NoneError)), response.StatusCode >= 300 && !awsauth.Passing(response.StatusCode):
		return mirror.Refusal{Err: plain}
	}
	return plain
}
