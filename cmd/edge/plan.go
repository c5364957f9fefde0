package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/edge/edge/client"
	"github.com/edge/edge/internal/cli/show"
	"github.com/edge/edge/internal/cluster/preview"
	"github.com/edge/edge/internal/engine/edit"
	"github.com/edge/edge/internal/plan"
)

type planCommand struct {
	File string `arg:"" help:"The edited pipeline file."`
	connectFlags
	formatFlag
}

func (planCommand) Help() string {
	return `It changes nothing. Each node gets an action: keep, add, backfill, rebuild, rename, drop or refuse. It exits with 2 if anything is refused, and prints the line to add.

Example:
  edge plan shop.yaml --url http://edge1:8080`
}

func (c planCommand) Run(ctx context.Context, term *terminal) error {
	next, err := plan.Load(c.File)
	if err != nil {
		return wrongCall{err}
	}
	config, err := c.config(time.Minute)
	if err != nil {
		return wrongCall{err}
	}
	ctx, cancel := context.WithTimeout(ctx, config.Patience)
	defer cancel()
	var steps []preview.Step
	for _, url := range config.URLs {
		if steps, err = askPreview(ctx, config, url, next); !errors.Is(err, client.ErrUnreachable) {
			break
		}
	}
	if err != nil {
		return explain(err)
	}
	if err := (show.Printer{Out: term.out, Notes: term.err, Format: c.formatFor(term.out)}).Plan(steps); err != nil {
		return err
	}
	if slices.ContainsFunc(steps, func(s preview.Step) bool { return s.Action == edit.Refuse }) {
		return wrongCall{errors.New("an instance with this file would refuse to start")}
	}
	return nil
}

// askPreview goes around package client, as the form of the request is no promise.
func askPreview(ctx context.Context, config client.Config, url string, next *plan.Plan) ([]preview.Step, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, strings.TrimSuffix(url, "/")+"/pipeline/plan", strings.NewReader(next.Text()))
	if err != nil {
		return nil, wrongCall{fmt.Errorf("--url: %w", err)}
	}
	request.Header.Set("Content-Type", "application/json")
	if config.Token != "" {
		request.Header.Set("Authorization", "Bearer "+config.Token)
	}
	response, err := config.HTTPClient.Do(request)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", client.ErrUnreachable, err)
	}
	defer response.Body.Close()
	var answer struct {
		Nodes  []preview.Step
		Detail string
	}
	err = json.NewDecoder(response.Body).Decode(&answer)
	switch {
	case response.StatusCode == http.StatusNotFound:
		return nil, fmt.Errorf("%s can't compare pipelines: upgrade it first, with its file unchanged", url)
	case err != nil:
		return nil, fmt.Errorf("%s answered %s, and not as edge does: check --url", url, response.Status)
	case response.StatusCode != http.StatusOK:
		return nil, &client.Error{Status: response.StatusCode, Detail: answer.Detail}
	}
	return answer.Nodes, nil
}
