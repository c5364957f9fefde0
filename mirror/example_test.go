package mirror_test

import (
	"context"
	"fmt"
	"log"

	"github.com/edge/edge/client"
	"github.com/edge/edge/mirror"
)

// printer is a target that keeps its cursor in memory, and so starts anew with each run.
type printer struct{ cursor string }

func (p *printer) Cursor(context.Context, mirror.Source) (string, error) { return p.cursor, nil }

func (p *printer) Write(_ context.Context, b mirror.Batch) error {
	for _, c := range b.Changes {
		fmt.Printf("%s is now %s\n", c.Key, c.Value)
	}
	p.cursor = b.NewCursor
	return nil
}

func Example() {
	edge, err := client.New(client.Config{URLs: []string{"http://localhost:8080"}})
	if err != nil {
		log.Fatal(err)
	}
	if err := mirror.New(mirror.Config{Client: edge, Store: "revenue", Target: &printer{}}).Run(context.Background()); err != nil {
		log.Fatal(err)
	}
}
