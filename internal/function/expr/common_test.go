package expr

import (
	"fmt"
	"math"
	"testing"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
)

func TestShareCommonComputesEachCallOnce(t *testing.T) {
	id, rows := NewColumnID(), 0
	x := Column(id, "x", types.Double)
	times := func(e *Expr, factor float64) *Expr {
		return NewCall("times", types.Double, []*Expr{e, Literal(types.Double, factor)}, func(in *Rows, args []*Expr) (*vec.Vector, error) {
			v, err := args[0].Eval(in)
			out := in.New(types.Double)
			for _, value := range vec.Values[float64](v) {
				vec.Append(out, value*factor)
			}
			rows += in.Len
			return out, err
		})
	}
	volatile := times(x, 2)
	volatile.Volatile = true
	for _, c := range []struct {
		first, second *Expr
		want          string // of the second, on the last of three rows
		rows          int
	}{
		{times(x, 2), times(x, 2), "[6]", 3},
		{times(times(x, 2), 5), times(times(x, 2), 7), "[42]", 7},
		{times(x, 2), times(x, 3), "[9]", 4},
		{times(x, 0), times(x, math.Copysign(0, -1)), "[-0]", 4},
		{volatile, volatile, "[6]", 4},
	} {
		shared := ShareCommon([]*Expr{c.first, c.second})
		in := (&Context{Clock: &Clock{}}).Over([]ColumnID{id}, &vec.Batch{Columns: []*vec.Vector{vec.Of(types.Double, 1.0, 2.0, 3.0)}, Len: 3})
		rows = 0
		if _, err := shared[0].Eval(in); err != nil {
			t.Fatal(err)
		}
		v, err := shared[1].Eval(in.Select([]int32{2}))
		if got := fmt.Sprint(vec.Values[float64](v)); err != nil || got != c.want || rows != c.rows {
			t.Errorf("after %s, %s is %s (%v) and they took %d rows; want %s and %d", c.first, c.second, got, err, rows, c.want, c.rows)
		}
	}
}

func TestShareCommonTellsZerosApartInLambdas(t *testing.T) {
	giving := func(value float64) *Expr {
		lambda := &Expr{Op: OpLambda, Type: types.Double, Params: []ColumnID{NewColumnID()}, Args: []*Expr{Literal(types.Double, value)}}
		return NewCall("apply", types.Double, []*Expr{lambda}, func(in *Rows, args []*Expr) (*vec.Vector, error) { return args[0].Args[0].Eval(in) })
	}
	in := (&Context{Clock: &Clock{}}).Over(nil, &vec.Batch{Len: 1})
	for i, e := range ShareCommon([]*Expr{giving(0), giving(math.Copysign(0, -1))}) {
		v, err := e.Eval(in)
		if err != nil {
			t.Fatal(err)
		}
		if got, want := fmt.Sprint(v.Get(0)), []string{"0", "-0"}[i]; got != want {
			t.Errorf("call %d is %s; want %s", i, got, want)
		}
	}
}
