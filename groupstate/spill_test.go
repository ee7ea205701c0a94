package groupstate

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/mbatch-engine/mbatch/batch"
	"github.com/mbatch-engine/mbatch/dataframe"
	"github.com/mbatch-engine/mbatch/sinks"
	"github.com/mbatch-engine/mbatch/sources"
)

type event struct {
	Key, N int
	TS     time.Time
}

// statefulQueries has a function of each kind, whose output tells all that is in its state.
func statefulQueries(events dataframe.GroupedData) map[string]dataframe.DataFrame {
	list, entries := NewListState[int]("list", NoTTL), NewMapState[int, int]("map", NoTTL)
	return map[string]dataframe.DataFrame{
		"timeouts": Map(func(key int, rows []event, state *State[[]event]) (string, error) {
			all := append(state.Get(), rows...)
			if state.Update(all); state.HasTimedOut() {
				state.Remove()
			} else {
				state.SetTimeoutTimestamp(state.Watermark().Add(time.Duration(rows[0].N) * time.Second))
			}
			return fmt.Sprint(key, len(all), all[0].N, state.HasTimedOut()), nil
		}, Options{Time: EventTime}).Apply(events),
		"every key": UpdateByKey(func(_ int, rows []event, before *int) (*int, error) {
			after := *cmp.Or(before, new(0))*3/4 + 2*len(rows)
			return map[bool]*int{true: &after}[after > 0], nil
		}).Apply(events).SelectExpr("concat(key, ' ', state)"),
		"timers": Process(func(_ int, rows []event, g *Group) ([]string, error) {
			for _, row := range rows {
				list.Append(g, row.N)
				entries.Put(g, row.N%5, row.N)
				g.SetTimer(row.TS)
			}
			return nil, nil
		}, func(key int, at time.Time, g *Group) ([]string, error) {
			text := fmt.Sprint(key, at.Unix(), slices.Collect(list.All(g)), len(g.Timers()))
			for k, n := range entries.All(g) {
				if text += fmt.Sprint(" ", k, n); n%2 == 0 {
					entries.Remove(g, k)
				}
			}
			return []string{text}, nil
		}, Options{Time: EventTime}).Apply(events),
	}
}

func TestMemoryAndParallelismChangeNothing(t *testing.T) {
	for _, name := range []string{"timeouts", "every key", "timers"} {
		var results [2][]string
		for i, memory := range []int64{0, 96 << 10} {
			in, out, folder, random := new(sources.Memory[event]), new(sinks.Memory[string]), t.TempDir(), rand.New(rand.NewPCG(1, 2))
			write := statefulQueries(dataframe.NewSession().ReadStream(in, "").WithWatermark("ts", 20*time.Second).GroupBy("key"))[name].WriteTo(out)
			for round := range 3 {
				events := make([]event, 2500)
				for j := range events {
					events[j] = event{random.IntN(4000), random.IntN(100), second(float64(100 + 40*round + random.IntN(80)))}
				}
				must(t, cmp.Or(in.Add(events...), runOnce(t, batch.Options{Checkpoint: folder, Memory: memory, Parallelism: 1 + i*round}, write)))
			}
			results[i] = slices.Sorted(slices.Values(out.Rows()))
		}
		if !slices.Equal(results[0], results[1]) || len(results[0]) < 3000 {
			t.Errorf("%s: %d rows in memory, and %d others when spilled", name, len(results[0]), len(results[1]))
		}
	}
}
