package targets

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	_ "embed"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/edge/edge/mirror"
)

//go:embed redis.lua
var redisSource string

var redisScript = redis.NewScript(redisSource)

// The library would print each failure that the mirror logs.
func init() { logging.Disable() }

// redisTarget writes each batch, with its cursor, in one call of a script. A first copy's rows go ahead of that.
type redisTarget struct {
	*redis.Client
	prefix string
	// keys are the script's. They lie outside the prefix, which has only rows.
	keys  []string
	fresh freshCopy
	bulk  redisBulk
}

func openRedis(u *url.URL, o Options) (Target, error) {
	parameters := u.Query()
	authority := parameters.Get("ca")
	parameters.Del("ca")
	u.RawQuery = parameters.Encode()
	options, err := redis.ParseURL(u.String())
	if err == nil && authority != "" {
		err = trust(options.TLSConfig, authority)
	}
	if err != nil {
		return nil, fmt.Errorf("--to: %w", err)
	}
	options.MaxRetries, options.DialerRetries = -1, 1 // The mirror tries again.
	options.ReadTimeout = cmp.Or(options.ReadTimeout, 15*time.Second)
	options.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	prefix := cmp.Or(o.Prefix, o.Store+":")
	return &redisTarget{Client: redis.NewClient(options), prefix: prefix, keys: []string{
		"edge-mirror:cursor:" + prefix, "edge-mirror:keys:" + prefix, "edge-mirror:windows:" + prefix, "edge-mirror:runs:" + prefix,
	}}, nil
}

// trust makes config accept only the authorities in a file.
func trust(config *tls.Config, path string) error {
	if config == nil {
		return errors.New("ca is for TLS: write rediss://")
	}
	pem, err := os.ReadFile(path)
	config.RootCAs = x509.NewCertPool()
	if err == nil && !config.RootCAs.AppendCertsFromPEM(pem) {
		return fmt.Errorf("%s has no PEM certificate: name the authority's with ca", path)
	}
	return err
}

func (r *redisTarget) Cursor(ctx context.Context, source mirror.Source) (string, error) {
	if err := needStore(source); err != nil {
		return "", err
	}
	cursor, err := r.Get(ctx, r.keys[0]).Result()
	if errors.Is(err, redis.Nil) {
		return "", nil
	}
	return cursor, classifyRedis(err)
}

func (r *redisTarget) Write(ctx context.Context, b mirror.Batch) error {
	if b.Phase == mirror.End && !r.fresh.has(b) {
		if err := r.sweep(ctx, b); err != nil {
			return err
		}
	}
	if b.Phase == mirror.Copy && r.fresh.has(b) && !b.Source.Windowed && r.bulk.admits(b.Changes) {
		if done, err := r.putNew(ctx, b); err != nil {
			return classifyRedis(err)
		} else if done {
			b.Changes = nil
		}
	}
	args := append(make([]any, 0, 4+3*len(b.Changes)), b.OldCursor, "write", b.NewCursor, b.Number)
	for _, c := range b.Changes {
		var start []byte
		if b.Source.Windowed {
			start = appendTime(nil, c.Start)
		}
		args = append(args, r.prefix+c.Key, start, []byte(c.Value))
	}
	err := redisScript.Run(ctx, r, r.keys, args...).Err()
	if err == nil && b.Phase == mirror.Begin { // From here on, nobody can write a row that is older.
		found, failed := r.Exists(ctx, r.keys[1:]...).Result()
		r.fresh.begin(b, found == 0 && failed == nil)
		r.bulk.greatest = ""
	}
	return classifyRedis(err)
}

// sweep works in small steps, since a script holds up every other client.
func (r *redisTarget) sweep(ctx context.Context, b mirror.Batch) error {
	for _, verb := range []string{"sweep_windows", "sweep_keys", "sweep_runs"} {
		for at := "0"; ; {
			var err error
			if at, err = redisScript.Run(ctx, r, r.keys, b.OldCursor, verb, at, b.Since).Text(); err != nil {
				return classifyRedis(err)
			}
			if at == "0" {
				break
			}
		}
	}
	return nil
}

func classifyRedis(err error) error {
	if _, ofServer := errors.AsType[redis.Error](err); !ofServer {
		return err
	}
	says := func(words ...string) bool {
		return slices.ContainsFunc(words, func(w string) bool { return strings.Contains(err.Error(), w) })
	}
	switch {
	case says("EDGE_MOVED"):
		return mirror.ErrMoved
	case says("EDGE_FOREIGN"):
		return refusef("Redis has such a key, and no mirror wrote it: delete it, or choose another --prefix")
	case says("MOVED ", "CROSSSLOT"):
		return refusef("this is a Redis Cluster, and a mirror needs all its keys on one server: %w", err)
	case redis.IsAuthError(err), says("NOPERM", "ACL failure", "WRONGTYPE", "DB index", "unknown command"):
		return mirror.Refusal{Err: err}
	}
	return err
}
