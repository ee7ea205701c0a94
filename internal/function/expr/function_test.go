package expr

import (
	"math"
	"testing"
)

func TestArityComesFromTheSignature(t *testing.T) {
	for params, want := range map[string][2]int{
		"": {0, 0}, "x[, scale]": {1, 2}, "[a, ]b": {1, 2}, "[time[, pattern]]": {0, 2}, "map, (k, v) -> x": {2, 2},
		"a, b, ...": {2, math.MaxInt}, "[x, ...]": {0, math.MaxInt},
	} {
		if fewest, most := arity(params); [2]int{fewest, most} != want {
			t.Errorf("%q takes %d to %d arguments, want %v", params, fewest, most, want)
		}
	}
}
