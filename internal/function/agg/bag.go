package agg

import (
	"encoding/binary"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/state"
)

func init() {
	register(
		Function{
			Name: "collect_list", neverNull: true, Aliases: []string{"array_agg"}, Signature: "collect_list(x)", minArgs: 1, maxArgs: 1,
			Doc: "An array of the values that are not NULL.", bind: bindCollect(false),
		},
		Function{
			Name: "collect_set", neverNull: true, Signature: "collect_set(x)", minArgs: 1, maxArgs: 1,
			Doc: "An array of the distinct values that are not NULL.", bind: bindCollect(true),
		},
	)
}

func bindCollect(distinct bool) func(expr.Env, *Call) error {
	return func(_ expr.Env, c *Call) error {
		t := c.Args[0].Type
		if distinct && t.Contains(types.KindMap) {
			return fault.Script("DATATYPE_MISMATCH.UNSUPPORTED_INPUT_TYPE", "collect_set cannot compare values of %s", t.SQL()).At(c.Args[0].Pos)
		}
		return c.returns(types.Array(t), func(c *Call) Accumulator {
			return newBag(c.Args, distinct, func(out *vec.Vector, rows *vec.Batch) error {
				out.Children[0].AppendRange(rows.Columns[0], 0, rows.Len)
				out.EndNested()
				return nil
			})
		})
	}
}

// NewMergeable is New for an operator that merges groups, and so cannot apply DISTINCT as the rows come.
func (c *Call) NewMergeable() Accumulator {
	inner := c.New()
	if !c.Distinct {
		return inner
	}
	inner.Grow(1)
	return newBag(c.Args, true, func(out *vec.Vector, rows *vec.Batch) error {
		inner.Clear(0)
		if err := inner.Update(make([]uint32, rows.Len), rows.Columns); err != nil {
			return err
		}
		return inner.Result(out, []uint32{0})
	})
}

// bag keeps the rows whose first argument is not NULL, for a function that needs them all at once.
// A group is eight bytes that hold its length when it was last free of duplicates, and then its encoded rows.
type bag struct {
	state.Blobs
	distinct bool
	finish   func(out *vec.Vector, rows *vec.Batch) error

	rows    *vec.Batch
	encoded []byte
}

const (
	bagHeader = 8
	// bagSlack is how many bytes of duplicates a small set may gather before they are removed.
	bagSlack = 256
)

func newBag(args []*expr.Expr, distinct bool, finish func(out *vec.Vector, rows *vec.Batch) error) *bag {
	columns := make([]*types.Type, len(args))
	for i, arg := range args {
		columns[i] = arg.Type
	}
	return &bag{distinct: distinct, finish: finish, rows: vec.NewBatch(columns)}
}

func (a *bag) rowsOf(group uint32) []byte {
	held := a.Get(group)
	return held[min(bagHeader, len(held)):]
}

func (a *bag) add(group uint32, rows []byte) {
	if len(a.Get(group)) == 0 {
		var header [bagHeader]byte
		a.Set(group, header[:])
	}
	a.Append(group, rows)
	// Removing duplicates whenever a set has doubled bounds its size at a constant cost for each row.
	if held := a.Get(group); a.distinct && uint64(len(held)) > 2*binary.LittleEndian.Uint64(held)+bagSlack {
		kept := a.decode(group, held[:bagHeader])
		binary.LittleEndian.PutUint64(kept, uint64(len(kept)))
		a.Truncate(group, len(kept))
	}
}

// decode puts a group's rows in a.rows, a set's only once, and appends the encoding of those to kept unless it is nil.
func (a *bag) decode(group uint32, kept []byte) []byte {
	a.rows.Reset()
	seen := map[string]bool{}
	for rest := a.rowsOf(group); len(rest) > 0; {
		row := rest
		for _, column := range a.rows.Columns {
			rest = column.AppendEncoded(rest)
		}
		if row = row[:len(row)-len(rest)]; a.distinct {
			if seen[string(row)] {
				a.rows.Truncate(a.rows.Len)
				continue
			}
			seen[string(row)] = true
		}
		if a.rows.Len++; kept != nil {
			kept = append(kept, row...)
		}
	}
	return kept
}

func (a *bag) Update(groups []uint32, args []*vec.Vector) error {
	encode := (*vec.Vector).Encode
	if a.distinct {
		encode = (*vec.Vector).EncodeKey
	}
	for row, group := range groups {
		if args[0].IsNull(row) {
			continue
		}
		a.encoded = a.encoded[:0]
		for _, arg := range args[:len(a.rows.Columns)] {
			a.encoded = encode(arg, a.encoded, row)
		}
		a.add(group, a.encoded)
	}
	return nil
}

func (a *bag) Merge(into, from uint32) error {
	a.add(into, a.rowsOf(from))
	return nil
}

func (a *bag) Result(out *vec.Vector, groups []uint32) error {
	for _, group := range groups {
		a.decode(group, nil)
		if err := a.finish(out, a.rows); err != nil {
			return err
		}
	}
	return nil
}
