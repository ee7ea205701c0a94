package agg

import (
	"encoding/binary"
	"math"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/state"
)

// NewRetracting is New for rows that may be taken back. The result is a Retractor if the function has one.
func (c *Call) NewRetracting() Accumulator {
	accumulator := c.New()
	if sum, ok := accumulator.(*doubleSum); ok {
		return &exactSum{mean: sum.mean}
	}
	if strings.HasPrefix(c.Name, "try_") { // it cannot recover from an overflow, so it is no Retractor
		return struct{ Accumulator }{accumulator}
	}
	return accumulator
}

// exactSum adds doubles with no rounding, so that taking back a large one leaves the small ones as they were.
// A group is doubles: the counts of all rows, NaNs, infinities and negative infinities, and then parts of rising size
// that share no bits and add up to the sum of the finite rows, scaled down so that they cannot overflow.
type exactSum struct {
	state.Blobs
	mean    bool
	numbers []float64
	encoded []byte
}

const (
	exactRows = iota
	exactNaNs
	exactInfinities
	exactNegativeInfinities
	exactParts

	// exactScale leaves room for the sum of 2^64 of the largest doubles. Only values below 1e-288 lose bits by it.
	exactScale = 0x1p-64
)

func (a *exactSum) load(group uint32) []float64 {
	a.numbers = a.numbers[:0]
	for held := a.Get(group); len(held) > 0; held = held[8:] {
		a.numbers = append(a.numbers, math.Float64frombits(binary.LittleEndian.Uint64(held)))
	}
	if len(a.numbers) == 0 {
		a.numbers = append(a.numbers, 0, 0, 0, 0)
	}
	return a.numbers
}

func (a *exactSum) store(group uint32, numbers []float64) {
	a.encoded, a.numbers = a.encoded[:0], numbers
	for _, number := range numbers {
		a.encoded = binary.LittleEndian.AppendUint64(a.encoded, math.Float64bits(number))
	}
	a.Set(group, a.encoded)
}

// addPart adds a finite value to the parts, keeping what each addition rounds away as a part of its own.
func addPart(numbers []float64, value float64) []float64 {
	kept := numbers[:exactParts]
	for _, part := range numbers[exactParts:] {
		sum := value + part
		fromPart := sum - value
		if lost := (value - (sum - fromPart)) + (part - fromPart); lost != 0 {
			kept = append(kept, lost)
		}
		value = sum
	}
	if value != 0 {
		kept = append(kept, value)
	}
	return kept
}

func (a *exactSum) add(groups []uint32, args []*vec.Vector, sign float64) error {
	values := vec.Values[float64](args[0])
	return eachPresent(groups, args, func(row int, group uint32) error {
		numbers := a.load(group)
		numbers[exactRows] += sign
		switch value := values[row]; {
		case math.IsNaN(value):
			numbers[exactNaNs] += sign
		case math.IsInf(value, 1):
			numbers[exactInfinities] += sign
		case math.IsInf(value, -1):
			numbers[exactNegativeInfinities] += sign
		default:
			numbers = addPart(numbers, float64(sign*value*exactScale))
		}
		a.store(group, numbers)
		return nil
	})
}

func (a *exactSum) Update(groups []uint32, args []*vec.Vector) error  { return a.add(groups, args, 1) }
func (a *exactSum) Retract(groups []uint32, args []*vec.Vector) error { return a.add(groups, args, -1) }

func (a *exactSum) Merge(into, from uint32) error {
	other := append([]float64(nil), a.load(from)...)
	numbers := a.load(into)
	for i, number := range other {
		if i < exactParts {
			numbers[i] += number
		} else {
			numbers = addPart(numbers, number)
		}
	}
	a.store(into, numbers)
	return nil
}

func (a *exactSum) Result(out *vec.Vector, groups []uint32) error {
	for _, group := range groups {
		numbers, sum := a.load(group), 0.0
		if numbers[exactRows] == 0 {
			out.AppendNull()
			continue
		}
		for _, part := range numbers[exactParts:] {
			sum += part
		}
		sum /= exactScale
		for i, special := range []float64{math.NaN(), math.Inf(1), math.Inf(-1)} {
			if numbers[exactNaNs+i] > 0 {
				sum += special
			}
		}
		if a.mean {
			sum /= numbers[exactRows]
		}
		vec.Append(out, sum)
	}
	return nil
}
