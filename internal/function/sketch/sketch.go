// Package sketch has the functions and aggregates of Apache DataSketches, whose bytes Spark reads and writes too.
package sketch

import (
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/function/agg"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

// reading runs a part of the library on bytes from outside, which it does not check in full.
func reading[T any](class, kind string, read func() (T, error)) (result T, err error) {
	defer func() {
		if recover() != nil || err != nil {
			err = fault.Data(class, "a value is not a %s sketch", kind).WithHint("Pass what a %s aggregate gave.", kind)
		}
	}()
	return read()
}

// wantKinds fails unless the first argument is of one of the kinds, or a NULL.
func wantKinds(c *agg.Call, words string, kinds ...types.Kind) error {
	if kind := c.Args[0].Type.Kind; kind != types.KindNull && !slices.Contains(kinds, kind) {
		return c.WrongType(0, words)
	}
	return nil
}

// integerAt returns a row of an integral vector.
func integerAt(v *vec.Vector, row int) int64 {
	switch v.Type.Width() {
	case 1:
		return int64(vec.Values[int8](v)[row])
	case 2:
		return int64(vec.Values[int16](v)[row])
	case 4:
		return int64(vec.Values[int32](v)[row])
	default:
		return vec.Values[int64](v)[row]
	}
}

// must is for the library's errors that only a wrong setting can cause, once the settings have been checked.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// combining is the loop of a function that makes a sketch of two.
func combining(start func(f *expr.Frame, i int) (agg.Summary, error)) expr.Loop {
	return expr.EachRow(func(f *expr.Frame, i int) error {
		s, err := start(f, i)
		for k := 0; k < 2 && err == nil; k++ {
			err = s.Absorb(f.Args[k].Bytes(i))
		}
		if err != nil {
			return err
		}
		return s.Result(f.Out)
	})
}
