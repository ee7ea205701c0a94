package aggregate

import (
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/mbatch-engine/mbatch/internal/state"
)

func oneKeyOfSessions() *sessionLists {
	l := &sessionLists{}
	l.Grow(1)
	return l
}

func (l *sessionLists) depth(slot uint32) int {
	if slot == noSession {
		return 0
	}
	return 1 + max(l.depth(l.at[slot].earlier), l.depth(l.at[slot].later))
}

func TestSessionsStayBalancedInAnyOrder(t *testing.T) {
	const n = 1 << 15
	shuffled := rand.New(rand.NewPCG(1, 2)).Perm(n)
	for name, order := range map[string]func(int) int{
		"oldest first": func(i int) int { return i }, "newest first": func(i int) int { return n - i },
		"shuffled": func(i int) int { return shuffled[i] }, "from both ends": func(i int) int { return []int{i, 2*n - i}[i%2] },
	} {
		l := oneKeyOfSessions()
		for i := range n {
			l.cover(0, 10*int64(order(i)), 10*int64(order(i))+5)
		}
		if depth := l.depth(l.At[0]); depth > 4*bits.Len(n) {
			t.Errorf("%s: the tree is %d deep", name, depth)
		}
	}
}

func TestSessionsEqualASweep(t *testing.T) {
	for seed := range uint64(50) {
		random, l := rand.New(rand.NewPCG(seed, 0)), oneKeyOfSessions()
		var stretches, want, got [][2]int64
		for range 300 {
			start := random.Int64N(5000)
			end := start + 1 + random.Int64N(40)
			if stretches = append(stretches, [2]int64{start, end}); !l.cover(0, start, end) {
				if err := l.bridge(0, start, end); err != nil {
					t.Fatal(err)
				}
			}
		}
		slices.SortFunc(stretches, func(a, b [2]int64) int { return int(a[0] - b[0]) })
		for _, s := range stretches {
			if last := len(want) - 1; last >= 0 && s[0] <= want[last][1] {
				want[last][1] = max(want[last][1], s[1])
			} else {
				want = append(want, s)
			}
		}
		want = slices.DeleteFunc(want, func(s [2]int64) bool { return s[1] <= 1000 })
		l.dropThrough(0, 1000)
		restored := oneKeyOfSessions()
		restored.Decode(l.Encode(nil, 0), 0)
		restored.each(restored.At[0], state.Never, func(slot uint32) {
			got = append(got, [2]int64{restored.at[slot].start, restored.at[slot].end})
		})
		if !slices.Equal(got, want) {
			t.Fatalf("seed %d:\n got %v\nwant %v", seed, got, want)
		}
	}
}
