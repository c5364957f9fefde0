package client

import (
	"context"
	"encoding/json"
	"strconv"
)

// Rejections picks among the latest rejected records. The zero value is the latest 100.
type Rejections struct {
	// Reason is malformed, invalid, late or future.
	Node, Reason string
	Limit        int
	// Originals asks for [Rejection.Original].
	Originals bool
}

// Rejection is a record that a node could not use.
type Rejection struct {
	// Topic is empty if the record had no single source, or the token may not see it.
	Topic                 string
	Partition             int
	Offset                int64
	Node, Reason, Message string
	// Original is the whole source record, as a line that [Client.Append] takes.
	// It is nil if the topic no longer holds it.
	Original json.RawMessage
	// JSON is all that GET /rejected says of it, which quotes its key and value.
	JSON json.RawMessage `json:"-"`
}

// Rejected returns rejected records, newest first, and whether older ones were left out for their size.
func (c *Client) Rejected(ctx context.Context, which Rejections) (records []Rejection, truncated bool, err error) {
	params := c.params(ctx)
	setText(params, "node", which.Node)
	setText(params, "reason", which.Reason)
	if which.Limit != 0 {
		params.Set("limit", strconv.Itoa(which.Limit))
	}
	if which.Originals {
		params.Set("original", "true")
	}
	var answer struct {
		Rejected  []json.RawMessage
		Truncated bool
	}
	if err := c.ask(ctx, request{path: "/rejected", params: params}, &answer); err != nil {
		return nil, false, err
	}
	for _, raw := range answer.Rejected {
		record := Rejection{JSON: raw}
		_ = decode(raw, &record) // What somebody else wrote to the topic has only its JSON.
		records = append(records, record)
	}
	return records, answer.Truncated, nil
}
