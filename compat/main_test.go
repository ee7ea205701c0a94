package compat

import (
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
	for line := range strings.Lines(read(filepath.Join("testdata", "documented", list+".txt"))) {
		line, excuse, _ := strings.Cut(strings.TrimSpace(line), " # see ")
		if !slices.Contains(offered, line) && (excuse == "" || !strings.Contains(steps, excuse)) {
			t.Errorf("this is no longer offered, and no upgrade step in CHANGELOG.md names it:\n\t%s", line)
		}
	}
}

var upgradeSteps = regexp.MustCompile(`(?s)### Upgrade steps.*?(\n#|$)`)
