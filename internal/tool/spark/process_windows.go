package spark

import (
	"os/exec"

	"github.com/mbatch-engine/mbatch/internal/fault"
)

func isolate(command *exec.Cmd) {
	command.Err = fault.Script("UNSUPPORTED_FEATURE", "a job cannot run on Windows, which has no flock").WithHint("Use WSL, or `mbatch export spark`.")
}
