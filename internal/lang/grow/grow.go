// Package grow makes room in slices that each batch fills from nothing.
package grow

import "slices"

// For returns s with room for n more. It doubles, where append adds a quarter
// to a large slice, and so allocates and copies five times its final size.
func For[S ~[]E, E any](s S, n int) S {
	if cap(s)-len(s) >= n {
		return s
	}
	return slices.Grow(s, max(n, cap(s)+1))
}
