package targets

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/edge/edge/internal/lang/eventtime"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/mirror"
)

func (p *postgres) delete(ctx context.Context, tx pgx.Tx, b mirror.Batch, s *sheet) error {
	var keys []string
	var starts []time.Time
	for _, c := range s.deletes {
		if !strings.Contains(c.Key, "\x00") { // No such row can have been put.
			keys, starts = append(keys, c.Key), append(starts, c.Start)
		}
	}
	if len(keys) == 0 {
		return nil
	}
	statement, args := "DELETE FROM "+p.table+" WHERE key = ANY ($1::text[])", []any{keys}
	if b.Source.Windowed {
		statement = "DELETE FROM " + p.table + " WHERE (key, window_start) IN (SELECT * FROM unnest($1::text[], $2::timestamptz[]))"
		args = append(args, starts)
	}
	_, err := tx.Exec(ctx, statement, args...)
	return err
}

// put uses COPY for a first copy, which is several times as fast as an upsert. That
// fails on the few batches that bring a row for the second time.
func (p *postgres) put(ctx context.Context, tx pgx.Tx, b mirror.Batch, s *sheet, types map[string]string) error {
	if len(s.puts) == 0 {
		return nil
	}
	names := s.names(b.Source)
	list := each(names, "$", ", ")
	if b.Phase == mirror.Copy && p.fresh.has(b) {
		// If a crash of the server loses this batch, it loses its cursor too.
		statement := "SET LOCAL synchronous_commit = off; COPY " + p.table + " (" + list + ") FROM STDIN"
		err := pgx.BeginFunc(ctx, tx, func(pgx.Tx) error {
			_, err := p.conn.PgConn().CopyFrom(ctx, &copyReader{batch: b, sheet: s, types: types}, statement)
			return err
		})
		if _, refused := errors.AsType[*pgconn.PgError](err); !refused {
			return err
		}
	}
	key := primaryKey(b.Source)
	p.buffer = appendJSONRows(p.buffer[:0], b, s)
	_, err := tx.Exec(ctx, fmt.Sprintf("INSERT INTO %[1]s (%[2]s) SELECT %[2]s FROM json_populate_recordset(NULL::%[1]s, $1::text::json) ON CONFLICT (%[3]s) DO UPDATE SET %[4]s",
		p.table, list, each(key, "$", ", "), each(names[len(key):], "$ = excluded.$", ", ")), string(p.buffer))
	return err
}

func appendJSONRows(dst []byte, b mirror.Batch, s *sheet) []byte {
	dst = append(dst, '[')
	for i, c := range s.puts {
		dst = value.AppendString(append(dst, `{"`+keyColumn+`":`...), c.Key)
		if b.Source.Windowed {
			dst = append(appendTime(append(dst, `,"`+startColumn+`":"`...), c.Start), '"')
		}
		if !c.End.IsZero() {
			dst = append(appendTime(append(dst, `,"`+endColumn+`":"`...), c.End), '"')
		}
		dst = strconv.AppendInt(append(dst, `,"`+batchColumn+`":`...), b.Number, 10)
		for _, column := range s.columns {
			dst = column.cells[i].AppendJSON(append(value.AppendString(append(dst, ','), column.name), ':'))
		}
		dst = append(dst, "},"...)
	}
	return append(dst[:len(dst)-1], ']')
}

// copyReader gives COPY's text format bit by bit, so that the server works on the first rows meanwhile.
type copyReader struct {
	batch  mirror.Batch
	sheet  *sheet
	types  map[string]string
	next   int // of the sheet's puts
	unread bytes.Buffer
}

func (r *copyReader) Read(p []byte) (int, error) {
	if r.unread.Len() == 0 {
		r.unread.Reset()
		r.unread.Write(r.appendRows(r.unread.AvailableBuffer(), len(p)/2))
	}
	return r.unread.Read(p)
}

// appendRows appends the next rows until dst is longer than size, each in the order of [sheet.names].
func (r *copyReader) appendRows(dst []byte, size int) []byte {
	const null = `\N`
	b, s := r.batch, r.sheet
	isJSON := make([]bool, len(s.columns))
	for i, c := range s.columns {
		isJSON[i] = strings.HasPrefix(r.types[c.name], "json")
	}
	number := "\t" + strconv.FormatInt(b.Number, 10)
	var json []byte
	for ; r.next < len(s.puts) && len(dst) <= size; r.next++ {
		i, c := r.next, &s.puts[r.next]
		dst = appendCopyText(dst, c.Key)
		if b.Source.Windowed {
			dst = append(appendTime(append(dst, '\t'), c.Start), '\t')
			if c.End.IsZero() {
				dst = append(dst, null...)
			} else {
				dst = appendTime(dst, c.End)
			}
		}
		dst = append(dst, number...)
		for j, column := range s.columns {
			dst = append(dst, '\t')
			switch cell := column.cells[i]; {
			case cell.IsNull():
				dst = append(dst, null...)
			case cell.Kind() == value.KindText && !isJSON[j]:
				dst = appendCopyText(dst, cell.Text())
			default:
				json = cell.AppendJSON(json[:0])
				dst = appendCopyText(dst, json)
			}
		}
		dst = append(dst, '\n')
	}
	return dst
}

func appendCopyText[T string | []byte](dst []byte, text T) []byte {
	for i := range len(text) {
		switch c := text[i]; {
		case c == '\\':
			dst = append(dst, `\\`...)
		case c < ' ':
			dst = append(dst, '\\', '0', '0'+c>>3, '0'+c&7)
		default:
			dst = append(dst, c)
		}
	}
	return dst
}

func appendTime(dst []byte, t time.Time) []byte { return eventtime.Append(dst, t.UnixMilli()) }
