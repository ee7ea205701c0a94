package source

// A broker sends whole batches, as their producer made them. What a range does not need of those is kept for the next, but among
// many partitions there is no room for that. A small step over all of them would then cost as much as a large one,
// and rate control would shrink it without end. So there, the partitions take turns.
const (
	manyPartitions = 128
	// assumedBatch is the offsets in a producer's batch, until one has been fetched.
	assumedBatch = 256
)

// inTurn returns the lags of the next partitions that a budget can give two batches each, and 0 for the others.
func (r *reader) inTurn(lags []int64, budget int64) []int64 {
	if len(lags) < manyPartitions {
		return lags
	}
	batch := int64(assumedBatch)
	if usual := r.usualSizes(); usual.bytesPerOffset > 0 {
		batch = max(1, int64(float64(usual.largestBatch)/usual.bytesPerOffset))
	}
	chosen := make([]int64, len(lags))
	for left := len(lags); left > 0 && budget > 0; left-- {
		r.turn = (r.turn + 1) % len(lags)
		chosen[r.turn] = lags[r.turn]
		budget -= min(lags[r.turn], 2*batch)
	}
	return chosen
}

// usualSizes returns the mean of the partitions that have been fetched from.
func (r *reader) usualSizes() (mean sizes) {
	known := 0
	for _, f := range r.feeds {
		if f.bytesPerOffset > 0 {
			mean, known = sizes{mean.bytesPerOffset + f.bytesPerOffset, mean.largestBatch + f.largestBatch}, known+1
		}
	}
	return sizes{mean.bytesPerOffset / float64(max(known, 1)), mean.largestBatch / max(known, 1)}
}
