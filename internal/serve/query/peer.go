package query

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/edge/edge/internal/cluster/partition"
)

// PeerPath, followed by a call's name, is where instances POST to each other.
// A call concerns only the instance called, which never passes it on.
const PeerPath = "/internal/v1/"

const (
	callRead     = "read"     // read → page, both as in wire.go
	callAwait    = "await"    // order → nothing
	callSnapshot = "snapshot" // order → nothing
	callStatus   = "status"   // nothing → []copyStatus
	callLag      = "lag"      // nothing → the lag of each running partition

	identityHeader = "Edge-Plan"
	maxCallBytes   = 4 << 20
)

// order is the JSON body of a call that names a partition.
type order struct {
	Partition int32             `json:"partition"`
	Ends      partition.Offsets `json:"ends,omitempty"`
	Cut       int64             `json:"cut,omitempty"`
	Store     string            `json:"store,omitempty"`
	Key       []byte            `json:"key,omitempty"`
}

// unsupported is a peer's [errors.ErrUnsupported], in its words.
type unsupported struct{ reason string }

func (e unsupported) Error() string        { return e.reason }
func (e unsupported) Is(target error) bool { return target == errors.ErrUnsupported }

// call returns a peer's answer. A peer that is gone counts as not serving.
func (c *Cluster) call(ctx context.Context, peer, name string, body []byte) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, strings.TrimSuffix(peer, "/")+PeerPath+name, bytes.NewReader(body))
	if err != nil {
		return nil, fmt.Errorf("calling %s: %w", peer, err)
	}
	req.Header.Set(identityHeader, c.identity)
	resp, err := c.client.Do(req)
	if err != nil {
		return nil, unreachable(peer, err)
	}
	defer resp.Body.Close()
	var answer bytes.Buffer
	answer.Grow(int(min(max(resp.ContentLength, 0), maxCallBytes)) + bytes.MinRead)
	if _, err := answer.ReadFrom(resp.Body); err != nil {
		return nil, unreachable(peer, err)
	}
	if resp.StatusCode == http.StatusOK {
		return answer.Bytes(), nil
	}
	reason := fmt.Sprintf("%s says: %.1000s", peer, bytes.TrimSpace(answer.Bytes()))
	switch resp.StatusCode {
	case http.StatusMisdirectedRequest, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return nil, notServed{reason}
	case http.StatusNotImplemented:
		return nil, unsupported{reason}
	case http.StatusNotFound:
		return nil, fmt.Errorf("%s has no %s: check its --advertise, and that all instances run one version of edge", peer, PeerPath+name)
	}
	return nil, errors.New(reason)
}

func unreachable(peer string, err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	return notServed{fmt.Sprintf("%s does not answer (%v)", peer, err)}
}

// order has a peer do something to a partition.
func (c *Cluster) order(ctx context.Context, peer, name string, o order) error {
	body, err := json.Marshal(o)
	if err == nil {
		_, err = c.call(ctx, peer, name, body)
	}
	return err
}

// ServePeer answers another instance's call. Errors go back as plain text, for
// the caller to put into its own answer.
func (c *Cluster) ServePeer(w http.ResponseWriter, r *http.Request, name string) {
	answer, err := c.answer(w, r, name)
	switch {
	case err == nil:
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("Content-Length", fmt.Sprint(len(answer)))
		_, _ = w.Write(answer) // The caller sees a short body, and asks again.
	case errors.Is(err, ErrNotServed):
		http.Error(w, err.Error(), http.StatusMisdirectedRequest)
	case errors.Is(err, errors.ErrUnsupported):
		http.Error(w, err.Error(), http.StatusNotImplemented)
	case errors.Is(err, errGarbled):
		http.Error(w, err.Error(), http.StatusBadRequest)
	default:
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}

func (c *Cluster) answer(w http.ResponseWriter, r *http.Request, name string) ([]byte, error) {
	c = c.under(r.Header.Get(identityHeader))
	if c == nil {
		return nil, notServed{"it runs another pipeline, or another version of this one"}
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxCallBytes))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errGarbled, err)
	}
	switch name {
	case callRead:
		return c.answerRead(body)
	case callLag:
		return json.Marshal(c.localLags())
	case callStatus:
		return json.Marshal(c.copies())
	case callAwait, callSnapshot, callCut, callAwaitCut, callErase, callScrub:
		var o order
		if err := json.Unmarshal(body, &o); err != nil || o.Partition < 0 || o.Partition >= c.local.Partitions() {
			return nil, errGarbled
		}
		if name == callAwait {
			return nil, classify(c.local.Await(r.Context(), o.Partition, o.Ends))
		}
		n, err := c.operate(r.Context(), name, o)
		return strconv.AppendInt(nil, n, 10), err
	}
	return nil, unsupported{fmt.Sprintf("it doesn't know the call %q: run one version of edge on all instances", name)}
}

func (c *Cluster) answerRead(body []byte) ([]byte, error) {
	r, err := decodeRead(body, c.local.Partitions())
	if err != nil {
		return nil, err
	}
	n, err := c.table(r.store)
	if err != nil {
		return nil, err
	}
	pg, err := c.readHere(n, r)
	if err != nil {
		return nil, err
	}
	return pg.encode(), nil
}
