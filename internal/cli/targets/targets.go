// Package targets has the databases and the webhook that edge mirror writes to.
package targets

import (
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"

	"github.com/edge/edge/mirror"
)

// Target is a [mirror.Target] that holds connections.
type Target interface {
	mirror.Target
	io.Closer
}

// Options are the flags that choose and set up a target.
type Options struct {
	URL string
	// Store and StateDir give the defaults of Table, Prefix and CursorFile.
	Store, StateDir           string
	Table, Prefix, CursorFile string
	// Password replaces the URL's. Secret signs a webhook's requests.
	Password, Secret string
}

// Open checks the options, and contacts nothing yet. It also returns the target's
// name for the log. Neither that nor any error has a secret in it.
func Open(o Options) (t Target, name string, err error) {
	u, err := url.Parse(o.URL)
	if err != nil || u.Host == "" && u.RawQuery == "" {
		return nil, "", errors.New("--to must be a URL such as postgres://USER@HOST/DATABASE; " + escapeHint)
	}
	open, flag := openWebhook, "--cursor-file"
	switch u.Scheme {
	case "postgres", "postgresql":
		open, flag = openPostgres, "--table"
	case "cassandra":
		open, flag = openCassandra, "--table"
	case "redis", "rediss":
		open, flag = openRedis, "--prefix"
	case "http", "https":
	default:
		return nil, "", errors.New("--to must begin with postgres://, redis://, rediss://, cassandra://, https:// or s3://, or be a directory")
	}
	// A password with a bare / or # in it would pass for the port and the path, which errors name.
	if flag != "--cursor-file" && strings.Contains(u.Path+u.Fragment, "@") {
		return nil, "", errors.New("--to has an @ after its host; " + escapeHint)
	}
	for other, text := range map[string]string{"--table": o.Table, "--prefix": o.Prefix, "--cursor-file": o.CursorFile} {
		if text != "" && other != flag {
			return nil, "", fmt.Errorf("%s doesn't apply to %s://, which takes %s", other, u.Scheme, flag)
		}
	}
	if o.Password != "" {
		u.User = url.UserPassword(u.User.Username(), o.Password)
	}
	t, err = open(u, o)
	return t, u.Scheme + "://" + u.Host, err
}

const escapeHint = "percent-encode any odd character in its password, or give that in EDGE_TARGET_PASSWORD"

func refusef(format string, args ...any) error {
	return mirror.Refusal{Err: fmt.Errorf(format, args...)}
}

// needStore refuses a stream, whose records have no identity to keep them under.
func needStore(s mirror.Source) error {
	if s.Stream {
		return refusef("%s is a stream, and only a webhook takes those: mirror a table that reads it instead", s.Name)
	}
	return nil
}

// freshCopy remembers a full copy that began in an empty place, and so has no old rows to remove.
type freshCopy struct {
	since int64
	empty bool
}

func (f *freshCopy) begin(b mirror.Batch, empty bool) { *f = freshCopy{b.Since, empty} }

// has reports whether b is a batch of such a copy.
func (f *freshCopy) has(b mirror.Batch) bool { return f.empty && f.since == b.Since }

// isOutage reports whether err is a failure of the server or the way to it.
func isOutage(err error) bool {
	return err != nil && !errors.Is(err, mirror.ErrMoved) && !errors.As(err, new(mirror.Refusal))
}
