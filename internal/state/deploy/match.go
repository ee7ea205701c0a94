package deploy

import (
	"cmp"
	"fmt"
	"slices"
)

// pair returns, for each of so many present things, the place of the stored one that it is, or -1. Likeness lists
// what two have in common, the weightiest first, or is nil for two that cannot be the same. The closest pair is
// made first, and among equals that of the nearest places.
func pair(stored, present int, likeness func(stored, present int) []bool) []int {
	type candidate struct{ stored, present, score int }
	var candidates []candidate
	for p := range present {
		for s := range stored {
			if common := likeness(s, p); common != nil {
				c := candidate{stored: s, present: p}
				for _, has := range common {
					if c.score *= 2; has {
						c.score++
					}
				}
				candidates = append(candidates, c)
			}
		}
	}
	distance := func(c candidate) int { return max(c.stored-c.present, c.present-c.stored) }
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Or(b.score-a.score, distance(a)-distance(b)) })
	places := slices.Repeat([]int{-1}, present)
	for _, c := range candidates {
		if places[c.present] < 0 && !slices.Contains(places, c.stored) {
			places[c.present] = c.stored
		}
	}
	return places
}

// matchFields returns the place among the stored fields of each present one, or -1.
func matchFields(salt string, stored, present []Field) []int {
	return pair(len(stored), len(present), func(s, p int) []bool {
		if !stored[s].Means(salt, present[p]) {
			return nil
		}
		return []bool{!stored[s].isCutShort(), stored[s].Type == present[p].Type}
	})
}

func sameFields(salt string, stored, present []Field) bool {
	return len(stored) == len(present) && !slices.Contains(matchFields(salt, stored, present), -1)
}

// newKey returns name, with a number if that is taken.
func newKey(name string, taken func(string) bool) string {
	key := name
	for number := 2; taken(key); number++ {
		key = fmt.Sprintf("%s~%d", name, number)
	}
	return key
}
