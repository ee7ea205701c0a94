package expr

import (
	"github.com/mbatch-engine/mbatch/internal/data/datetime"
	"github.com/mbatch-engine/mbatch/internal/data/text"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/variant"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
)

var (
	errVariantCast = &Problem{"INVALID_VARIANT_CAST", "the value does not fit that type"}
	errVariantKey  = &Problem{"VARIANT_DUPLICATE_KEY", "an object would have a key twice"}
)

// IntoVariant is the loop that makes a VARIANT of the first argument.
func IntoVariant(f *Frame) error {
	var b variant.Builder
	return FillText(f, func(dst []byte, i int) ([]byte, error) {
		ok := b.Row(f.Args[0], i)
		return b.Finish(dst), Unless(ok, errVariantKey)
	})
}

// VariantReader casts VARIANT values during one run of a loop.
type VariantReader struct {
	Frame   *Frame
	builder variant.Builder
	scalars map[[2]*types.Type]converter
	scratch Context
}

// Append adds value to out as out's type. With try, a part that does not fit is NULL; otherwise it is a problem.
func (r *VariantReader) Append(out *vec.Vector, value variant.Value) error {
	switch from, to := value.Kind(), out.Type.Kind; {
	case to == types.KindVariant:
		r.builder.Copy(value)
		out.Data = r.builder.Finish(out.Data)
		out.EndBytes()
	case from == types.KindNull:
		out.AppendNull()
	case from == types.KindString && to == from:
		out.AppendText(value.Text())
	case from == types.KindBigInt && to == from:
		vec.Append(out, value.Int())
	case from == types.KindBigInt && to == types.KindInt && value.Int() == int64(int32(value.Int())):
		vec.Append(out, int32(value.Int()))
	case from >= types.KindArray && to == types.KindString:
		out.Data = text.AppendVariant(out.Data, value, r.Frame.Site.Location)
		out.EndBytes()
	case from == types.KindStruct && to == from:
		for k, field := range out.Type.Fields {
			if inner, ok := value.Field(field.Name); !ok {
				out.Children[k].AppendNull()
			} else if err := r.Append(out.Children[k], inner); err != nil {
				return err
			}
		}
		out.EndNested()
	case from == types.KindArray && to == from, from == types.KindStruct && to == types.KindMap:
		for k := range value.Len() {
			if to == types.KindMap {
				out.Children[0].AppendText(value.Key(k))
			}
			if err := r.Append(out.Children[len(out.Children)-1], value.At(k)); err != nil {
				return err
			}
		}
		out.EndNested()
	case from < types.KindArray && !out.Type.IsNested() && r.appendScalar(out, value):
	case r.Frame.Site.try:
		out.AppendNull()
	default:
		return errVariantCast
	}
	return nil
}

// appendScalar goes through the cast from the value's own type.
func (r *VariantReader) appendScalar(out *vec.Vector, value variant.Value) bool {
	t, boxed := value.Scalar()
	if n, whole := boxed.(int64); whole && t.IsIntegral() && out.Type.Kind == types.KindTimestamp {
		if _, fits := MultiplyExact(n, datetime.Second); !fits {
			return false
		}
	}
	if t.Kind == types.KindDecimal {
		t = decimalsByScale[t.Scale]
	}
	convert, known := r.scalars[[2]*types.Type{t, out.Type}]
	if !known {
		if r.scalars == nil {
			r.scalars = map[[2]*types.Type]converter{}
		}
		convert = caster{"try_cast", r.Frame.Site.Location, true}.converter(t, out.Type)
		r.scalars[[2]*types.Type{t, out.Type}] = convert
	}
	if convert == nil {
		return false
	}
	r.scratch.Reset()
	one := r.scratch.New(t)
	one.AppendBoxed(boxed)
	cast, err := convert(&r.scratch, one)
	if err != nil || cast.IsNull(0) {
		return false
	}
	out.AppendRow(cast, 0)
	return true
}

var decimalsByScale = func() (all [types.MaxPrecision + 1]*types.Type) {
	for scale := range all {
		all[scale] = types.Decimal(types.MaxPrecision, scale)
	}
	return all
}()

// ReadsVariant reports whether a VARIANT can be cast to t.
func ReadsVariant(t *types.Type) bool { return variant.Holds(t, true) && !t.Contains(types.KindNull) }

// castVariant returns nil if there is no such cast.
func castVariant(from, to *types.Type) Loop {
	switch {
	case from.Kind == types.KindVariant && ReadsVariant(to):
		return func(f *Frame) error {
			r := VariantReader{Frame: f}
			return EachRow(func(f *Frame, i int) error { return r.Append(f.Out, variant.Of(f.Args[0].Bytes(i))) })(f)
		}
	case to.Kind == types.KindVariant && variant.Holds(from, false):
		return IntoVariant
	default:
		return nil
	}
}
