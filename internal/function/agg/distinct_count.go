package agg

import (
	"encoding/binary"
	"math"
	"math/bits"
	"sort"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/function/hash"
	"github.com/mbatch-engine/mbatch/internal/state"
)

func init() {
	register(Function{
		Name: "approx_count_distinct", neverNull: true, Signature: "approx_count_distinct(x[, deviation])", minArgs: 1, maxArgs: 2,
		Doc:  "An estimate of the number of distinct values, with a relative standard deviation of 0.05 by default.",
		bind: bindDistinctCount,
	})
}

func bindDistinctCount(env expr.Env, c *Call) error {
	deviation := 0.05
	if len(c.Args) == 2 {
		if err := c.coerceToDouble(env, 1); err != nil {
			return err
		}
		given, err := c.constant(1)
		if err != nil {
			return err
		}
		deviation = given.(float64)
	}
	precision := math.Ceil(2 * math.Log(1.106/deviation) / math.Ln2)
	if !(4 <= precision && precision <= 24) {
		return fault.Script("FAILED_FUNCTION_CALL", "the deviation of %s must be from 0.0003 to 0.39", c.Name).
			At(c.Args[1].Pos)
	}
	return c.returns(types.BigInt, func(*Call) Accumulator { return &hyperLogLog{precision: int(precision)} })
}

// hyperLogLog keeps 2^precision registers for each group, filled as Spark fills its own. A group is a byte for each
// register or, while that is shorter, a sorted list of the registers that are set: three bytes of index and one of rank.
type hyperLogLog struct {
	state.Blobs
	precision int
	scratch   []byte
}

const (
	sparseEntry   = 4
	longestSparse = 16 << 10 // so that an insertion stays quick
)

func (a *hyperLogLog) registers() int { return 1 << a.precision }

// each visits the registers of a group that are not 0.
func (a *hyperLogLog) each(held []byte, visit func(index uint32, rank byte)) {
	if len(held) < a.registers() {
		for ; len(held) > 0; held = held[sparseEntry:] {
			visit(binary.BigEndian.Uint32(held)>>8, held[3])
		}
		return
	}
	for index, rank := range held {
		if rank > 0 {
			visit(uint32(index), rank)
		}
	}
}

func (a *hyperLogLog) raise(group, index uint32, rank byte) {
	held := a.Get(group)
	if len(held) == a.registers() {
		held[index] = max(held[index], rank)
		return
	}
	indexAt := func(at int) uint32 { return binary.BigEndian.Uint32(held[at:]) >> 8 }
	at := sparseEntry * sort.Search(len(held)/sparseEntry, func(i int) bool { return indexAt(i*sparseEntry) >= index })
	switch {
	case at < len(held) && indexAt(at) == index:
		held[at+3] = max(held[at+3], rank)
	case len(held)+sparseEntry < min(a.registers(), longestSparse):
		var entry [sparseEntry]byte
		a.Append(group, entry[:])
		held = a.Get(group)
		copy(held[at+sparseEntry:], held[at:])
		binary.BigEndian.PutUint32(held[at:], index<<8|uint32(rank))
	default:
		dense := make([]byte, a.registers())
		a.each(held, func(index uint32, rank byte) { dense[index] = rank })
		dense[index] = rank
		a.Set(group, dense)
	}
}

func (a *hyperLogLog) Update(groups []uint32, args []*vec.Vector) error {
	return present(len(groups), args, func(from, to int) error {
		for row := from; row < to; row++ {
			hash := hash.XXHash64(args[0], row)
			rank := bits.LeadingZeros64(hash<<a.precision|1<<(a.precision-1)) + 1
			a.raise(groups[row], uint32(hash>>(64-a.precision)), byte(rank))
		}
		return nil
	})
}

func (a *hyperLogLog) Merge(into, from uint32) error {
	a.scratch = append(a.scratch[:0], a.Get(from)...)
	a.each(a.scratch, func(index uint32, rank byte) { a.raise(into, index, rank) })
	return nil
}

func (a *hyperLogLog) Result(out *vec.Vector, groups []uint32) error {
	for _, group := range groups {
		zeros, sum := float64(a.registers()), 0.0
		a.each(a.Get(group), func(_ uint32, rank byte) {
			zeros--
			sum += 1 / float64(uint64(1)<<rank)
		})
		vec.Append(out, int64(math.Round(a.estimate(zeros, sum))))
	}
	return nil
}

// estimate takes the number of empty registers, and the sum of 2^-rank over the others.
func (a *hyperLogLog) estimate(zeros, sum float64) float64 {
	m := float64(a.registers())
	alpha := 0.7213 / (1 + 1.079/m)
	if a.precision < 7 {
		alpha = [...]float64{0.673, 0.697, 0.709}[a.precision-4]
	}
	switch raw := alpha * m * m / (zeros + sum); {
	case zeros > 0 && raw <= 2.5*m:
		return m * math.Log(m/zeros)
	case raw >= 5*m || a.precision > 18:
		return raw
	default: // where Spark looks the bias up in tables, Ertl's estimator weighs the empty registers so that there is none
		return alpha * m * m / (m*sigma(zeros/m) + sum)
	}
}

// sigma returns x + x^2 + 2x^4 + 4x^8 + ..., for x below 1.
func sigma(x float64) float64 {
	sum := x
	for weight := 1.0; x > 0; weight *= 2 {
		x *= x
		sum += x * weight
	}
	return sum
}
