package dev

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/edge/edge/internal/cli/embedded"
)

// example is one or more lines for a shell, and what they show.
type example struct {
	comment, commands string
}

// welcome says what is running, and what to try.
func (c *cluster) welcome(ctx context.Context) string {
	var urls []string
	for _, server := range c.servers {
		urls = append(urls, server.URL())
	}
	var b strings.Builder
	switch {
	case len(urls) == 0:
		b.WriteString("Kafka and S3 are running, with no instances.\n\n")
	case c.demo != nil:
		fmt.Fprintf(&b, "edge is running this demo on generated orders:\n\n%s\n", indent(string(demoPipeline)))
	default:
		fmt.Fprintf(&b, "edge is running the pipeline %s.\n\n", c.Pipeline.Name())
	}
	if len(urls) > 0 {
		fmt.Fprintf(&b, "  Console    %s/\n", urls[0])
		fmt.Fprintf(&b, "  Instances  %s\n", strings.Join(urls, "  "))
		if c.token != "" {
			fmt.Fprintf(&b, "  Token      %s  has every right\n", c.token)
		}
	}
	fmt.Fprintf(&b, "  Kafka      %s  topics: %s\n", c.broker.Addr(), strings.Join(c.topics, ", "))
	fmt.Fprintf(&b, "  S3         %s  bucket: %s  AWS_ACCESS_KEY_ID=%s AWS_SECRET_ACCESS_KEY=%s\n",
		c.s3.Endpoint(), embedded.Bucket, c.s3.AccessKey(), c.s3.SecretKey())

	if len(urls) > 0 {
		b.WriteString("\nTry these in another terminal.\n")
		for _, e := range c.examples(ctx, urls) {
			if c.token != "" {
				e.commands = strings.ReplaceAll(e.commands, "curl ", "curl -H 'X-Api-Key: "+c.token+"' ")
			}
			fmt.Fprintf(&b, "\n%s:\n%s", e.comment, indent(e.commands+"\n"))
		}
		fmt.Fprintf(&b, "\nOr see it all live, in a browser: %s/\n", urls[0])
	}
	if c.File != "" && len(urls) == 0 {
		fmt.Fprintf(&b, "\nStart an instance in another terminal:\n  edge run %s --brokers %s\n", c.File, c.broker.Addr())
	} else if c.File != "" {
		fmt.Fprintf(&b, "\nEdit %s, and it is reloaded when you save it.", c.File)
	}
	b.WriteString("\nCtrl-C stops everything, and nothing is kept.\n")
	return b.String()
}

func indent(text string) string {
	var b strings.Builder
	for line := range strings.Lines(text) {
		b.WriteString("  " + line)
	}
	return b.String()
}

func (c *cluster) examples(ctx context.Context, urls []string) []example {
	if c.demo != nil {
		return demoExamples(urls)
	}
	base := urls[0]
	var examples []example
	for _, store := range c.Pipeline.Stores() {
		address := base + "/stores/" + store
		e := example{"The first rows of " + store, fmt.Sprintf("curl '%s/rows?limit=5&fresh=true'", address)}
		if key, ok := c.someKey(ctx, address); ok {
			e.comment += ", and one key"
			e.commands += fmt.Sprintf("\ncurl -L '%s%s'", address, keyPath(key))
		}
		examples = append(examples, e)
	}
	return append(examples,
		example{"Add records from a file of yours (JSON lines, a JSON array or CSV)",
			fmt.Sprintf("curl %s/topics/%s --data-binary @FILE", base, append(c.topics, "TOPIC")[0])},
		example{"Records that could not be used, and why", fmt.Sprintf("curl '%s/rejected?limit=5'", base)},
		statusExample(base))
}

func statusExample(base string) example {
	return example{"Who owns which partition, lag and watermarks", "curl " + base + "/status"}
}

// someKey returns the first key of a store, if it has one.
func (c *cluster) someKey(ctx context.Context, store string) (string, bool) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, store+"/rows?limit=1", nil)
	if err != nil {
		return "", false
	}
	request.Header.Set("X-Api-Key", c.token)
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}} // and no proxy
	response, err := client.Do(request)
	if err != nil {
		return "", false
	}
	defer response.Body.Close()
	var page struct{ Rows []struct{ Key string } }
	if json.NewDecoder(response.Body).Decode(&page) != nil || len(page.Rows) == 0 {
		return "", false
	}
	return page.Rows[0].Key, true
}

// keyPath spells a key so that no shell, curl or server changes it.
func keyPath(key string) string {
	escaped := url.QueryEscape(key)
	if escaped != key || strings.Trim(key, ".") == "" {
		return "/key?key=" + escaped
	}
	return "/key/" + key
}
