// Package scripttest runs tests that are whole sessions at the command line, each command as a process of its own.
// Beside those of package testscript, a session has the commands that are declared here.
package scripttest

import (
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// Commands are a test's own, by name.
type Commands = map[string]func(ts *testscript.TestScript, negated bool, args []string)

// Run runs the sessions that params names. $ROOT is the repository, for a package that is directly in it.
func Run(t *testing.T, params testscript.Params) {
	root, err := filepath.Abs("..")
	if err != nil {
		t.Fatal(err)
	}
	own, setUp := params.Cmds, params.Setup
	params.Cmds = Commands{"exits": exits, "rows": rows, "await": await, "broker": startBroker, "produce": produce}
	maps.Copy(params.Cmds, own)
	params.Setup = func(env *testscript.Env) error {
		env.Setenv("ROOT", root)
		env.Setenv("GORACE", "atexit_sleep_ms=0")
		if setUp == nil {
			return nil
		}
		return setUp(env)
	}
	testscript.Run(t, params)
}

// exits CODE COMMAND... checks a command's exit code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	if exit, ok := errors.AsType[*exec.ExitError](ts.Exec(args[1], args[2:]...)); ok {
		code = exit.ExitCode()
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

var consoleFrame = regexp.MustCompile(`^\{"batch":\d+,"op":"(?:insert|(delete))","row":(.*)\}$`)

// rows stdout|GLOB ROW... checks, in any order, the JSON rows that were printed or are in some files.
// A row that is taken back is written delete{...}, and @GLOB stands for the rows of those files.
func rows(ts *testscript.TestScript, _ bool, args []string) {
	var want []string
	for _, row := range args[1:] {
		if glob, isGlob := strings.CutPrefix(row, "@"); !isGlob {
			want = append(want, row)
		} else if want = append(want, Rows(ts, glob)...); len(want) == 0 {
			ts.Fatalf("%s has no rows", glob)
		}
	}
	slices.Sort(want)
	if got := Rows(ts, args[0]); !slices.Equal(got, want) {
		ts.Fatalf("got %v, want %v", got, want)
	}
}

// Rows returns the sorted rows of stdout or of the files that match a glob.
func Rows(ts *testscript.TestScript, glob string) (all []string) {
	paths, _ := filepath.Glob(ts.MkAbs(glob))
	if glob == "stdout" {
		paths = []string{glob}
	}
	for _, path := range paths {
		for line := range strings.Lines(ts.ReadFile(path)) {
			all = append(all, consoleFrame.ReplaceAllString(strings.TrimSpace(line), "$1$2"))
		}
	}
	slices.Sort(all)
	return all
}

// await GLOB PATTERN waits until a file has a match.
func await(ts *testscript.TestScript, _ bool, args []string) {
	for start := time.Now(); time.Since(start) < time.Minute; time.Sleep(10 * time.Millisecond) {
		paths, _ := filepath.Glob(ts.MkAbs(args[0]))
		for _, path := range paths {
			if text, _ := os.ReadFile(path); regexp.MustCompile(args[1]).Match(text) {
				return
			}
		}
	}
	ts.Fatalf("no %s in %s", args[1], args[0])
}
