package batch_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mbatch-engine/mbatch/batch"
	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/dataframe"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/sinks"
	"github.com/mbatch-engine/mbatch/sources"
)

var bothModes = map[string]batch.Trigger{"micro-batch": batch.AvailableNow(), "continuous": batch.Continuous(time.Millisecond)}

func TestADataFrameKeepsItsStateThroughEditsOrAsksForConsent(t *testing.T) {
	for name, trigger := range bothModes {
		t.Run(name, func(t *testing.T) {
			in, out := new(sources.Memory[event]), new(sinks.Memory[struct{ Total int64 }])
			options := batch.Options{Checkpoint: t.TempDir(), Trigger: trigger, UntilDrained: true, Log: quiet}
			deploy := func(value int64, total dataframe.Column) error {
				if err := in.Add(event{V: value}); err != nil {
					t.Fatal(err)
				}
				totals := dataframe.NewSession().ReadStream(in, "").GroupBy("k").Agg(total).Select("total")
				query, err := batch.Start(t.Context(), options, totals.WriteTo(out).OutputMode(connector.Complete))
				if err != nil {
					return err
				}
				return query.Wait()
			}
			expect := func(err error, total int64) {
				t.Helper()
				if err != nil || len(out.Rows()) != 1 || out.Rows()[0].Total != total {
					t.Fatalf("got %v and %v, want %d", out.Rows(), err, total)
				}
			}
			sum, doubled := dataframe.Expr("sum(v) AS total"), dataframe.Expr("sum(2 * v) AS total")
			expect(deploy(1, dataframe.Expr("sum(v) + 0 * max(v) AS total")), 1)
			expect(deploy(10, sum), 11)
			err := deploy(100, doubled)
			_, consent, _ := strings.Cut(fmt.Sprint(err), "--reset-state ")
			if fault.KindOf(err) != fault.KindScript || consent == "" {
				t.Fatalf("got %v", err)
			}
			expect(deploy(1000, sum), 1111)
			options.ResetState = []string{strings.Trim(consent, "'")}
			expect(deploy(5, doubled), 10)
			expect(deploy(7, doubled), 24)
		})
	}
}

func TestSelectingAFoldersFilesAnotherWayRepeatsNone(t *testing.T) {
	for name, trigger := range bothModes {
		t.Run(name, func(t *testing.T) {
			folder := t.TempDir()
			t.Chdir(folder)
			must[any](t)(nil, os.Mkdir("in", 0o700))
			paths := []string{"in/0.json", "in", "in/*.json", "./in/[0-9].json", "in/"}
			for i, path := range paths {
				must[any](t)(nil, os.WriteFile(fmt.Sprintf("in/%d.json", i), fmt.Appendf(nil, `{"id":%d}`+"\n", i), 0o600))
				must[any](t)(nil, drain(t.Context(), `CREATE TABLE s (id BIGINT) WITH ('connector' = 'file', 'format' = 'json', 'path' = '`+path+`');
					CREATE TABLE o WITH ('connector' = 'file', 'path' = 'out'); INSERT INTO o SELECT id FROM s`,
					batch.Options{Checkpoint: "checkpoint", Trigger: trigger}))
			}
			got := must[[]int64](t)(dataframe.CollectAs[int64](t.Context(), dataframe.NewSession().SQL("SELECT id FROM parquet.`out` ORDER BY id")))
			if !slices.Equal(got, upTo(len(paths))) {
				t.Errorf("got %v", got)
			}
		})
	}
}

func TestAStreamThatCannotRunKeepsStaticInsertsFromWriting(t *testing.T) {
	out := filepath.Join(t.TempDir(), "out")
	err := drain(t.Context(), `CREATE TABLE s WITH ('connector' = 'rate'); CREATE TABLE o WITH ('connector' = 'file', 'path' = '`+out+`');
		INSERT INTO o SELECT 1L AS n; INSERT INTO o SELECT count(*) AS n FROM s`, batch.Options{})
	if _, missing := os.Stat(out); fault.KindOf(err) != fault.KindScript || missing == nil {
		t.Errorf("got %v, and for the sink's folder %v", err, missing)
	}
}

type downAtFirst struct {
	connector.Sink
	refusals *int
}

func (s downAtFirst) Open(ctx context.Context, spec connector.WriteSpec) (connector.Output, error) {
	if *s.refusals--; *s.refusals >= 0 {
		return nil, errDown
	}
	return s.Sink.Open(ctx, spec)
}

func TestAnOutageAtTheStartIsWaitedOutAndShown(t *testing.T) {
	var seen []batch.Status
	write := dataframe.NewSession().ReadStream(new(sources.Memory[int]), "").WriteTo(downAtFirst{sinks.Blackhole{}, new(2)})
	err := drainInto(t, batch.Options{Name: "sales", OnOutage: func(s batch.Status) { seen = append(seen, s) }}, write)
	if err != nil || len(seen) != 2 || seen[1].Name != "sales" || seen[1].Outage != errDown.Error() ||
		seen[0].WaitingSince.IsZero() || !seen[0].WaitingSince.Equal(seen[1].WaitingSince) {
		t.Errorf("got %v after %+v", err, seen)
	}
}

func TestAnErrorShowsNoValueMadeFromASecret(t *testing.T) {
	t.Setenv("DEPLOY_TOKEN", "opensesame")
	err := drain(t.Context(), `CREATE TABLE s WITH ('connector' = 'rate', 'numRows' = '1'); CREATE TABLE o WITH ('connector' = 'blackhole');
		INSERT INTO o SELECT CAST(reverse(concat('${env:DEPLOY_TOKEN}', value)) AS INT) FROM s`, batch.Options{})
	if err == nil || strings.Contains(err.Error(), "emasesnepo") || !strings.Contains(err.Error(), "${env:DEPLOY_TOKEN}") {
		t.Errorf("got %v", err)
	}
}
