package aggregator

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/edge/edge/internal/codec/format"
	"github.com/edge/edge/internal/codec/registry"
	"github.com/edge/edge/internal/plan"
)

// SchemaRegistry says how to reach a registry with Confluent's API. While it is
// down, or refuses the credentials, the records that need it wait.
type SchemaRegistry struct {
	// URL may hold USER:PASSWORD@, and may list several servers with commas.
	URL string
	// User and Password are for basic authentication, and Token for bearer.
	User, Password, Token string
	// CAFile is trusted beside the system's roots. CertFile and KeyFile are a
	// client certificate. All are PEM.
	CAFile, CertFile, KeyFile string
}

// or fills in from Kafka's settings, unless r names a registry of its own.
func (r SchemaRegistry) or(settings SchemaRegistry) SchemaRegistry {
	if r.URL != "" || settings.URL == "" {
		return r
	}
	r.URL = settings.URL
	if r.User+r.Password+r.Token == "" {
		r.User, r.Password, r.Token = settings.User, settings.Password, settings.Token
	}
	r.CAFile, r.CertFile, r.KeyFile = cmp.Or(r.CAFile, settings.CAFile), cmp.Or(r.CertFile, settings.CertFile), cmp.Or(r.KeyFile, settings.KeyFile)
	return r
}

// openFormats settles the outputs' schemas, so that a missing subject or an
// incompatible file fails the start, and not each partition.
func openFormats(p *plan.Plan, c Config) (*format.Env, error) {
	client, err := registry.New(registry.Config(c.SchemaRegistry))
	if err != nil {
		return nil, err
	}
	if needs := p.RegistryNeeds(); client == nil && needs != nil {
		return nil, fmt.Errorf("the pipeline %s, so %w; for records without its frame, name a `schema` file, with `registry: false`",
			strings.Join(needs, " and "), format.ErrNoRegistry)
	}
	env := &format.Env{Registry: client}
	for _, n := range p.Nodes {
		if n.To == nil {
			continue
		}
		if _, err = format.NewEncoder(n.To.Format, env, n.To.Topic); err == nil {
			_, err = format.NewKeyEncoder(n.To.KeyFormat, env, n.To.Topic)
		}
		if errors.Is(err, format.ErrUnavailable) {
			c.Log.Warn("partitions will start when the schema registry answers", "error", err)
			break
		} else if err != nil {
			return nil, fmt.Errorf("node %s: %w", n.Name, err)
		}
	}
	return env, nil
}
