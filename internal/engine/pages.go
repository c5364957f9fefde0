package engine

import "github.com/edge/edge/state"

// A scan reads a few rows first, since most find no more. Later pages have up to
// pageSize rows, and fewer if rows are large.
const (
	firstPage = 16
	pageSize  = 256
	pageBytes = 1 << 20
)

// pageAfter returns how many rows to read after a full page.
func pageAfter(page []state.Row) int {
	largest := 1
	for i := range page {
		largest = max(largest, len(page[i].Key)+len(page[i].Value)+len(page[i].State))
	}
	return min(max(pageBytes/largest, 1), pageSize)
}
