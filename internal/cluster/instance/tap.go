//go:build !faults

package instance

// tapped leaves c as it is. Only a build with the tag `faults` has a tap.
func tapped(c Config) Config { return c }
