package realkafka

import (
	"os/exec"
	"syscall"
)

// DieWithTest has cmd killed if the test binary ends without its cleanups, as
// it does at a timeout.
func DieWithTest(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
