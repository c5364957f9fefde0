package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"math"
	"os"
	"slices"
	"strconv"
)

// better says which way a figure is good.
type better bool

const more, less better = true, false

// row is one line of the comparison, as --json prints it and --from reads it.
type row struct {
	Name    string  `json:"name"`
	Edge    number  `json:"edge"`
	Peer    number  `json:"peer"`
	Ratio   number  `json:"ratio"` // above 1 where edge is better
	Target  float64 `json:"target,omitempty"`
	Unit    string  `json:"unit,omitempty"`
	Against string  `json:"against,omitempty"`
	Scale   float64 `json:"scale,omitempty"`
	Error   string  `json:"error,omitempty"`

	flawed bool // it misses its target whatever the ratio
}

// number is a figure, or zero for one that wasn't measured.
type number float64

func (n number) MarshalJSON() ([]byte, error) {
	if n == 0 {
		return []byte("null"), nil
	}
	return strconv.AppendFloat(nil, math.Round(float64(n)*1000)/1000, 'f', -1, 64), nil
}

func (n number) String() string { return figure(cmp.Or(float64(n), math.NaN())) }

// compare makes a row of two medians.
func compare(name, unit string, target float64, better better, edge, peer sample, against string) row {
	r := row{Name: name, Unit: unit, Target: target, Edge: number(edge.median())}
	if len(peer) > 0 {
		r.Peer, r.Against = number(peer.median()), against
		r.Ratio = r.Edge / r.Peer
		if better == less {
			r.Ratio = r.Peer / r.Edge
		}
	}
	return r
}

func (r row) missed() bool { return r.flawed || r.Ratio > 0 && float64(r.Ratio) < r.Target }

// add keeps a row if it was asked for, and prints it at once.
func (b *bench) add(r row) {
	if !b.wants(r.Name) {
		return
	}
	r.Scale = b.Scale
	b.keep(r)
	if r.Error == "" {
		log.Printf("== %s: %s against %s (%s), ratio %s", r.Name, r.Edge, r.Peer, r.Against, r.Ratio)
	}
	if b.JSON {
		if err := json.NewEncoder(os.Stdout).Encode(r); err != nil {
			log.Print(err)
		}
	}
}

// fail adds a row with the error for each name that has none.
func (b *bench) fail(err error, names ...string) {
	for _, name := range names {
		if b.find(name) < 0 {
			b.add(row{Name: name, Error: err.Error()})
		}
	}
}

func (r *results) find(name string) int {
	return slices.IndexFunc(r.rows, func(r row) bool { return r.Name == name })
}

// keep replaces an earlier row of the same name, unless that would lose its figures.
func (r *results) keep(latest row) {
	if i := r.find(latest.Name); i < 0 {
		r.rows = append(r.rows, latest)
	} else if latest.Error == "" {
		r.rows[i] = latest
	}
}

// read takes the rows of earlier runs, among which Nexmark's queries may be spread.
func (r *results) read(paths []string) error {
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		for lines := json.NewDecoder(file); ; {
			var next row
			if err := lines.Decode(&next); errors.Is(err, io.EOF) {
				break
			} else if err != nil || !slices.Contains(names(), next.Name) {
				return fmt.Errorf("%s is not what --json prints: %w", path, cmp.Or(err, fmt.Errorf("there is no row %q", next.Name)))
			}
			r.keep(next)
		}
	}
	if mean, ok := r.meanOfQueries(); ok {
		r.keep(mean)
	}
	return nil
}

func (r *results) sorted() []row {
	order := names()
	return slices.SortedFunc(slices.Values(r.rows), func(x, y row) int { return slices.Index(order, x.Name) - slices.Index(order, y.Name) })
}
