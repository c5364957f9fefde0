// Package registry is a client of Confluent's schema registry API, which one
// process shares among its partitions.
//
// It sorts failures by what they say about a record. Only the registry's own
// "there is no such schema", repeated for a while, condemns one. Everything
// else is [ErrUnavailable], and the record waits.
package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/sr"
)

// ErrUnavailable is wrapped by each error that may pass with time, or with a
// change on the registry's side.
var ErrUnavailable = errors.New("the schema registry is unavailable")

// Type is the language of a schema.
type Type = sr.SchemaType

// The types of schema.
const (
	Avro     = sr.TypeAvro
	Protobuf = sr.TypeProtobuf
	JSON     = sr.TypeJSON
)

// Schema is a schema with all that it refers to. Nothing modifies it.
type Schema struct {
	ID   int32
	Type Type
	Text string
	// Imports holds direct and indirect references, each after its own.
	Imports []Import
}

// Import is a schema that another refers to by Name.
type Import struct {
	Name, Text string
}

const (
	// maxBlock is how long after a request's start callers wait for it. The
	// request goes on, but a partition has commits to make and other topics to read.
	maxBlock = 2 * time.Second
	// retryAfter spaces the requests for one schema while they fail.
	retryAfter = 500 * time.Millisecond
	// replicaLag is how long an id must stay unknown: a producer may have
	// registered it a moment ago, with a server that is ahead of ours.
	replicaLag = 15 * time.Second

	maxImports  = 1000
	maxFailures = 10_000 // remembered at once; garbage brings any number of ids
)

// Client caches what it fetches, and is safe for concurrent use.
type Client struct {
	online *Client // set in an offline view, which has nothing else

	servers []server
	secrets []string
	oneShot bool
	now     func() time.Time
	// uncertified is set once a server has asked for a certificate that this client lacks.
	uncertified atomic.Bool

	mu      sync.Mutex
	found   map[any]*Schema
	pending map[any]*request // under way, or failed
	highest int32            // of the ids found
	garbage time.Time        // when an id far above that last proved unknown
}

// request is one attempt to get a schema. Its result is set, under the
// client's lock, before done is closed.
type request struct {
	done           chan struct{}
	started, ended time.Time
	missingSince   time.Time // carried from one attempt to the next
	schema         *Schema
	err            error
}

// The keys of the cache.
type (
	named struct { // ids are unique only within a context, which the subject picks
		id      int32
		subject string
	}
	latestOf   string
	registered struct {
		subject string
		schema  *Schema
	}
)

// ByID returns the schema that a record's frame names. subject, unless it is
// empty, tells the registry in which of its contexts to look.
func (c *Client) ByID(id int32, subject string) (*Schema, error) {
	return c.get(named{id, subject}, func(ctx context.Context, api *sr.Client) (*Schema, error) {
		inSubject := sr.WithParams(ctx, sr.Subject(subject))
		s, err := api.SchemaByID(inSubject, int(id))
		if isMissing(err) && subject != "" {
			// Producers may name subjects otherwise, and some registries take this one as a filter.
			s, err = api.SchemaByID(ctx, int(id))
		} else if err == nil && subject != "" && len(s.References) > 0 {
			err = inContext(inSubject, api, int(id), s.References)
		}
		if err != nil {
			return nil, fmt.Errorf("schema %d: %w", id, err)
		}
		schema, err := complete(ctx, api, int(id), s)
		if err != nil {
			// The id is real, so the record waits whatever else is missing.
			return nil, errors.New(cmp.Or(c.online, c).describe(err))
		}
		return schema, nil
	})
}

// inContext puts a schema's references in its own context.
func inContext(ctx context.Context, api *sr.Client, id int, references []sr.SchemaReference) error {
	versions, err := api.SchemaVersionsByID(ctx, id)
	if e, ok := errors.AsType[*sr.ResponseError](err); ok && e.StatusCode < http.StatusInternalServerError && e.StatusCode != http.StatusTooManyRequests {
		return nil // a registry that won't say is asked for the references as they are named
	}
	if len(versions) > 0 {
		qualify(references, versions[0].Subject)
	}
	return err
}

var contextPrefix = regexp.MustCompile(`^:\.[^:]*:`)

// qualify gives references that name no context that of the subject which has them.
func qualify(references []sr.SchemaReference, subject string) {
	for i, r := range references {
		if !contextPrefix.MatchString(r.Subject) {
			references[i].Subject = contextPrefix.FindString(subject) + r.Subject
		}
	}
}

// Latest returns a subject's newest version as of the first call, so that all
// of a process's partitions write the same one.
func (c *Client) Latest(subject string) (*Schema, error) {
	return c.get(latestOf(subject), func(ctx context.Context, api *sr.Client) (*Schema, error) {
		s, err := api.SchemaByVersion(ctx, subject, -1)
		if err != nil {
			return nil, fmt.Errorf("subject %q: %w", subject, err)
		}
		return complete(ctx, api, s.ID, s.Schema)
	})
}

// Register returns the id of s in a subject, and adds it if it isn't there.
// Each import goes to the subject of its own name, as with Confluent's
// serializers. imports lists the names that a schema's text refers to.
func (c *Client) Register(subject string, s *Schema, imports func(text string) []string) (int32, error) {
	got, err := c.get(registered{subject, s}, func(ctx context.Context, api *sr.Client) (*Schema, error) {
		versions := map[string]int{}
		withReferences := func(text string) sr.Schema {
			schema := sr.Schema{Schema: text, Type: s.Type}
			for _, name := range imports(text) {
				if version, ok := versions[name]; ok {
					schema.References = append(schema.References, sr.SchemaReference{Name: name, Subject: name, Version: version})
				}
			}
			return schema
		}
		for _, i := range s.Imports {
			added, err := ensure(ctx, api, i.Name, withReferences(i.Text))
			if err != nil {
				return nil, err
			}
			versions[i.Name] = added.Version
		}
		added, err := ensure(ctx, api, subject, withReferences(s.Text))
		return &Schema{ID: int32(added.ID)}, err
	})
	if err != nil {
		return 0, err
	}
	return got.ID, nil
}

// ensure looks before it writes, so that a schema which is there needs no right to write.
func ensure(ctx context.Context, api *sr.Client, subject string, s sr.Schema) (sr.SubjectSchema, error) {
	found, err := api.LookupSchema(ctx, subject, s)
	if isMissing(err) {
		if _, err = api.RegisterSchema(ctx, subject, s, -1, -1); err == nil {
			if found, err = api.LookupSchema(ctx, subject, s); isMissing(err) {
				err = errors.New("it was accepted, and is not visible yet")
			}
		}
	}
	if err != nil {
		return found, fmt.Errorf("registering a schema in subject %q: %w", subject, err)
	}
	return found, nil
}

// complete fetches what a schema refers to.
func complete(ctx context.Context, api *sr.Client, id int, s sr.Schema) (*Schema, error) {
	if s.Schema == "" || id <= 0 {
		return nil, errors.New("the answer holds no schema: check the registry's URL")
	}
	schema := &Schema{ID: int32(id), Type: s.Type, Text: s.Schema}
	seen := map[string]bool{}
	var visit func([]sr.SchemaReference) error
	visit = func(references []sr.SchemaReference) error {
		for _, r := range references {
			if seen[r.Name] {
				continue
			}
			seen[r.Name] = true
			if len(seen) > maxImports {
				return refusal{fmt.Errorf("schema %d refers to more than %d others", id, maxImports)}
			}
			// Old records outlive a soft deletion.
			target, err := api.SchemaByVersion(sr.WithParams(ctx, sr.ShowDeleted), r.Subject, r.Version)
			if err != nil {
				return fmt.Errorf("version %d of subject %q, which schema %d refers to: %w", r.Version, r.Subject, id, err)
			}
			qualify(target.References, r.Subject)
			if err := visit(target.References); err != nil {
				return err
			}
			schema.Imports = append(schema.Imports, Import{r.Name, target.Schema.Schema})
		}
		return nil
	}
	return schema, visit(s.References)
}

type fetch func(context.Context, *sr.Client) (*Schema, error)

func (c *Client) get(key any, f fetch) (*Schema, error) {
	if c.online != nil {
		return c.online.cached(key, f)
	}
	c.mu.Lock()
	if s := c.found[key]; s != nil {
		c.mu.Unlock()
		return s, nil
	}
	r := c.pending[key]
	if r == nil || r.stale(c.now()) {
		r = c.start(key, r, f)
	}
	c.mu.Unlock()

	var impatient <-chan time.Time
	if !c.oneShot {
		impatient = time.After(maxBlock - c.now().Sub(r.started))
	}
	select {
	case <-r.done:
	case <-impatient:
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if r.ended.IsZero() {
		return nil, fmt.Errorf("%w: no answer yet from %s", ErrUnavailable, c.servers[0].url)
	}
	return r.schema, r.err
}

func (r *request) stale(now time.Time) bool {
	keep := replicaLag
	if errors.Is(r.err, ErrUnavailable) {
		keep = retryAfter
	}
	return !r.ended.IsZero() && now.Sub(r.ended) >= keep
}

// start needs the lock.
func (c *Client) start(key any, previous *request, f fetch) *request {
	r := &request{done: make(chan struct{}), started: c.now()}
	if previous != nil {
		r.missingSince = previous.missingSince
	}
	if len(c.pending) >= maxFailures {
		clear(c.pending)
	}
	c.pending[key] = r
	go func() {
		defer close(r.done)
		schema, err := c.ask(f)
		c.mu.Lock()
		defer c.mu.Unlock()
		r.ended = c.now()
		if err != nil {
			r.err = c.judge(key, r, err)
			return
		}
		r.schema, c.found[key], c.highest = schema, schema, max(c.highest, schema.ID)
		delete(c.pending, key)
	}()
	return r
}

// ask tries each server in turn. A schema is missing only if all say so.
func (c *Client) ask(f fetch) (*Schema, error) {
	var worst error
	for _, s := range c.servers {
		ctx, cancel := context.WithTimeout(context.Background(), fetchTimeout)
		schema, err := f(ctx, s.api)
		cancel()
		if err == nil {
			return schema, nil
		}
		if worst == nil || isMissing(worst) {
			worst = fmt.Errorf("%s: %w", s.url, err)
		}
	}
	return nil, worst
}

// judge turns a failure into what callers see. It needs the lock.
func (c *Client) judge(key any, r *request, err error) error {
	text := c.describe(err)
	frame, isID := key.(named)
	switch {
	case isRefusal(err), isMissing(err) && (!isID || c.oneShot):
		return errors.New("the schema registry at " + text)
	case !isMissing(err):
		r.missingSince = time.Time{}
		return fmt.Errorf("%w: %s", ErrUnavailable, text)
	case r.missingSince.IsZero():
		r.missingSince = r.ended
	}
	// Records that only look framed each have an id of their own, and waiting for
	// all of them would stall the topic. Real ids are given out in sequence, so once
	// a wild one has proved unknown, others like it are not waited for.
	wild := int64(frame.id) > int64(c.highest)+1000
	if r.ended.Sub(r.missingSince) < replicaLag && (!wild || r.ended.Sub(c.garbage) > time.Minute) {
		return fmt.Errorf("%w: %s; asking again for %v, in case that server lags", ErrUnavailable, text, replicaLag)
	}
	if wild {
		c.garbage = r.ended
	}
	return errors.New("the schema registry at " + text)
}

// refusal is a failure that asking again won't change.
type refusal struct{ error }

func isRefusal(err error) bool {
	if e, ok := errors.AsType[*sr.ResponseError](err); ok && e.ErrorCode != 0 {
		// Incompatible, or invalid.
		return e.Method == http.MethodPost && (e.StatusCode == http.StatusConflict || e.StatusCode == http.StatusUnprocessableEntity)
	}
	_, ok := errors.AsType[refusal](err)
	return ok
}

// isMissing tells the registry's own codes for an unknown subject, version and
// schema from the 404 of a proxy or a wrong path.
func isMissing(err error) bool {
	e, ok := errors.AsType[*sr.ResponseError](err)
	return ok && e.StatusCode == http.StatusNotFound && slices.Contains([]int{40401, 40402, 40403}, e.ErrorCode)
}
