// Package suggest finds the name that a misspelt word most likely stands for.
package suggest

import (
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

// longest is the length in bytes beyond which a word is no typo of a name, and not worth the quadratic comparison.
const longest = 256

// Nearest returns the name most like word, if one is near enough to be what was meant.
// Case and the separators `_`, `-` and space count for nothing. Of equals, the first wins.
func Nearest(word string, among []string) (string, bool) {
	if len(word) > longest {
		return "", false
	}
	w := fold(word)
	best, least := "", max(utf8.RuneCountInString(w)+1, 3)/3+1
	found := false
	for _, name := range among {
		if len(name) > longest {
			continue
		}
		if d, ok := distance(w, fold(name)); ok && d < least {
			best, least, found = name, d, true
		}
	}
	return best, found
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

func fold(s string) string { return separators.Replace(strings.ToLower(s)) }

// distance is the edit distance, but 1 for two swapped neighbours and at most 2 for an abbreviation.
// It is not ok if the words have nothing in common.
func distance(a, b string) (d int, ok bool) {
	d = levenshtein.ComputeDistance(a, b)
	switch {
	case d == 2 && swapped(a, b):
		d = 1
	case min(len(a), len(b)) >= 4 && (strings.HasPrefix(a, b) || strings.HasPrefix(b, a)):
		d = min(d, 2)
	}
	return d, d < max(utf8.RuneCountInString(a), utf8.RuneCountInString(b))
}

func swapped(a, b string) bool {
	if len(a) != len(b) {
		return false
	}
	for i := 0; i+1 < len(a); i++ {
		if a[i] != b[i] {
			return a[i] == b[i+1] && a[i+1] == b[i] && a[i+2:] == b[i+2:]
		}
	}
	return false
}
