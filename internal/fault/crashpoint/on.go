//go:build crashpoints

package crashpoint

import (
	"fmt"
	"os"
	"sync/atomic"
	"syscall"

	"github.com/mbatch-engine/mbatch/internal/fault"
)

// MBATCH_CRASH is an action, a step, and the visit at which to act, as in "kill prepared 2".
var (
	action, target string
	visitsLeft     atomic.Int64
)

func init() {
	var visit int64
	_, _ = fmt.Sscan(os.Getenv("MBATCH_CRASH"), &action, &target, &visit)
	visitsLeft.Store(visit)
}

// Reach marks a step at which the process may be killed or paused.
func Reach(step string) { _ = Fail(step) }

// Fail is Reach for a step that may also be made to return an error.
func Fail(step string) error {
	if step != target {
		return nil
	}
	left := visitsLeft.Add(-1)
	if left == 0 {
		fmt.Fprintln(os.Stderr, "crash point reached:", step)
	}
	switch {
	case left <= 0 && action == "fill": // a disk stays full
		return syscall.ENOSPC
	case left != 0:
	case action == "lose":
		return fault.Outage("the answer is %w", fault.ErrUnavailable)
	case action == "pause":
		return syscall.Kill(os.Getpid(), syscall.SIGSTOP)
	case action == "kill":
		return syscall.Kill(os.Getpid(), syscall.SIGKILL)
	}
	return nil
}
