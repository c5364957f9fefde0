package api

import (
	"mime"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/edge/edge/internal/codec/parquet"
	"github.com/edge/edge/internal/codec/tabular"
	"github.com/edge/edge/internal/lang/value"
)

const (
	typeJSON   = "application/json"
	typeNDJSON = "application/x-ndjson"
	typeCSV    = "text/csv"

	// brokenOff ends a failed stream with a quote that never closes, which is
	// neither JSON nor CSV. Over HTTP/1.0, as some proxies speak it, and in a
	// saved file, the broken connection alone would not show.
	brokenOff = `"edge lost a partition here, so these rows are incomplete`

	streamChunk = 64 << 10
	// streamStall is how long a client may leave one chunk unread.
	streamStall = 5 * time.Minute
	// parquetMemory is about what writing a Parquet file takes, whatever its size.
	parquetMemory = 32 << 20
)

var (
	formParams = []string{"format", "times"}
	// mediaTypes has the values of `format`. The command line calls NDJSON jsonl.
	mediaTypes = map[string]string{"json": typeJSON, "ndjson": typeNDJSON, "jsonl": typeNDJSON, "csv": typeCSV, "parquet": parquet.MediaType}
)

// form is how an answer is to be written.
type form struct {
	mediaType string
	// epoch gives times as numbers. Parquet has a type for them, and ignores it.
	epoch bool
}

// form goes by the parameter `format`, or else by accept.
func (p params) form(accept string) (f form, err error) {
	f.mediaType = preferredType(accept)
	if p.Has("format") {
		f.mediaType = mediaTypes[p.Get("format")]
		if f.mediaType == "" {
			return f, badRequest("format is %.100q: use json, ndjson, csv or parquet", p.Get("format"))
		}
	}
	if times := p.Get("times"); p.Has("times") && times != "epoch_ms" && times != "rfc3339" {
		return f, badRequest("times is %.100q: use epoch_ms or rfc3339", times)
	}
	f.epoch = p.Get("times") == "epoch_ms" && f.mediaType != parquet.MediaType
	return f, nil
}

// negotiate returns the form for a route that heeds the Accept header.
func (r request) negotiate() (form, error) {
	r.Response().Header().Add("Vary", "Accept")
	return r.params.form(r.Request().Header.Get("Accept"))
}

// preferredType returns the form of rows that an Accept header rates highest. The default is JSON.
func preferredType(accept string) string {
	best, bestQuality := typeJSON, 0.0
	if accept == "" {
		return best
	}
	for item := range strings.SplitSeq(accept, ",") {
		name, options, _ := mime.ParseMediaType(item)
		if name != typeNDJSON && name != typeCSV && name != typeJSON && name != parquet.MediaType {
			continue
		}
		quality, err := strconv.ParseFloat(options["q"], 64)
		if err != nil {
			quality = 1
		}
		if quality > bestQuality {
			best, bestQuality = name, quality
		}
	}
	return best
}

// chunks sends an answer of any length, a chunk at a time. An error before the
// first chunk is an ordinary one; after it, Server.fail breaks the connection.
type chunks struct {
	request
	mediaType string
	// begin, if set, adds headers.
	begin func()
	chunk []byte
}

func (c *chunks) Write(b []byte) (int, error) {
	c.chunk = append(c.chunk, b...)
	return len(b), c.sendIfFull()
}

func (c *chunks) sendIfFull() error {
	if len(c.chunk) < streamChunk {
		return nil
	}
	return c.send()
}

func (c *chunks) send() error {
	w := c.Response()
	if !w.Committed {
		if c.begin != nil {
			c.begin()
		}
		w.Header().Set("Content-Type", c.mediaType)
		if c.mediaType == typeCSV {
			w.Header().Set("Content-Type", typeCSV+"; charset=utf-8")
		}
	}
	mustBeRead(w) // This also lifts the server's own deadline, which would cap the whole stream.
	c.memory().Adjust(cap(c.chunk))
	defer c.memory().Adjust(-cap(c.chunk))
	_, err := w.Write(c.chunk)
	c.chunk = c.chunk[:0]
	return err
}

// answeredHead reports whether c has sent all that a HEAD request is after.
func (c *chunks) answeredHead() bool {
	return c.Response().Committed && c.Request().Method == http.MethodHead
}

// breakOff marks an answer that has begun as incomplete.
func (c *chunks) breakOff() {
	c.chunk = append(c.chunk, brokenOff...)
	_ = c.send() // The connection is about to be broken anyway.
	_ = http.NewResponseController(c.Response().Writer).Flush()
}

// table sends, as CSV, NDJSON or Parquet, the rows of cells that fill adds.
func (c *chunks) table(columns []string, fill func(add func([]value.Value) error) error) (err error) {
	var table tabular.Writer
	switch c.mediaType {
	case parquet.MediaType:
		if err := c.reserve(parquetMemory); err != nil {
			return err
		}
		file := parquet.NewWriter(c, columns)
		defer file.Close()
		table = file
	case typeCSV:
		table, err = tabular.NewCSV(c, columns)
	default:
		table, err = tabular.New(c, "jsonl", tabular.Distinct(columns))
	}
	if err == nil {
		err = fill(table.Write)
	}
	if err == nil {
		err = table.Flush()
	}
	if err != nil {
		return err
	}
	return c.send()
}
