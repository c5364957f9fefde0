package snapshot

import (
	"bytes"
	"cmp"
	"context"
	"crypto/md5"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/encrypt"

	"github.com/edge/edge/internal/cluster/s3client"
	"github.com/edge/edge/internal/kafka/awsauth"
)

const (
	attempts   = 4
	firstPause = 100 * time.Millisecond
	listPage   = 1000
	// probeTimeout is how long a silent server can delay a start.
	probeTimeout = 3 * time.Second
	// For doubtFor after that, unless the server answers, a listing waits only for
	// doubtTimeout. Otherwise each step of the start would sit out its own deadline.
	doubtFor, doubtTimeout = 10 * time.Second, time.Second
)

// s3 is a prefix of a bucket on an S3 server.
type s3 struct {
	core           minio.Core
	bucket, prefix string
	encryption     encrypt.ServerSide
	secrets        *awsauth.Source
	timeout, pause time.Duration
	silentAt       atomic.Int64 // when the probe gave up, until a request succeeds
}

func newS3(location string, o Options) (*s3, error) {
	timeout := cmp.Or(o.Timeout, 30*time.Second)
	c, err := s3client.New(location, s3client.Options{
		Endpoint: o.Endpoint, Region: o.Region, CAFile: o.CAFile, PathStyle: o.PathStyle, Encryption: o.Encryption, KMSKey: o.KMSKey,
		AccessKey: o.AccessKey, SecretKey: o.SecretKey, InstanceCredentials: o.InstanceCredentials,
		RoleARN: o.RoleARN, ExternalID: o.ExternalID, Timeout: timeout,
	})
	if err != nil {
		return nil, err
	}
	return &s3{
		core: minio.Core{Client: c.Client}, bucket: c.Bucket, prefix: c.Prefix,
		encryption: c.Encryption, secrets: c.Credentials, timeout: timeout, pause: firstPause,
	}, nil
}

// retry runs a request, with a deadline each time, until it succeeds, is
// refused, or has failed too often without gaining anything.
func (s *s3) retry(ctx context.Context, verb, key string, request func(context.Context) (gained bool, err error)) error {
	for failures := 0; ; {
		limited, cancel := context.WithTimeout(ctx, s.timeout)
		gained, err := request(limited)
		cancel()
		if err == nil {
			s.silentAt.Store(0)
			return nil
		}
		if ctx.Err() != nil {
			err = ctx.Err()
			if errors.Is(err, context.DeadlineExceeded) {
				err = fmt.Errorf("%w: %w", ErrUnreachable, err)
			}
		} else if err = s.explain(err); errors.Is(err, ErrUnreachable) {
			if gained {
				failures = 0
				continue
			}
			failures++
			if failures < attempts {
				pause := s.pause << (failures - 1)
				select {
				case <-time.After(pause + rand.N(pause)):
				case <-ctx.Done():
				}
				continue
			}
		}
		return fmt.Errorf("%s s3://%s/%s%s at %s: %w", verb, s.bucket, s.prefix, key, s.core.EndpointURL(), err)
	}
}

// explain classes an error, and says what to do about it. It keeps only the
// text, less any secret that a server has echoed.
func (s *s3) explain(err error) error {
	text := s.secrets.Redact(err.Error())
	var response minio.ErrorResponse
	errors.As(err, &response)
	var certificate *tls.CertificateVerificationError
	switch status := response.StatusCode; {
	case errors.Is(err, ErrDamaged), errors.As(err, new(awsauth.NoneError)):
		return err
	case errors.As(err, new(x509.HostnameError)):
		return fmt.Errorf("%s; give --s3-endpoint a name that the certificate holds", text)
	case errors.As(err, new(x509.CertificateInvalidError)):
		return fmt.Errorf("%s; renew the server's certificate, or check this machine's clock", text)
	case errors.As(err, &certificate):
		return fmt.Errorf("%s; for a private CA, name its certificate with --s3-ca or AWS_CA_BUNDLE", text)
	case errors.Is(err, http.ErrSchemeMismatch):
		return errors.New("the server doesn't speak TLS; start the endpoint with http://")
	case status == http.StatusBadRequest && strings.Contains(text, "HTTP request") && strings.Contains(text, "HTTPS"):
		return errors.New("the server expects TLS; start the endpoint with https://")
	case slices.Contains(wrongRegion, response.Code) && strings.Contains(strings.ToLower(text), "region"), status == http.StatusMovedPermanently:
		return fmt.Errorf("the bucket is in another region (%s); set --s3-region to %s", text, cmp.Or(response.Region, "that one"))
	case response.Code == "RequestTimeTooSkewed":
		return errors.New("this machine's clock is too far from the server's; set it right")
	case response.Code == "NoSuchKey":
		return fs.ErrNotExist
	case response.Code == "NoSuchBucket":
		return fmt.Errorf("the bucket %q doesn't exist; create it, or correct its name", s.bucket)
	case response.Code == "InvalidRange":
		return fmt.Errorf("%w: an object shrank while it was read", ErrDamaged)
	case s.encryption != nil && status >= 400 && !awsauth.Passing(status) && strings.Contains(strings.ToUpper(response.Code+text), "KMS"):
		return fmt.Errorf("the server can't encrypt or decrypt (%s); check --s3-encryption and --s3-kms-key, and the right to use that key", text)
	case status == http.StatusForbidden || status == http.StatusUnauthorized:
		return fmt.Errorf("access denied (%s); check the credentials from %s, and their rights to list, get, put and delete", text, s.secrets.Name)
	case status < 300, awsauth.Passing(status), response.Code == "RequestTimeout":
		return fmt.Errorf("%w: %s", ErrUnreachable, text)
	}
	return fmt.Errorf("the server refused with status %d: %s", response.StatusCode, text)
}

// wrongRegion are the codes with which servers refuse a request that is signed for another region.
var wrongRegion = []string{"AuthorizationHeaderMalformed", "InvalidRegion", "IllegalLocationConstraintException"}

// probe lists, since rights may be limited to the prefix, and a HEAD's error has no reason.
func (s *s3) probe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	err := s.retry(ctx, "list", "", func(ctx context.Context) (bool, error) {
		for object := range s.core.ListObjectsIter(ctx, s.bucket, minio.ListObjectsOptions{Prefix: s.prefix, MaxKeys: 1}) {
			return false, object.Err
		}
		return false, ctx.Err()
	})
	if err != nil && ctx.Err() != nil {
		s.silentAt.Store(time.Now().UnixNano())
	}
	return err
}

func (s *s3) put(ctx context.Context, key string, data []byte) error {
	// S3 checks this sum before it stores anything.
	sum := md5.Sum(data)
	options := minio.PutObjectOptions{ServerSideEncryption: s.encryption, DisableContentSha256: true}
	return s.retry(ctx, "put", key, func(ctx context.Context) (bool, error) {
		// After a failure the transport may still read the body, while our caller reuses data.
		body := bytes.NewReader(bytes.Clone(data))
		_, err := s.core.PutObject(ctx, s.bucket, s.prefix+key, body, body.Size(), base64.StdEncoding.EncodeToString(sum[:]), "", options)
		return false, err
	})
}

// get goes on from where a response was cut. Should the object
// be replaced in between, the checksum that each one has tells.
func (s *s3) get(ctx context.Context, key string, buf []byte, limit int) ([]byte, error) {
	buf = buf[:0]
	most := 0
	err := s.retry(ctx, "get", key, func(ctx context.Context) (bool, error) {
		var options minio.GetObjectOptions
		if len(buf) > 0 {
			options.Set("Range", fmt.Sprintf("bytes=%d-", len(buf)))
		}
		body, info, header, err := s.core.GetObject(ctx, s.bucket, s.prefix+key, options)
		if err != nil {
			return false, err
		}
		defer body.Close()
		if header.Get("Content-Range") == "" {
			buf = buf[:0] // this is the whole object
		}
		end := int64(len(buf)) + info.Size
		buf = slices.Grow(buf, int(min(max(info.Size, 0), int64(limit)))+bytes.MinRead)
		if buf, err = readRest(body, buf, limit); len(buf) > 0 && int64(len(buf)) == end {
			return true, nil
		}
		gained := len(buf) > most
		most = max(most, len(buf))
		return gained, err
	})
	return buf, err
}

func (s *s3) head(ctx context.Context, key string, buf []byte) error {
	var options minio.GetObjectOptions
	options.Set("Range", fmt.Sprintf("bytes=0-%d", len(buf)-1))
	return s.retry(ctx, "get", key, func(ctx context.Context) (bool, error) {
		body, info, _, err := s.core.GetObject(ctx, s.bucket, s.prefix+key, options)
		if err != nil {
			return false, err
		}
		defer body.Close()
		if 0 <= info.Size && info.Size < int64(len(buf)) {
			return false, errShort
		}
		_, err = io.ReadFull(body, buf)
		return false, err
	})
}

func (s *s3) copy(ctx context.Context, from, to string) error {
	return s.retry(ctx, "copy", from, func(ctx context.Context) (bool, error) {
		info, err := s.core.Client.CopyObject(ctx,
			minio.CopyDestOptions{Bucket: s.bucket, Object: s.prefix + to, Encryption: s.encryption},
			minio.CopySrcOptions{Bucket: s.bucket, Object: s.prefix + from})
		if err == nil && info.ETag == "" {
			err = errors.New("the copy failed after it had begun") // S3 says so in the body of a 200
		}
		return false, err
	})
}

func (s *s3) remove(ctx context.Context, key string) error {
	return unlessMissing(s.retry(ctx, "delete", key, func(ctx context.Context) (bool, error) {
		return false, s.core.RemoveObject(ctx, s.bucket, s.prefix+key, minio.RemoveObjectOptions{})
	}))
}

func (s *s3) list(ctx context.Context, prefix string) ([]string, error) {
	keys, err := s.entries(ctx, prefix, true)
	return slices.DeleteFunc(keys, func(key string) bool { return key == "" || strings.HasSuffix(key, "/") }), err
}

func (s *s3) folders(ctx context.Context, prefix string) (names []string, err error) {
	keys, err := s.entries(ctx, prefix, false)
	for _, key := range keys {
		if name, ok := strings.CutSuffix(key, "/"); ok {
			names = append(names, name)
		}
	}
	return names, err
}

// entries lists a prefix. A page can't be resumed, so after a failure it asks for smaller ones.
func (s *s3) entries(ctx context.Context, prefix string, recursive bool) (keys []string, err error) {
	if time.Since(time.Unix(0, s.silentAt.Load())) < doubtFor {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, doubtTimeout)
		defer cancel()
	}
	options := minio.ListObjectsOptions{Prefix: s.prefix + prefix, Recursive: recursive, MaxKeys: listPage}
	err = s.retry(ctx, "list", prefix, func(ctx context.Context) (gained bool, err error) {
		for object := range s.core.ListObjectsIter(ctx, s.bucket, options) {
			if object.Err != nil {
				options.MaxKeys = max(options.MaxKeys/8, 1)
				return gained, object.Err
			}
			keys = append(keys, strings.TrimPrefix(object.Key, options.Prefix))
			if recursive && object.Key > options.StartAfter {
				options.StartAfter, gained = object.Key, true
			}
		}
		return gained, ctx.Err() // the iterator ends without a word when ctx does
	})
	slices.Sort(keys)
	return slices.Compact(keys), err
}
