// Package casefile runs tests that are text files. Blank lines part the cases, and in each a line of ---- parts
// the input from the expected output. A block with no such line is a comment. `go test -update` rewrites the outputs.
package casefile

import (
	"flag"
	"os"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the expected outputs of case files")

const separator = "\n----"

// Case is an input and its expected output.
type Case struct {
	Input, Want string
	Line        int
}

// Each calls visit with every case of a file that -update must leave alone.
func Each(t testing.TB, path string, visit func(Case)) {
	t.Helper()
	rewrite(t, path, func(c Case) string {
		visit(c)
		return c.Want
	})
}

// Run checks that run gives the expected output for every case of a file.
func Run(t testing.TB, path string, run func(input string) string) {
	t.Helper()
	text := rewrite(t, path, func(c Case) string {
		got := strings.TrimSpace(run(c.Input))
		if got != c.Want && !*update {
			t.Errorf("%s:%d: %s\ngot:\n%s\nwant:\n%s", path, c.Line, c.Input, got, c.Want)
		}
		return got
	})
	if *update {
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func rewrite(t testing.TB, path string, output func(Case) string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(string(content), separator) {
		t.Fatalf("%s has no cases", path)
	}
	blocks := strings.Split(strings.TrimSpace(strings.ReplaceAll(string(content), "\r\n", "\n")), "\n\n")
	line := 1
	for i, block := range blocks {
		if input, want, isCase := strings.Cut(block, separator); isCase {
			blocks[i] = input + separator + "\n" + output(Case{input, strings.TrimSpace(want), line})
		}
		line += strings.Count(block, "\n") + 2
	}
	return strings.Join(blocks, "\n\n") + "\n"
}
