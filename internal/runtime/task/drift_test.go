package task

import (
	"fmt"
	"slices"
	"testing"
)

func TestNullRunsAreWarnedOfOnlyWhenTheyAreUnlikely(t *testing.T) {
	type epoch struct{ rows, values int64 }
	for name, c := range map[string]struct {
		epochs []epoch
		want   []bool
	}{
		"full, then gone": {[]epoch{{5, 5}, {5, 0}, {5, 0}, {1, 1}}, []bool{false, false, true, false}},
		"never there":     {[]epoch{{99, 0}, {1, 0}}, []bool{false, true}},
		"sparse":          {[]epoch{{1000, 1}, {10_000, 0}, {11_000, 0}}, []bool{false, false, true}},
		"in bursts":       {[]epoch{{1e6, 1e6}, {50, 0}, {1, 1}, {101, 0}, {1, 0}}, []bool{false, true, false, false, true}},
	} {
		var watch columnWatch
		var got []bool
		for _, e := range c.epochs {
			watch.present = e.values
			got = append(got, watch.endEpoch(e.rows))
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestUndeclaredNamesAreBounded(t *testing.T) {
	var d drift
	for i := range 1000 {
		d.count(fmt.Sprint(i), 2)
	}
	if len(d.undeclared) != mostUndeclared+1 || d.undeclared[otherFields] != 2*(1000-mostUndeclared) {
		t.Errorf("%d names, and %d others", len(d.undeclared), d.undeclared[otherFields])
	}
}
