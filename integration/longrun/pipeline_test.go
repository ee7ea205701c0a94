//go:build integration && linux

package longrun

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// pipeline is pipeline.sql in a folder of its own.
type pipeline struct {
	binary, script, folder string
	run, name              string // with which its topics' names begin and end
	process                *exec.Cmd
	address                string
}

func (p *pipeline) command(args ...string) *exec.Cmd {
	command := exec.Command(p.binary, args...)
	command.Dir, command.SysProcAttr = p.folder, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return command
}

func (p *pipeline) launch(flags ...string) error {
	log, err := os.OpenFile(filepath.Join(p.folder, "log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	defer log.Close()
	p.process = p.command(append([]string{"run", p.script, "--checkpoint", "checkpoint", "--set", "run=" + p.run, "--set", "name=" + p.name}, flags...)...)
	p.process.Stderr = log
	return p.process.Start()
}

// start returns once a batch is committed.
func (p *pipeline) start() error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	p.address = listener.Addr().String()
	if err := errors.Join(listener.Close(), p.launch("--trigger", "100ms", "--ui", p.address)); err != nil {
		return err
	}
	for start := time.Now(); time.Since(start) < time.Minute; time.Sleep(10 * time.Millisecond) {
		if metrics, _ := p.metrics(); metrics["mbatch_batches_total"] > 0 {
			return nil
		}
	}
	return fmt.Errorf("%s has committed nothing", p.name)
}

func (p *pipeline) kill() error {
	_ = p.process.Process.Kill()
	if err := p.process.Wait(); !p.process.ProcessState.Sys().(syscall.WaitStatus).Signaled() {
		return fmt.Errorf("%s ended by itself: %w", p.name, err)
	}
	return nil
}

// drain ends the run, and emits the windows that are still open.
func (p *pipeline) drain() error {
	if err := errors.Join(p.kill(), p.launch("--trigger", "available-now", "--flush-windows")); err != nil {
		return err
	}
	return p.process.Wait()
}

func (p *pipeline) metrics() (map[string]float64, error) {
	reply, err := http.Get("http://" + p.address + "/metrics")
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	metrics, lines := map[string]float64{}, bufio.NewScanner(reply.Body)
	for lines.Scan() {
		name, value, _ := strings.Cut(lines.Text(), " ")
		name, _, _ = strings.Cut(name, `{pipeline="`)
		metrics[name], _ = strconv.ParseFloat(value, 64)
	}
	return metrics, lines.Err()
}

// checkpointSize passes over files that go while it counts.
func (p *pipeline) checkpointSize() (size int64) {
	_ = filepath.Walk(filepath.Join(p.folder, "checkpoint"), func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			size += info.Size()
		}
		return nil
	})
	return size
}
