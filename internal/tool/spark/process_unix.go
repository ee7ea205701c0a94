//go:build unix

package spark

import (
	"os/exec"
	"syscall"
)

// isolate keeps the terminal's Ctrl-C from Spark, which would drop its batch, and makes a kill reach the job's Python too.
func isolate(command *exec.Cmd) {
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
}
