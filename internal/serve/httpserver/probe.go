package httpserver

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

const probeTimeout = 3 * time.Second

// Probe returns nil if the server on this machine that listens on a answers path with 200.
func Probe(ctx context.Context, a Address, https bool, path string) error {
	if a.Wildcard() {
		a.Host = "127.0.0.1"
	}
	url := "http://" + a.String() + path
	if https {
		url = "https://" + a.String() + path
	}
	// The certificate names the machine as others see it, and a probe sends no secret.
	transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := (&http.Client{Transport: transport, Timeout: probeTimeout}).Do(request)
	if err != nil {
		return fmt.Errorf("no instance answers: %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		body, _ := io.ReadAll(io.LimitReader(response.Body, 1000)) // The status says enough without it.
		return fmt.Errorf("not ready: %s %s", response.Status, strings.TrimSpace(string(body)))
	}
	return nil
}
