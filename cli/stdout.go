package cli

import (
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/mbatch-engine/mbatch/internal/fault"
)

// exitReaderGone is what a shell reports for a process that SIGPIPE ended.
const exitReaderGone = 141

// errReaderGone ends a command without a message, as in `mbatch sql ... | head`.
var errReaderGone = errors.New("the standard output was closed")

// output is the standard output, with errors that say what they mean for the command.
type output struct{ io.Writer }

func (o output) Write(p []byte) (int, error) {
	n, err := o.Writer.Write(p)
	if errors.Is(err, syscall.EPIPE) {
		return n, errReaderGone
	}
	if err != nil {
		return n, fault.Outage("cannot write the results: %w", err)
	}
	return n, nil
}

// surviveClosedPipes makes a closed pipe an error of the write, so that temporary files are still removed.
func (a *app) surviveClosedPipes() {
	if a.ownsProcess {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	}
}
