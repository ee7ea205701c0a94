package cli

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mbatch-engine/mbatch/dataframe"
)

// outcome is what a command did.
type outcome struct {
	code           int
	stdout, stderr string
}

// mbatch runs a command in this process.
func mbatch(t testing.TB, args ...string) outcome {
	t.Helper()
	var stdout, stderr bytes.Buffer
	code := newApp(dataframe.NewSession(), strings.NewReader(""), &stdout, &stderr).execute(t.Context(), args)
	return outcome{code, stdout.String(), stderr.String()}
}

// succeeds returns the standard output of a command that must work.
func (o outcome) succeeds(t testing.TB) string {
	t.Helper()
	if o.code != 0 {
		t.Fatalf("exit code %d: %s", o.code, o.stderr)
	}
	return o.stdout
}

// fails checks a command's exit code, and that its standard error has each of the given texts.
func (o outcome) fails(t testing.TB, code int, texts ...string) {
	t.Helper()
	if o.code != code {
		t.Errorf("exit code %d, want %d: %s", o.code, code, o.stderr)
	}
	for _, text := range texts {
		if !strings.Contains(o.stderr, text) {
			t.Errorf("the error lacks %q: %s", text, o.stderr)
		}
	}
}

func writeFile(t testing.TB, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o666); err != nil {
		t.Fatal(err)
	}
}
