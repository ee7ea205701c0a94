package expr

import (
	"bytes"
	"slices"
	"unicode/utf8"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
)

// FitLengths returns e with the lengths of its declared type. A CHAR is filled up with spaces. For a value to be
// written, spaces past a length are cut, and anything else there is an error.
func FitLengths(e *Expr, declared *types.Type, column string, written bool) *Expr {
	name := "pad_char"
	if written {
		name = "fit_length"
	}
	fitted := NewCall(name, e.Type, []*Expr{e, TextLiteral(declared.String())}, func(in *Rows, args []*Expr) (*vec.Vector, error) {
		v, err := args[0].Eval(in)
		if err != nil {
			return nil, err
		}
		return lengths{in.Context, column, written}.fit(v, declared)
	})
	fitted.traits = NullIfFirst
	return fitted
}

type lengths struct {
	ctx     *Context
	column  string
	written bool
}

func (l lengths) fit(v *vec.Vector, declared *types.Type) (_ *vec.Vector, err error) {
	if declared.WithoutLengths() == declared {
		return v, nil
	}
	if declared.Length == 0 {
		whole := *v
		whole.Children = slices.Clone(v.Children)
		for i, part := range declared.Children() {
			if whole.Children[i], err = l.fit(v.Children[i], part); err != nil {
				return nil, err
			}
		}
		return &whole, nil
	}
	out := l.ctx.New(v.Type)
	var value []byte
	for row := range v.Len {
		if v.IsNull(row) {
			out.AppendNull()
			continue
		}
		value = append(value[:0], v.Bytes(row)...)
		room := declared.Length - utf8.RuneCount(value)
		if room < 0 && l.written {
			if len(bytes.TrimRight(value, " ")) > len(value)+room {
				return nil, fault.Data("EXCEED_LIMIT_LENGTH", "a value of the column %s is too long for %s", types.QuoteName(l.column), declared.SQL()).
					WithHint("Cut it with left(), or declare a longer type.")
			}
			value = value[:len(value)+room]
		}
		for ; room > 0 && declared.Padded; room-- {
			value = append(value, ' ')
		}
		out.AppendBytes(value)
	}
	return out, nil
}
