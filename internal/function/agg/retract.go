package agg

import (
	"github.com/mbatch-engine/mbatch/internal/data/decimal"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
)

// Retractor is an Accumulator that can take rows back exactly.
type Retractor interface {
	Retract(groups []uint32, args []*vec.Vector) error
}

// Decider returns the argument by whose smallest value, or largest if descending, the call's result is decided:
// the row that has it gives the same result as all rows. It returns -1 if there is none.
func (c *Call) Decider() (arg int, descending bool) {
	switch c.Name {
	case "min", "min_by", "bool_and":
		return len(c.Args) - 1, false
	case "max", "max_by", "bool_or":
		return len(c.Args) - 1, true
	default:
		return -1, false
	}
}

// RowOrder is how a result depends on the order of the rows. Where there is a Decider, that is among those that tie.
type RowOrder int

// The ways.
const (
	AnyOrder RowOrder = iota
	FirstRow
	LastRow
	EveryRow
)

// Order returns how the call's result depends on the order of its rows.
func (c *Call) Order() RowOrder {
	switch {
	case c.Distinct:
		return AnyOrder
	case c.Name == "first":
		return FirstRow
	case c.Name == "last" || c.Name == "min_by" || c.Name == "max_by":
		return LastRow
	case c.Name == "collect_list" || c.Name == "listagg":
		return EveryRow
	default:
		return AnyOrder
	}
}

// eachPresent calls take for each row in which no argument is NULL.
func eachPresent(groups []uint32, args []*vec.Vector, take func(row int, group uint32) error) error {
	return present(len(groups), args, func(from, to int) (err error) {
		for row := from; row < to && err == nil; row++ {
			err = take(row, groups[row])
		}
		return err
	})
}

func (a *count) Retract(groups []uint32, args []*vec.Vector) error {
	return eachPresent(groups, args, func(_ int, group uint32) error {
		a.At[group]--
		return nil
	})
}

func (a *countIf) Retract(groups []uint32, args []*vec.Vector) error {
	return eachPresent(groups, args, func(row int, group uint32) error {
		a.At[group] -= int64(args[0].Data[row] & 1)
		return nil
	})
}

func (a *integerSum[T]) Retract(groups []uint32, args []*vec.Vector) error {
	values := vec.Values[T](args[0])
	return eachPresent(groups, args, func(row int, group uint32) error {
		cell := &a.At[group]
		rest := cell.value - values[row]
		if (rest < cell.value) != (values[row] > 0) {
			return sumOverflow()
		}
		*cell = tally[T]{cell.count - 1, rest}
		return nil
	})
}

func (a *decimalSum) Retract(groups []uint32, args []*vec.Vector) error {
	values := vec.Values[decimal.Num](args[0])
	return eachPresent(groups, args, func(row int, group uint32) error {
		err := a.add(group, values[row].Negate(), 0)
		a.At[group].count--
		return err
	})
}
