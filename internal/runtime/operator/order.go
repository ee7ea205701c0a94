package operator

import (
	"cmp"
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/vec"
)

// SortKey is one column of an ordering, by its place.
type SortKey struct {
	Column                 int
	Descending, NullsFirst bool
}

// Compare orders row i of a against row j of b.
func (key SortKey) Compare(a *vec.Vector, i int, b *vec.Vector, j int) int {
	ascending := !key.Descending
	if a.IsNull(i) || b.IsNull(j) {
		ascending = key.NullsFirst
	}
	if ascending {
		return vec.Compare(a, i, b, j)
	}
	return vec.Compare(b, j, a, i)
}

// CompareRows orders two rows of a batch.
func CompareRows(b *vec.Batch, keys []SortKey, i, j int) int {
	for _, key := range keys {
		if order := key.Compare(b.Columns[key.Column], i, b.Columns[key.Column], j); order != 0 {
			return order
		}
	}
	return 0
}

// SortedRows returns the rows of b in order, ties as they came.
func SortedRows(b *vec.Batch, keys []SortKey) []int32 {
	rows := make([]int32, b.Len)
	for i := range rows {
		rows[i] = int32(i)
	}
	slices.SortFunc(rows, func(i, j int32) int { return cmp.Or(CompareRows(b, keys, int(i), int(j)), int(i-j)) })
	return rows
}
