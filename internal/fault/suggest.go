package fault

import (
	"cmp"
	"slices"
	"strings"
)

// Nearest returns up to n candidates, the closest in spelling to name first.
func Nearest(name string, candidates []string, n int) []string {
	distances := make(map[string]int, len(candidates))
	for _, candidate := range candidates {
		distances[candidate] = distance(name, candidate)
	}
	sorted := slices.Clone(candidates)
	slices.SortFunc(sorted, func(a, b string) int {
		return cmp.Or(cmp.Compare(distances[a], distances[b]), cmp.Compare(a, b))
	})
	sorted = slices.Compact(sorted)
	return sorted[:min(n, len(sorted))]
}

// DidYouMean returns a sentence that names the nearest candidate, or "" if none is near.
func DidYouMean(name string, candidates []string) string {
	for _, nearest := range Nearest(name, candidates, 1) {
		if distance(name, nearest) <= max(2, len(name)/3) {
			return "Did you mean '" + nearest + "'?"
		}
	}
	return ""
}

// longestCompared keeps the quadratic comparison quick on absurd names.
const longestCompared = 128

// distance is the edit distance in any letter case, with a swap of neighbours as one edit.
func distance(first, second string) int {
	a := strings.ToLower(first[:min(len(first), longestCompared)])
	b := strings.ToLower(second[:min(len(second), longestCompared)])
	older, previous, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range previous {
		previous[j] = j
	}
	for i := range len(a) {
		row[0] = i + 1
		for j := range len(b) {
			replace := previous[j]
			if a[i] != b[j] {
				replace++
			}
			row[j+1] = min(replace, previous[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
		older, previous, row = previous, row, older
	}
	return previous[len(b)]
}
