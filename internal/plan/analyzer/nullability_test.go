package analyzer

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/mbatch-engine/mbatch/internal/plan/logical"
)

// Each line of the file is whether Spark 4.1.2 calls an expression nullable, and the expression.
func TestNullabilityIsSparks(t *testing.T) {
	data, err := os.ReadFile("testdata/nullability.tsv")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(data)) {
		if line[0] == '#' {
			continue
		}
		want, call, _ := strings.Cut(strings.TrimSpace(line), "\t")
		if _, r, err := analyse("SELECT " + call); err != nil {
			t.Errorf("%s: %v", call, err)
		} else if got := r.Node.(*logical.Project).Items[0].Expr.Nullable(nil); strconv.FormatBool(got) != want {
			t.Errorf("%s: nullable is %v", call, got)
		}
	}
}
