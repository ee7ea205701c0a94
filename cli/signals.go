package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// stopPatience is how long a batch may take to finish after a signal: less than the 30 s that Kubernetes allows.
const stopPatience = 25 * time.Second

// echoTime is how soon after a signal another is the same one: timeout(1) sends it to the process and then to its group.
const echoTime = 100 * time.Millisecond

var errAbandoned = errors.New("interrupted; nothing that was committed is lost")

// interruption is the two steps by which signals end a command.
type interruption struct {
	asked     context.Context // ends at the first signal: finish what is under way
	abandoned context.Context // ends at the second, or when patience runs out
	release   func()
}

func (a *app) watchSignals(ctx context.Context) interruption {
	abandoned, abandon := context.WithCancelCause(ctx)
	asked, ask := context.WithCancelCause(abandoned)
	signals := make(chan os.Signal, 2)
	if a.ownsProcess {
		signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	}
	go func() {
		end := a.shutdown
		select {
		case first := <-signals:
			if a.prompting && first == os.Interrupt {
				end = nil
			}
			end.within(stopPatience)
			ask(errAbandoned)
		case <-abandoned.Done():
			return
		}
		time.Sleep(echoTime)
		for len(signals) > 0 {
			<-signals
		}
		select {
		case <-signals:
			end.within(0)
		case <-time.After(stopPatience):
		case <-abandoned.Done():
		}
		abandon(errAbandoned)
		signal.Stop(signals) // one more kills the process, should it be stuck in a system call
	}()
	return interruption{asked, abandoned, func() {
		signal.Stop(signals)
		abandon(nil)
		ask(nil)
	}}
}
