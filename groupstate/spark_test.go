package groupstate

import (
	"cmp"
	"encoding/json"
	"log/slog"
	"math"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/mbatch-engine/mbatch/batch"
	"github.com/mbatch-engine/mbatch/dataframe"
	"github.com/mbatch-engine/mbatch/sinks"
	"github.com/mbatch-engine/mbatch/sources"
)

type order struct {
	Key string
	TS  *time.Time
	Do  string
}

type call struct {
	Key       string
	Rows      int
	TimedOut  bool
	Before    int
	Watermark int64
}

func second(n float64) time.Time { return time.UnixMilli(int64(math.Round(n * 1000))).UTC() }

// obey is the function of conformance/record_group_state.py, except that to keep the state it does nothing.
func obey(key string, rows []order, state *State[int]) (call, error) {
	seen, words := call{key, len(rows), state.HasTimedOut(), -1, state.Watermark().UnixMilli()}, []string{"keep"}
	if state.Exists() {
		seen.Before = state.Get()
	}
	if len(rows) > 0 {
		words = strings.Fields(rows[len(rows)-1].Do)
	}
	if slices.Contains(words, "remove") {
		state.Remove()
	} else if !slices.Contains(words, "keep") {
		state.Update(state.Get() + len(rows))
	}
	for _, word := range words {
		if at, err := strconv.ParseFloat(strings.TrimPrefix(word, "timeout="), 64); err == nil {
			state.SetTimeoutTimestamp(second(at))
		}
	}
	return seen, nil
}

var quiet = slog.New(slog.DiscardHandler)

// runOnce starts a query, has it read what there is, and stops it.
func runOnce(t testing.TB, options batch.Options, write dataframe.Write) error {
	options.Log, options.Trigger = quiet, batch.AvailableNow()
	query, err := batch.Start(t.Context(), options, write)
	if err != nil {
		return err
	}
	return query.Wait()
}

func TestCallsAreSparks(t *testing.T) {
	var cases []struct {
		Name, Timeout string
		Batches       [][][3]any
		Fails         bool
		Calls         [][]call
	}
	recorded, err := os.ReadFile("testdata/spark.json")
	must(t, cmp.Or(err, json.Unmarshal(recorded, &cases)))
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			in, out, folder := new(sources.Memory[order]), new(sinks.Memory[call]), t.TempDir()
			function := Map(obey, Options{Time: map[string]TimeMode{"event": EventTime}[c.Timeout]})
			write := function.Apply(dataframe.NewSession().ReadStream(in, "").WithWatermark("ts", 10*time.Second).GroupBy("key")).WriteTo(out)
			var got [][]call
			var err error
			for i, rows := range c.Batches {
				for _, row := range rows {
					added := order{Key: row[0].(string), Do: row[2].(string)}
					if at, ok := row[1].(float64); ok {
						added.TS = new(second(at))
					}
					must(t, in.Add(added))
				}
				err = runOnce(t, batch.Options{Checkpoint: folder, Parallelism: 1 + i%3}, write)
				// A run has a batch with the rows, and perhaps one with only the later watermark.
				calls := out.Rows()
				slices.SortFunc(calls, func(a, b call) int { return cmp.Or(cmp.Compare(a.Watermark, b.Watermark), cmp.Compare(a.Key, b.Key)) })
				for j, seen := range calls {
					if j == 0 || seen.Watermark != calls[j-1].Watermark {
						got = append(got, nil)
					}
					got[len(got)-1] = append(got[len(got)-1], seen)
				}
				out.Clear()
			}
			if (err != nil) != c.Fails || len(got)+len(c.Calls) > 0 && !reflect.DeepEqual(got, c.Calls) {
				t.Errorf("got %v and the error %v\nwant %v", got, err, c.Calls)
			}
		})
	}
}
