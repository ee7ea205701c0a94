package nexmark

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// dice is a SplitMix64 generator. Each value of each event has its own, so none depends on what else is read.
type dice uint64

func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

func (d *dice) next() uint64 {
	*d += 0x9e3779b97f4a7c15
	return mix(uint64(*d))
}

// below returns a number from 0 to n-1.
func (d *dice) below(n int64) int64 {
	high, _ := bits.Mul64(d.next(), uint64(n))
	return int64(high)
}

func (d *dice) between(least, most int64) int64 { return least + d.below(most-least+1) }

func (d *dice) pick(choices []string) string { return choices[d.below(int64(len(choices)))] }

// letters appends from least to most small letters, eight at a time.
func (d *dice) letters(to []byte, least, most int64) []byte {
	const each = 0x0101010101010101
	end := len(to) + int(d.between(least, most))
	to = slices.Grow(to, int(most)+8)
	for len(to) < end {
		x := d.next()
		to = binary.LittleEndian.AppendUint64(to, 'a'*each+x&(15*each)+x>>4&(7*each)+x>>7&each*3)
	}
	return to[:end]
}

// priceSteps rise by one factor from $1 to $1,000,000, in cents. Unlike math.Pow, products are the same on every processor.
var priceSteps = func() (steps [1025]int64) {
	const factor = 1.01358313334 // 10^(6/1024)
	price := 100.0
	for i := range steps {
		steps[i], price = int64(price), price*factor
	}
	return steps
}()

// price returns cents whose logarithm is uniform.
func (d *dice) price() int64 {
	step := d.below(int64(len(priceSteps) - 1))
	return priceSteps[step] + d.below(priceSteps[step+1]-priceSteps[step])
}
