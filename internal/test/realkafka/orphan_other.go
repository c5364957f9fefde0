//go:build !linux

package realkafka

import "os/exec"

// DieWithTest does nothing here: only Linux can tie a child's life to its parent's.
func DieWithTest(*exec.Cmd) {}
