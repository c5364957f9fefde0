package acceptance

import (
	"flag"
	"testing"
)

// These tests mostly wait for sessions to time out, so more run at once than there are cores.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "6"); err != nil {
		panic(err)
	}
	m.Run()
}
