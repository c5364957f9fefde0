package main

import (
	"context"

	"github.com/edge/edge/internal/serve/httpserver"
)

type readyCommand struct {
	Listen  httpserver.Address `default:"127.0.0.1:8080" help:"The address that the instance listens on."`
	TLSCert string             `name:"tls-cert" placeholder:"PATH" help:"Set if the instance serves HTTPS."`
}

func (readyCommand) Help() string {
	return `It asks /readyz, and reads the same variables as "edge run", so it suits a container's health check.

Example:

  until edge ready; do sleep 1; done`
}

func (c readyCommand) Run(ctx context.Context) error {
	return httpserver.Probe(ctx, c.Listen, c.TLSCert != "", "/readyz")
}
