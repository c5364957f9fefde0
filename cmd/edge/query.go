package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/alecthomas/kong"

	"github.com/edge/edge/client"
	"github.com/edge/edge/internal/cli/show"
	"github.com/edge/edge/internal/lang/eventtime"
)

type queryCommand struct {
	Store string   `arg:"" optional:"" help:"A table of the pipeline. Without it, the stores are listed."`
	Key   []string `arg:"" optional:"" sep:"none" help:"One key, or the parts of a composite one."`

	Prefix  string            `group:"Filters" placeholder:"TEXT" help:"Keys that begin so."`
	Part    []string          `group:"Filters" sep:"none" placeholder:"TEXT" help:"Composite keys whose first part is this. Repeat it for the next ones."`
	FromKey string            `group:"Filters" placeholder:"KEY" help:"Keys from this one on."`
	ToKey   string            `group:"Filters" placeholder:"KEY" help:"Keys up to and including this one."`
	From    instant           `group:"Filters" placeholder:"TIME" help:"Windows that start then or later: RFC 3339, epoch milliseconds, or relative, as -15m."`
	To      instant           `group:"Filters" placeholder:"TIME" help:"Windows that start then or earlier."`
	Where   map[string]string `group:"Filters" mapsep:"none" placeholder:"FIELD=VALUE" help:"Rows in which a field has this value. Repeatable."`
	Limit   uint32            `group:"Filters" placeholder:"N" help:"At most so many rows."`

	Rollup   string `group:"Instead of the rows" xor:"mode" placeholder:"SIZE" help:"Merge the windows into larger ones, such as 1d, or into one with \"all\". Several keys are merged too."`
	TimeZone string `group:"Instead of the rows" placeholder:"ZONE" help:"Aligns a rollup. Default: the store's."`
	Count    bool   `group:"Instead of the rows" xor:"mode" help:"Print their number."`
	Watch    bool   `group:"Instead of the rows" xor:"mode" help:"Print them and then every change, until Ctrl-C."`

	Fill  bool `help:"Add the key's empty windows between --from and --to."`
	Stale bool `help:"Let a standby answer while an owner is down, and a store while it is backfilled."`
	lagFlag
	remoteFlags `set:"formats=table, jsonl, csv, parquet"`
}

// instant is a time as the HTTP API spells it.
type instant struct {
	time.Time
	text string
}

// Decode takes -15m for a value, which kong would take for flags.
func (t *instant) Decode(ctx *kong.DecodeContext) (err error) {
	token := ctx.Scan.Pop()
	if token.IsEOL() {
		return errors.New("expected a time")
	}
	var ok bool
	t.text = token.String()
	if t.Time, ok = eventtime.ParseInstant(token.String(), time.Now()); !ok {
		return fmt.Errorf("expected %s, not %q", eventtime.InstantForms, token.String())
	}
	return nil
}

func (queryCommand) Help() string {
	return `Examples, against "edge dev":

  edge query products
  edge query revenue DE --from -10m
  edge query revenue DE --rollup all
  edge query revenue --rollup 1h
  edge query products --watch`
}

func (c queryCommand) Run(ctx context.Context, term *terminal) error {
	q := show.Query{Store: c.Store, Rollup: c.Rollup, Zone: c.TimeZone, Count: c.Count, Watch: c.Watch, Fill: c.Fill, Stale: c.Stale, Filter: client.Filter{
		Prefix: c.Prefix, Parts: c.Part, FromKey: c.FromKey, ToKey: c.ToKey, From: c.From.Time, To: c.To.Time, Where: c.Where, Limit: int(c.Limit),
	}}
	if len(c.Key) > 0 {
		q.Keys = []string{client.Key(c.Key...)}
	}
	if err := c.check(); err != nil {
		return wrongCall{err}
	}
	for _, t := range [...]instant{c.From, c.To} {
		if unit := eventtime.OtherUnit(t.text); unit != "" {
			fmt.Fprintf(term.err, "Warning: %s is read as milliseconds, which is %s, and looks like epoch %s\n", t.text, eventtime.Format(t.UnixMilli()), unit)
		}
	}
	return c.ask(term, func(remote *client.Client, p show.Printer) error {
		if c.Stale {
			remote = remote.Stale()
		}
		return p.Query(ctx, c.bound(remote), q)
	})
}

func (c queryCommand) check() error {
	keyRange, timeRange := c.FromKey != "" || c.ToKey != "", !c.From.IsZero() || !c.To.IsZero()
	switch {
	case c.Store == "" && (keyRange || timeRange || c.Prefix != "" || len(c.Part) > 0 || c.Fill || len(c.Where) > 0 || c.Limit > 0 || c.Count || c.Watch || c.Rollup != ""):
		return errors.New("name a store; \"edge query\" alone lists them")
	case len(c.Key) > 0 && (keyRange || c.Prefix != "" || len(c.Part) > 0):
		return errors.New("--prefix, --part, --from-key and --to-key choose among keys: drop them, or the key")
	case len(c.Where) > 0 && (len(c.Key) > 0 || c.Watch || c.Rollup != ""):
		return errors.New("--where chooses among the rows of all keys: drop it, or the key, --watch and --rollup")
	case c.Fill && (len(c.Key) == 0 || c.From.IsZero() || c.Count || c.Watch):
		return fmt.Errorf("--fill adds the empty windows of one key since some time, as in \"edge query %s KEY --fill --from -24h\"", c.Store)
	case c.TimeZone != "" && c.Rollup == "":
		return errors.New("--time-zone only aligns a rollup: add one, such as --rollup 1d")
	case c.Watch && (keyRange || timeRange || c.Limit > 0):
		return errors.New("--watch takes a key, --prefix or --part, and no range or --limit")
	case c.Format == "parquet" && (c.Watch || c.Count):
		return errors.New("--format parquet writes a file of rows: drop it, or --watch and --count")
	case c.Count && c.Limit > 0:
		return errors.New("--count counts all rows: drop --limit")
	case c.Fresh && c.Stale:
		return errors.New("--fresh and --stale contradict each other: use one of them")
	case len(c.AfterOffset) > 0 && c.Stale:
		return errors.New("--after-offset and --stale contradict each other: use one of them")
	}
	return nil
}
