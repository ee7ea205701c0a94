package variant

import (
	"encoding/json"
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/variant"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/function/agg"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
)

func init() {
	agg.Register("schema_of_variant_agg", "variant", "The type that holds what all the values do.", false,
		func(_ expr.Env, c *agg.Call) (*types.Type, func() agg.Summary, error) {
			if kind := c.Args[0].Type.Kind; kind != types.KindVariant && kind != types.KindNull {
				return nil, nil, c.WrongType(0, "VARIANT")
			}
			return types.String, func() agg.Summary { return &schema{t: types.Null} }, nil
		})
}

type schema struct {
	t    *types.Type
	size int
}

func (s *schema) merge(t *types.Type) {
	if merged := variant.Merge(s.t, t); !merged.Equal(s.t) {
		s.t, s.size = merged, 8*len(merged.String())
	}
}

func (s *schema) Add(args []*vec.Vector, row int) error {
	s.merge(variant.Of(args[0].Bytes(row)).Type())
	return nil
}

// A type is stored as the array [kind or name, key, type, key, type, ...], since SQL's parser refuses deep ones.
func stored(t *types.Type) []any {
	if !t.IsNested() {
		return []any{t.SQL()}
	} else if t.Kind == types.KindArray {
		return []any{"ARRAY", "", stored(t.Elem)}
	}
	parts := []any{"OBJECT"}
	for _, field := range t.Fields {
		parts = append(parts, field.Name, stored(field.Type))
	}
	return parts
}

func restored(parts []any) (*types.Type, error) {
	var fields []types.Field
	for pair := range slices.Chunk(parts[1:], 2) {
		t, err := restored(pair[1].([]any))
		if err != nil {
			return nil, err
		}
		fields = append(fields, types.Field{Name: pair[0].(string), Type: t})
	}
	switch parts[0] {
	case "ARRAY":
		return types.Array(fields[0].Type), nil
	case "OBJECT":
		return types.Struct(fields...), nil
	default:
		return types.Parse(parts[0].(string))
	}
}

func (s *schema) Absorb(encoded []byte) error {
	var parts []any
	if err := json.Unmarshal(encoded, &parts); err != nil {
		return err
	}
	t, err := restored(parts)
	if err == nil {
		s.merge(t)
	}
	return err
}

func (s *schema) Encode(dst []byte) []byte {
	encoded, _ := json.Marshal(stored(s.t)) // arrays and strings cannot fail
	return append(dst, encoded...)
}

func (s *schema) Size() int { return s.size }

func (s *schema) Result(out *vec.Vector) error {
	out.AppendBytes(variant.AppendType(nil, s.t))
	return nil
}
