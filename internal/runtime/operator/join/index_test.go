package join

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/state"
)

func TestATableFindsEachKeysRowsInOrder(t *testing.T) {
	ranked := 0
	rapid.Check(t, func(t *rapid.T) {
		bases := rapid.SliceOfN(rapid.SampledFrom([]int64{0, -70, 1 << 31, math.MaxInt64 - 60, math.MinInt64}), 1, 2).Draw(t, "bases")
		narrow, nulls := rapid.Bool().Draw(t, "narrow"), rapid.Bool().Draw(t, "nulls")
		keys := rapid.SliceOf(rapid.Custom(func(t *rapid.T) any {
			switch key := rapid.SampledFrom(bases).Draw(t, "base") + rapid.Int64Range(-1, 130).Draw(t, "key"); {
			case nulls && key%9 == 0:
				return nil
			case narrow:
				return int32(key)
			default:
				return key
			}
		}))
		keyType, built := map[bool]*types.Type{true: types.Int, false: types.BigInt}[narrow], keys.Draw(t, "built")
		probes, eligible := append(keys.Draw(t, "probes"), built...), vec.New(types.Boolean)
		for range built {
			vec.Append(eligible, rapid.Bool().Draw(t, "eligible"))
		}
		table, numbers := NewTable(&vec.Batch{Len: len(built)}, []*vec.Vector{vec.Of(keyType, built...)}, eligible), make([]int32, len(probes))
		if _, hashed := table.index.(*hashIndex); !hashed {
			ranked++
		}
		table.index.find(numbers, []*vec.Vector{vec.Of(keyType, probes...)}, new(state.Keys))
		for i, number := range numbers {
			var got, want []int32
			for row, key := range built {
				if key == probes[i] && isTrue(eligible, row) {
					want = append(want, int32(row))
				}
			}
			if number != noKey {
				got = table.rows[table.starts[number]:table.starts[number+1]]
			}
			if !slices.Equal(got, want) {
				t.Fatalf("%v has the rows %v, want %v", probes[i], got, want)
			}
		}
	})
	if ranked == 0 {
		t.Error("no table had a rank index")
	}
}
