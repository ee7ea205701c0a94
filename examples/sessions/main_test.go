package main

import (
	"os"
	"os/exec"
	"testing"
)

// TestMain lets the test's own binary be the program.
func TestMain(m *testing.M) {
	if os.Getenv("MBATCH_TEST_MAIN") != "" {
		main()
	}
	os.Exit(m.Run())
}

func TestTheScriptCallsTheFunction(t *testing.T) {
	command := exec.CommandContext(t.Context(), os.Args[0], "sql", "-f", "visits.sql", "--trigger", "available-now", "--format", "csv")
	command.Env, command.Stderr = append(os.Environ(), "MBATCH_TEST_MAIN=1"), t.Output()
	got, err := command.Output()
	const want = `user,first,last,pages
bob,2026-01-01T09:10:00.000000Z,2026-01-01T09:11:00.000000Z,2
ann,2026-01-01T09:00:00.000000Z,2026-01-01T09:05:00.000000Z,2
`
	if err != nil || string(got) != want {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
}
