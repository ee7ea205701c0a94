package types

import (
	"slices"
)

type keepingLengths struct{ Tokens }

// ReadDeclared is Read for the column of a table, where CHAR and VARCHAR keep their lengths.
func ReadDeclared(in Tokens) *Type { return Read(keepingLengths{in}) }

// WithoutLengths returns t with STRING for each CHAR and VARCHAR in it. If there is none, that is t itself.
func (t *Type) WithoutLengths() *Type {
	if t == nil {
		return nil
	} else if t.Length > 0 {
		return String
	}
	plain := *t
	plain.Key, plain.Elem, plain.Fields = t.Key.WithoutLengths(), t.Elem.WithoutLengths(), slices.Clone(t.Fields)
	for i, field := range t.Fields {
		plain.Fields[i].Type = field.Type.WithoutLengths()
	}
	if plain.Key == t.Key && plain.Elem == t.Elem && slices.Equal(plain.Fields, t.Fields) {
		return t
	}
	return &plain
}
