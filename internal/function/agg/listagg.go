package agg

import (
	"bytes"
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

func init() {
	register(Function{
		Name: "listagg", Aliases: []string{"string_agg"}, Signature: "listagg(x[, separator]) [WITHIN GROUP (ORDER BY key, ...)]",
		minArgs: 1, maxArgs: -1, Doc: "The values that are not NULL, joined as text or bytes.", bind: bindListAgg,
	})
}

// bindListAgg takes, after the separator, three arguments for each key: its value, whether it descends,
// and whether its NULLs come first.
func bindListAgg(env expr.Env, c *Call) error {
	t := types.String
	if c.Args[0].Type.Kind == types.KindBinary {
		t = types.Binary
	}
	if len(c.Args) == 1 {
		c.Args = append(c.Args, expr.Null(t))
	}
	for arg := range 2 {
		if err := c.coerce(env, arg, t, func(from *types.Type) bool { return from.Kind == t.Kind || arg == 0 && !from.IsNested() }); err != nil {
			return err
		}
	}
	if c.Args[1].Op != expr.OpLiteral {
		_, err := c.constant(1)
		return err
	}
	separator, kept, flags := vec.Of(t, c.Args[1].Value).Data, c.Args[:1:1], []*expr.Expr{}
	for key := range slices.Chunk(c.Args[2:], 3) {
		if len(key) < 3 || key[1].Type != types.Boolean || key[2].Type != types.Boolean {
			return fault.Script("WRONG_NUM_ARGS.WITHOUT_SUGGESTION", "listagg cannot take %d arguments", len(c.Args))
		} else if !key[0].Type.IsOrdered() {
			return fault.Script("DATATYPE_MISMATCH.INVALID_ORDERING_TYPE", "listagg cannot order values of %s", key[0].Type.SQL())
		}
		kept, flags = append(kept, key[0]), append(flags, key[1:]...)
	}
	c.Args = slices.Concat(kept, c.Args[1:2], flags) // the bag keeps the leading arguments
	return c.returns(t, func(*Call) Accumulator {
		return newBag(kept, false, func(out *vec.Vector, rows *vec.Batch) error {
			if rows.Len == 0 {
				out.AppendNull()
				return nil
			}
			for i, row := range inOrder(rows.Len, rows.Columns[1:], flags) {
				if i > 0 {
					out.Data = append(out.Data, separator...)
				}
				out.Data = append(out.Data, rows.Columns[0].Bytes(row)...)
			}
			out.EndBytes()
			return nil
		})
	})
}

func inOrder(n int, keys []*vec.Vector, flags []*expr.Expr) []int {
	order, encoded := make([]int, n), make([][]byte, n)
	for row := range order {
		order[row] = row
		for k, key := range keys {
			encoded[row] = key.EncodeOrder(encoded[row], row, flags[2*k].Value == true, flags[2*k+1].Value == true)
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return bytes.Compare(encoded[a], encoded[b]) })
	return order
}
