//go:build integration

package broker

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

func TestJavaClients(t *testing.T) {
	run := func(name string, args ...string) string {
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
		defer cancel()
		command := exec.CommandContext(ctx, name, args...)
		command.Stderr = os.Stderr
		output, err := command.Output()
		if err != nil {
			t.Fatalf("%s: %v: %s", name, err, output)
		}
		return strings.TrimSpace(string(output))
	}
	for _, version := range []string{"3.9.1", "4.1.0"} {
		b, err := Start("127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(b.Close)
		got := run("java", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", run("../../../scripts/kafka", "client", version), "testdata/Client.java", b.Addr())
		if want := "partitions 3\nbrokers 1\nread committed\ngroups [readers]"; got != want {
			t.Errorf("kafka-clients %s printed %q, want %q", version, got, want)
		}
	}
}
