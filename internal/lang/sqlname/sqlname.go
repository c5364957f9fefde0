// Package sqlname turns the names of stores and fields into SQLite's
// identifiers, alike in a partition's file and in a query.
package sqlname

import "strings"

// Taken hands out names that SQLite can tell apart. Its keys are in lower case.
type Taken map[string]bool

// Claim returns name, with underscores added while it is taken.
func (t Taken) Claim(name string) string {
	name = strings.ReplaceAll(name, "\x00", "\uFFFD")
	for t[strings.ToLower(name)] {
		name += "_"
	}
	t[strings.ToLower(name)] = true
	return name
}

// Quote returns name as it stands in a statement.
func Quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }
