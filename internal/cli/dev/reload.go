package dev

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/edge/edge/aggregator"
	"github.com/edge/edge/internal/plan"
)

// pollInterval is how often the file is read. Unlike a notification, that works
// however an editor saves, and in a container's mounted folder.
const pollInterval = 200 * time.Millisecond

// Load reads the pipeline from File.
func (c *Config) Load() (err error) {
	// An edit between these reads leaves text behind, so it is noticed.
	c.text, _ = os.ReadFile(c.File) // The loader words that failure.
	if c.Pipeline, err = aggregator.Load(c.File); err == nil {
		c.Plan, err = plan.Load(c.File)
	}
	return err
}

// followFile reloads the pipeline whenever its file has changed and come to rest.
func (c *cluster) followFile(ctx context.Context) error {
	for last := c.text; ; {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pollInterval):
		}
		text, err := os.ReadFile(c.File)
		if err == nil && bytes.Equal(text, last) && !bytes.Equal(text, c.text) {
			if err := c.reload(ctx); err != nil {
				return err
			}
		}
		last = text
	}
}

// reload fails only if the old pipeline can't be started again either.
func (c *cluster) reload(ctx context.Context) error {
	old, oldPlan := c.Pipeline, c.Plan
	err := c.Load()
	if err == nil {
		err = c.addTopics(ctx)
	}
	restarted := err == nil
	if restarted {
		c.stopInstances()
		err = c.startInstances(ctx)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err == nil {
		return c.say("Reloaded %s.%s\n", c.File, newStores(old, c.Pipeline, c.text))
	}
	c.Pipeline, c.Plan = old, oldPlan
	if restarted {
		c.stopInstances()
		if err := c.startInstances(ctx); err != nil {
			return fmt.Errorf("going back to the pipeline from before the edit: %w", err)
		}
	}
	return c.say("%s is not loaded, and the pipeline runs as it was:\n%s\n", c.File, indent(strings.TrimSpace(err.Error())))
}

func (c *cluster) say(format string, args ...any) error {
	_, err := fmt.Fprintf(c.Out, "\n"+format, args...)
	return err
}

func newStores(old, edited *aggregator.Pipeline, text []byte) string {
	added := slices.DeleteFunc(edited.Stores(), func(name string) bool { return slices.Contains(old.Stores(), name) })
	switch {
	case len(added) == 0:
		return ""
	case bytes.Contains(text, []byte("backfill")):
		return " New: " + strings.Join(added, ", ") + "."
	}
	return " New: " + strings.Join(added, ", ") + ". A new table of a stream counts records from now on, unless it has `backfill: true`."
}

func (c *cluster) addTopics(ctx context.Context) error {
	for _, topic := range c.Pipeline.Topics() {
		if err := fillTopic(ctx, c.producer, topic, nil); err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
			return err
		}
	}
	return nil
}

// door stands between a port and its instance. While there is none, requests wait for the next.
type door struct {
	mu      sync.Mutex
	handler http.Handler
	changed chan struct{}
}

func (d *door) set(handler http.Handler) {
	d.mu.Lock()
	defer d.mu.Unlock()
	close(d.changed)
	d.handler, d.changed = handler, make(chan struct{})
}

func (d *door) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	for {
		d.mu.Lock()
		handler, changed := d.handler, d.changed
		d.mu.Unlock()
		if handler != nil {
			handler.ServeHTTP(w, r)
			return
		}
		select {
		case <-changed:
		case <-r.Context().Done():
			return
		}
	}
}
