package latency

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"time"
)

// Engine is a stream processor in a process of its own, which keeps its processor time and its pauses apart.
//
// It prints a line once it reads its topics. When its standard input ends, it commits all that they hold and exits.
type Engine struct {
	Command *exec.Cmd
	// Input is written to its standard input at the start.
	Input []byte
}

// EngineError is the failure of an engine's process.
type EngineError struct {
	ExitCode int
	Stderr   string
}

func (e *EngineError) Error() string {
	return cmp.Or(e.Stderr, fmt.Sprintf("the engine ended early, with exit code %d", e.ExitCode))
}

type process struct {
	command *exec.Cmd
	stdin   io.Closer
	stderr  bytes.Buffer
	ended   chan struct{}
}

func (e Engine) start(ctx context.Context) (*process, error) {
	p := &process{command: e.Command, ended: make(chan struct{})}
	p.command.Stderr = &p.stderr
	stdin, inErr := p.command.StdinPipe()
	stdout, outErr := p.command.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	if err := p.command.Start(); err != nil {
		return nil, fmt.Errorf("cannot start the engine: %w", err)
	}
	p.stdin = stdin
	ready := make(chan struct{})
	go func() {
		defer close(p.ended)
		_, _ = stdin.Write(e.Input) // a process that does not take it fails by itself
		if _, err := bufio.NewReader(stdout).ReadString('\n'); err == nil {
			close(ready)
		}
		_, _ = io.Copy(io.Discard, stdout)
		_ = p.command.Wait() // failure has the result
	}()
	select {
	case <-ready:
		return p, nil
	case <-p.ended:
		return nil, p.failure()
	case <-ctx.Done():
		p.kill()
		return nil, ctx.Err()
	}
}

func (p *process) failure() error {
	return &EngineError{p.command.ProcessState.ExitCode(), strings.TrimSpace(p.stderr.String())}
}

// whileRunning returns a context that also ends with the process, whose failure is then its cause.
func (p *process) whileRunning(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		select {
		case <-p.ended:
			cancel(p.failure())
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}

// stop asks the engine to finish, and reports whether it did so in time. If not, it is killed.
func (p *process) stop(ctx context.Context, patience time.Duration) (finished bool, err error) {
	_ = p.stdin.Close()
	select {
	case <-p.ended:
		if !p.command.ProcessState.Success() {
			return false, p.failure()
		}
		return true, nil
	case <-time.After(patience):
	case <-ctx.Done():
	}
	p.kill()
	return false, ctx.Err()
}

func (p *process) kill() {
	_ = p.command.Process.Kill() // it may have ended
	<-p.ended
}

// processorTime is that of a process that has ended.
func (p *process) processorTime() time.Duration {
	return p.command.ProcessState.UserTime() + p.command.ProcessState.SystemTime()
}
