package ratecontrol

import (
	"cmp"
	"math/bits"
	"slices"
)

// Split shares a budget of offsets among partitions in proportion to their lags. No share exceeds its lag.
// Each partition with any lag gets at least one, so the total passes the budget only when that is smaller
// than the number of such partitions.
func Split(budget int64, lags []int64) []int64 {
	shares := make([]int64, len(lags))
	var waiting int64 // offsets beyond each partition's first
	for i, lag := range lags {
		if lag > 0 {
			shares[i] = 1
			budget--
			waiting += lag - 1
		}
	}
	budget = min(budget, waiting)
	if budget <= 0 {
		return shares
	}
	left, remainders, order := budget, make([]uint64, len(lags)), make([]int, len(lags))
	for i, lag := range lags {
		high, low := bits.Mul64(uint64(budget), uint64(max(lag-1, 0)))
		share, remainder := bits.Div64(high, low, uint64(waiting))
		shares[i] += int64(share)
		left -= int64(share)
		remainders[i], order[i] = remainder, i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(remainders[b], remainders[a]) })
	for _, i := range order[:left] {
		shares[i]++
	}
	return shares
}
