package dataframe_test

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/mbatch-engine/mbatch/batch"
	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/dataframe"
	"github.com/mbatch-engine/mbatch/sinks"
	"github.com/mbatch-engine/mbatch/sources"
)

func TestMemoryAcrossRestarts(t *testing.T) {
	type count struct {
		Value string
		Count int
	}
	for mode, want := range map[connector.OutputMode][]count{
		connector.Update:    {{"a", 1}, {"a", 5001}, {"b", 1}},
		connector.Complete:  {{"a", 5001}, {"b", 1}},
		connector.Changelog: {{"a", 5001}, {"b", 1}},
	} {
		in, out, options := new(sources.Memory[string]), new(sinks.Memory[count]), batch.Options{Checkpoint: t.TempDir()}
		run := func(in *sources.Memory[string], words ...string) error {
			counts := dataframe.NewSession().ReadStream(in, "").GroupBy("value").Count()
			query, err := batch.Start(t.Context(), options, counts.WriteTo(out).OutputMode(mode))
			if err != nil {
				return err
			}
			return cmp.Or(in.Add(words...), query.ProcessAllAvailable(t.Context()), query.Stop())
		}
		if err := cmp.Or(run(in, "a", "b"), run(in, slices.Repeat([]string{"a"}, 5000)...)); err != nil {
			t.Fatal(err)
		}
		got := out.Rows()
		slices.SortStableFunc(got, func(a, b count) int { return cmp.Compare(a.Value, b.Value) })
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v, want %v", mode, got, want)
		}
		if err := run(new(sources.Memory[string])); err == nil || !strings.Contains(err.Error(), "same Memory") {
			t.Errorf("another Memory gave %v", err)
		}
		if out.Clear(); out.Rows() != nil {
			t.Error("Clear left rows")
		}
	}
}
