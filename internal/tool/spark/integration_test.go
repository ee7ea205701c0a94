//go:build integration

package spark

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mbatch-engine/mbatch/internal/function/agg"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/testkit/casefile"
	"github.com/mbatch-engine/mbatch/internal/tool/spark/sparktest"
)

func TestJobsDefineEachNameOnce(t *testing.T) {
	casefile.Each(t, "testdata/jobs.txt", func(c casefile.Case) {
		ruff := exec.Command(filepath.Join(filepath.Dir(sparktest.Python(t)), "ruff"), "check", "--isolated", "--select", "F,E9", "-")
		ruff.Stdin = strings.NewReader(translated(t, c.Input).Python())
		if printed, err := ruff.CombinedOutput(); err != nil {
			t.Errorf("line %d: %v\n%s", c.Line, err, printed)
		}
	})
}

func TestRecovery(t *testing.T) {
	if printed, err := exec.Command(sparktest.Python(t), "-B", "-m", "unittest", "parts._origin_test").CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, printed)
	}
}

const checkExpressions = `
import json
from pyspark.sql import SparkSession
spark = SparkSession.active()
functions, tables = json.loads(%s)
print(*sorted(set(functions) - {name for (name,) in spark.sql("SHOW FUNCTIONS").collect()}), sep="\n", end="")
for schema, cases in tables.items():
    spark.createDataFrame([], schema).createOrReplaceTempView("t")
    for written, spelt in cases:
        a, b = (spark.sql(f"SELECT {text} AS v FROM t") for text in (written, spelt))
        if a.schema != b.schema or not a.sameSemantics(b) and a.sameSemantics(spark.sql(f"SELECT {written} AS v FROM t")):
            print(written, "is not", spelt)`

func TestSparkReadsExpressionsAsTheyWereWritten(t *testing.T) {
	if !sparktest.Full() {
		t.Skip("set MBATCH_TEST_SPARK=full to run it")
	}
	tables := map[string][][2]string{}
	eachExpression(t, func(schema, written, spelt string) {
		// Spark has a node of its own for LIKE ANY and LIKE ALL, which are spelt with OR and AND.
		if written != spelt && !strings.Contains(written, "LIKE ANY") && !strings.Contains(written, "LIKE ALL") {
			tables[schema] = append(tables[schema], [2]string{written, spelt})
		}
	})
	functions := slices.DeleteFunc(slices.Concat(expr.Names(), agg.Names()), func(name string) bool {
		return slices.Contains([]string{".", "[]", "proctime", "timediff", "timestampadd", "timestampdiff"}, name) // which the job spells as syntax
	})
	input, _ := json.Marshal([]any{functions, tables})
	jvm := sparktest.Start(t, map[string]string{"spark.sql.variable.substitute": "false"})
	if got := jvm.Run(t, t.TempDir(), fmt.Sprintf(checkExpressions, pyString(string(input))), nil); got != (sparktest.Outcome{}) {
		t.Errorf("%s\n%.3000s", got.Printed, got.Failure)
	}
}
