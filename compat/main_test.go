package compat

import (
	"flag"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/mbatch-engine/mbatch/cli"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"mbatch": func() { cli.Main(sessionWithGroupFunctions()) }})
}

var release = flag.Bool("release", false, "add all that is offered now to the lists in testdata/documented")

// keep checks that all which a release's manual shows is still offered, unless the changelog has an upgrade step for it.
func keep(t *testing.T, list string, offered []string) {
	t.Helper()
	read := func(path string) string {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	steps := strings.Join(upgradeSteps.FindAllString(read(filepath.Join("..", "CHANGELOG.md")), -1), "")
	path, listed := filepath.Join("testdata", "documented", list+".txt"), map[string]string{}
	for whole := range strings.Lines(read(path)) {
		line, excuse, _ := strings.Cut(strings.TrimSpace(whole), " # see ")
		if listed[line] = whole; !slices.Contains(offered, line) && (excuse == "" || !strings.Contains(steps, excuse)) {
			t.Errorf("this is no longer offered, and no upgrade step in CHANGELOG.md names it:\n\t%s", line)
		}
	}
	if *release {
		for _, line := range offered {
			if !strings.HasSuffix(line, " ") { // an empty value or label
				listed[line] = line + "\n"
			}
		}
		if err := os.WriteFile(path, []byte(strings.Join(slices.Sorted(maps.Values(listed)), "")), 0o666); err != nil {
			t.Fatal(err)
		}
	}
}

var upgradeSteps = regexp.MustCompile(`(?s)### Upgrade steps.*?(\n#|$)`)
