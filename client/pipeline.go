package client

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
)

var jsonBody = http.Header{"Content-Type": {"application/json"}}

// StoreInfo describes a store.
type StoreInfo struct {
	Name string `json:"name"`
	// Window is like "tumbling 1h", and empty if the store has none.
	Window string `json:"window,omitempty"`
	// Fields are those of each value, or nil if they vary.
	Fields []string `json:"fields"`
	// Backfill is nil unless the store is being backfilled or rebuilt.
	Backfill *Backfill `json:"backfill,omitempty"`
}

// Stores lists the pipeline's stores.
func (c *Client) Stores(ctx context.Context) ([]StoreInfo, error) {
	var answer struct{ Stores []StoreInfo }
	err := c.ask(ctx, request{path: "/stores"}, &answer)
	return answer.Stores, err
}

// Info describes the store.
func (s Store[V]) Info(ctx context.Context) (info StoreInfo, err error) {
	err = s.client.ask(ctx, request{path: storePath(s.name)}, &info)
	return info, err
}

// Result is the answer to a SQL statement.
type Result struct {
	Columns []string
	// Rows hold a cell for each column: nil, a string or a [json.Number].
	Rows [][]any
	// Warnings tell of what may make the rows differ from what was meant. Show or log them.
	Warnings []string
}

// SQL runs one read-only SQLite statement over whole stores. Each ? in it takes one of args.
func (c *Client) SQL(ctx context.Context, query string, args ...any) (result Result, err error) {
	body, err := json.Marshal(struct {
		Query  string `json:"query"`
		Params []any  `json:"params,omitempty"`
	}{query, args})
	if err != nil {
		return result, fmt.Errorf("the statement's arguments: %w", err)
	}
	err = c.ask(ctx, request{path: "/sql", params: c.readParams(ctx), header: jsonBody, body: body}, &result)
	return result, err
}

// Receipt is the answer to [Client.Append].
type Receipt struct {
	// Accepted counts the records written.
	Accepted int
	// Offsets names the last of them in each partition, for [Client.After].
	Offsets []string
	// Warnings say what was skipped or inferred in a file, such as a CSV's title lines.
	Warnings []string
}

// Append writes records to a source topic, all or none. The instances must allow ingestion.
//
// records is one record or a slice of them, for encoding/json; or else an
// [io.Reader] or []byte with JSON lines, a JSON array or CSV. key holds the
// expression for each record's key, such as a field's name, or several for a composite one.
//
// A request that may have arrived is never repeated, so nothing is written twice.
func (c *Client) Append(ctx context.Context, topic string, records any, key ...string) (answer Receipt, err error) {
	r := request{path: "/topics/" + url.PathEscape(topic), params: url.Values{}, once: true}
	if len(key) > 0 {
		r.params["key"] = key
	}
	switch records := records.(type) {
	case io.Reader:
		r.body, err = io.ReadAll(records)
	case []byte:
		r.body = records
	default:
		r.body, err = json.Marshal(records)
	}
	if err != nil {
		return answer, fmt.Errorf("the records for %s: %w", topic, err)
	}
	if len(r.body) == 0 || string(r.body) == "null" || string(r.body) == "[]" {
		return answer, nil
	}
	err = c.do(ctx, r, func(resp *http.Response) error {
		if err := readJSON(resp, &answer); err != nil {
			return fmt.Errorf("the records may have been written, but %s", err.Error()) // Unwrapped, so that it is final.
		}
		return nil
	})
	return answer, err
}
