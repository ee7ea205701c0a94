package state

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestOrderedAgreesWithASortedMap(t *testing.T) {
	for seed := range uint64(6) {
		random, sets := rand.New(rand.NewPCG(seed, 0)), NewOrdered(Layout{})
		owners, models := []Owner{{Key: []byte("a"), Expiry: Never}, {Key: []byte("b"), Expiry: Never}}, []map[string]int64{{}, {}}
		add := func(i int, item string, delta int64) {
			if models[i][item] += delta; sets.Add(owners[i], []byte(item), delta) != models[i][item] {
				t.Fatalf("seed %d: a wrong count of %q", seed, item)
			} else if models[i][item] == 0 {
				delete(models[i], item)
			}
		}
		for round := range 8 {
			for range 3000 {
				n := random.IntN(5000)
				add(random.IntN(2), fmt.Sprint(n)+strings.Repeat("x", n%7*int(seed*seed*seed)), int64(1-2*random.IntN(2)))
			}
			for i, model := range models {
				var got []string
				sets.Scan(owners[i], func(item []byte, count int64) bool {
					got = append(got, string(item))
					return count == model[string(item)]
				})
				want := slices.Sorted(maps.Keys(model))
				if !slices.Equal(got, want) {
					t.Fatalf("seed %d, round %d: %d items, want %d in order", seed, round, len(got), len(want))
				}
				for _, item := range want[:len(want)*(round+1)/8] { // empties whole pages, and in the end all
					add(i, item, -model[item])
				}
			}
		}
		if sets.Len() > 0 {
			t.Errorf("seed %d: %d pages are left of empty sets", seed, sets.Len())
		}
	}
}
