//go:build unix

package cli

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestASignalsEchoAbandonsNothing(t *testing.T) {
	signals := (&app{ownsProcess: true}).watchSignals(t.Context())
	defer signals.release()
	start := time.Now()
	for signals.abandoned.Err() == nil && time.Since(start) < echoTime/2 {
		if err := syscall.Kill(os.Getpid(), syscall.SIGTERM); err != nil {
			t.Fatal(err)
		}
		time.Sleep(10 * time.Millisecond)
	}
	if <-signals.asked.Done(); signals.abandoned.Err() != nil && time.Since(start) < echoTime {
		t.Error("the echo was taken for a second signal")
	}
}

func TestSignalsEndAProcessWhoseOutputNobodyReads(t *testing.T) {
	t.Parallel()
	const script = `CREATE TABLE s WITH ('connector' = 'rate', 'rowsPerSecond' = '100000'); SELECT value FROM s`
	for _, stderrToo := range []bool{false, true} {
		reader, writer, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		defer reader.Close()
		defer writer.Close()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		command := exec.CommandContext(ctx, "mbatch", "sql", "--format", "json", "-e", script)
		if command.Stdout = writer; stderrToo {
			command.Stderr = writer
		}
		if err := command.Start(); err != nil {
			t.Fatal(err)
		}
		for lines := bufio.NewScanner(reader); lines.Scan() && !strings.Contains(lines.Text(), "value"); {
		}
		go func() { _, _ = writer.Write(make([]byte, 1<<20)) }() // so that the pipe is full for any write
		for range 2 {
			time.Sleep(time.Second)
			_ = command.Process.Signal(syscall.SIGTERM)
		}
		if err := command.Wait(); err != nil {
			t.Errorf("with the standard error blocked too = %v: %v", stderrToo, err)
		}
	}
}
