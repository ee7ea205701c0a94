package cli

import (
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/frontend/sql"
)

// script is SQL text, and what to call it in messages.
type script struct{ name, text string }

// mostScriptBytes is past the parser's own limit, so that it is the parser that refuses.
const mostScriptBytes = 64 << 20

// loadScript reads a file, or the standard input for "-".
func (a *app) loadScript(path string) error {
	in := a.stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return fault.Script("CANNOT_READ_SCRIPT", "cannot read the script: %w", err)
		}
		defer file.Close()
		in = file
	}
	text, err := io.ReadAll(transform.NewReader(io.LimitReader(in, mostScriptBytes), unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return fault.Script("CANNOT_READ_SCRIPT", "cannot read the script: %w", err)
	}
	a.script = script{path, string(text)}
	a.reportUnusedVariables()
	return nil
}

// reportUnusedVariables warns of each --set that the loaded script has no place for.
func (a *app) reportUnusedVariables() {
	for _, name := range sql.UnusedVariables(a.script.text, a.session.Settings().Variables) {
		a.log.Warn("--set " + name + " has no effect, since the script has no ${" + name + "}")
	}
}
