package targets

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/gofrs/flock"
	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/mirror"
)

const (
	outboxVersion = 1
	// messageSize keeps a request under the 100 kB that many frameworks accept by default.
	messageSize = 64 << 10
)

// webhook writes a batch's messages to its cursor file before it sends them. So
// whatever is sent again, even after a kill, has the same id and the same body.
type webhook struct {
	url, path string
	signer    *webhooks.Webhook
	client    *http.Client
}

// outbox is the cursor file.
type outbox struct {
	Version int    `json:"edge_mirror"`
	Cursor  string `json:"cursor"`
	// Next replaces Cursor once all of Pending are delivered.
	Next    string    `json:"next,omitempty"`
	Pending []message `json:"pending,omitempty"`
}

type message struct {
	ID   string `json:"id"`
	Body string `json:"body"`
}

func openWebhook(u *url.URL, o Options) (Target, error) {
	signer, err := webhooks.NewWebhook(strings.TrimSpace(o.Secret))
	if err != nil {
		return nil, errors.New("a webhook needs a secret in Base64 to sign with, which its receiver knows too: export EDGE_WEBHOOK_SECRET=whsec_$(openssl rand -base64 32)")
	}
	// The name leaves out the query and the password, so that it outlasts a change of token.
	place := sha256.Sum256([]byte(u.Host + u.Path))
	path := cmp.Or(o.CursorFile, filepath.Join(o.StateDir, fmt.Sprintf("mirror-%s-%x.json", url.PathEscape(o.Store), place[:4])))
	// A redirect would turn the POST into a GET, whose success means nothing.
	client := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return &webhook{url: u.String(), path: path, signer: signer, client: client}, nil
}

func (w *webhook) Close() error {
	w.client.CloseIdleConnections()
	return nil
}

// locked runs f on the file, once all that it holds is delivered.
func (w *webhook) locked(ctx context.Context, f func(*outbox) error) error {
	lock := flock.New(w.path + ".lock")
	err := os.MkdirAll(filepath.Dir(w.path), 0o700)
	if err == nil {
		_, err = lock.TryLockContext(ctx, 50*time.Millisecond)
	}
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("another mirror holds %s: %w", lock.Path(), err)
	} else if err != nil {
		return refusef("%w: name a place that this user may write with --cursor-file", err)
	}
	defer lock.Close()

	box := &outbox{Version: outboxVersion}
	text, err := os.ReadFile(w.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return mirror.Refusal{Err: err}
	}
	if len(text) > 0 {
		box.Version = 0
		if json.Unmarshal(text, box) != nil || box.Version != outboxVersion {
			return refusef("%s is not a cursor file of this version of edge: name another with --cursor-file", w.path)
		}
	}
	// What is refused comes again as a new batch, and is then traced to its row.
	if box.Next != "" {
		if err := w.deliver(ctx, box); isOutage(err) {
			return err
		}
	}
	return f(box)
}

func (w *webhook) Cursor(ctx context.Context, _ mirror.Source) (cursor string, err error) {
	err = w.locked(ctx, func(box *outbox) error {
		cursor = box.Cursor
		return nil
	})
	return cursor, err
}

func (w *webhook) Write(ctx context.Context, b mirror.Batch) error {
	return w.locked(ctx, func(box *outbox) error {
		if box.Cursor != b.OldCursor {
			return mirror.ErrMoved
		}
		box.Next, box.Pending = b.NewCursor, messages(b, time.Now())
		if len(box.Pending) > 0 {
			if err := w.save(box); err != nil {
				return err
			}
		}
		return w.deliver(ctx, box)
	})
}

func (w *webhook) deliver(ctx context.Context, box *outbox) (err error) {
	for len(box.Pending) > 0 && err == nil {
		if err = w.post(ctx, box.Pending[0]); err == nil {
			box.Pending = box.Pending[1:]
		}
	}
	if err == nil {
		box.Cursor = box.Next
	}
	if !isOutage(err) {
		box.Next, box.Pending = "", nil
	}
	return cmp.Or(w.save(box), err)
}

func (w *webhook) save(box *outbox) error {
	file, err := os.OpenFile(w.path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(json.NewEncoder(file).Encode(box), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), w.path)
}

// post's errors leave out the URL and the answer's body, as either may hold a token.
func (w *webhook) post(ctx context.Context, m message) error {
	now := time.Now()
	signature, err := w.signer.Sign(m.ID, now, []byte(m.Body))
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.url, strings.NewReader(m.Body))
	if err != nil {
		return refusef("--to is no valid URL")
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "edge-mirror")
	request.Header.Set(webhooks.HeaderWebhookID, m.ID)
	request.Header.Set(webhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(webhooks.HeaderWebhookSignature, signature)
	response, err := w.client.Do(request)
	if err != nil {
		return cmp.Or(errors.Unwrap(err), errors.New("the request failed"))
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, messageSize) // It only frees the connection for the next request.
	err = fmt.Errorf("the webhook answers %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	switch status := response.StatusCode; {
	case status >= 200 && status < 300:
		return nil
	case status == http.StatusGone, status == http.StatusRequestEntityTooLarge, status == http.StatusUnprocessableEntity:
		return mirror.Refusal{Err: err}
	}
	return err
}

// messages spells a batch as the events of a watch.
func messages(b mirror.Batch, now time.Time) (all []message) {
	kind := "store"
	if b.Source.Stream {
		kind = "stream"
	}
	var events []byte
	finish := func() {
		all = append(all, message{"msg_" + rand.Text(), fmt.Sprintf(`{"type":"%s.changed","timestamp":"%s","data":{"%[1]s":%[3]s,"changes":[%s]}}`,
			kind, appendTime(nil, now), value.Text(b.Source.Name), events[1:])})
		events = events[:0]
	}
	switch b.Phase {
	case mirror.Begin:
		events = append(events, `,{"event":"reset"}`...)
	case mirror.End:
		events = append(events, `,{"event":"ready"}`...)
	}
	for _, c := range b.Changes {
		if len(events) > 0 && len(events)+len(c.Key)+len(c.Value) > messageSize {
			finish()
		}
		events = appendEvent(append(events, ','), b.Source, c)
	}
	if len(events) > 0 {
		finish()
	}
	return all
}

func appendEvent(dst []byte, source mirror.Source, c mirror.Change) []byte {
	switch {
	case source.Stream:
		dst = value.AppendString(append(dst, `{"event":"record","id":`...), c.ID)
		dst = append(appendTime(append(dst, `,"time":"`...), c.Time), '"')
	case c.Value == nil:
		dst = append(dst, `{"event":"delete"`...)
	default:
		dst = append(dst, `{"event":"row"`...)
	}
	dst = value.AppendString(append(dst, `,"key":`...), c.Key)
	if !utf8.ValidString(c.Key) {
		dst = append(base64.StdEncoding.AppendEncode(append(dst, `,"key_base64":"`...), []byte(c.Key)), '"')
	}
	if source.Windowed {
		dst = append(appendTime(append(dst, `,"window_start":"`...), c.Start), '"')
	}
	if c.Value != nil {
		dst = append(append(dst, `,"value":`...), c.Value...)
	}
	return append(dst, '}')
}
