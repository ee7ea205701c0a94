package groupstate

import (
	"slices"
	"testing"
	"time"

	"github.com/mbatch-engine/mbatch/batch"
	"github.com/mbatch-engine/mbatch/dataframe"
	"github.com/mbatch-engine/mbatch/sinks"
	"github.com/mbatch-engine/mbatch/sources"
)

func TestStateReadsAsATable(t *testing.T) {
	for name, c := range map[string]struct {
		columns string
		want    []string
	}{
		"timeouts": {"state, unix_seconds(timeout)", []string{`7 [{"Key":7,"N":2,"TS":"1970-01-01T00:01:40Z"}] 2`}},
		"timers":   {"variable, entry, value", []string{"7 list 0 2", "7 map 2 2"}},
	} {
		s, input, checkpoint := dataframe.NewSession(), new(sources.Memory[event]), t.TempDir()
		must(t, input.Add(event{7, 2, time.Unix(100, 0)}))
		events := s.ReadStream(input, "").WithWatermark("TS", time.Hour).GroupBy("Key")
		query, err := batch.Start(t.Context(), batch.Options{Checkpoint: checkpoint, Trigger: batch.AvailableNow()},
			statefulQueries(events)[name].WriteTo(sinks.Blackhole{}))
		if err == nil {
			err = query.Wait()
		}
		if err != nil {
			t.Fatal(err)
		}
		rows, err := dataframe.CollectAs[string](t.Context(), s.SQL("SELECT concat_ws(' ', key, "+c.columns+") FROM statestore.`"+checkpoint+"` ORDER BY 1"))
		if err != nil || !slices.Equal(rows, c.want) {
			t.Errorf("%s: got %q, %v", name, rows, err)
		}
	}
}
