package variant

import (
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
)

// Parts is the struct as which Parquet, and Spark in Arrow, hold a VARIANT.
var Parts = types.Struct(types.Field{Name: "value", Type: types.Binary}, types.Field{Name: "metadata", Type: types.Binary})

// Split returns a VARIANT vector as one of Parts.
func Split(v *vec.Vector) *vec.Vector {
	parts := vec.New(Parts)
	for i := range v.Len {
		if v.IsNull(i) {
			parts.AppendNull()
			continue
		}
		value := Of(v.Bytes(i))
		parts.Children[0].AppendBytes(value.Data)
		parts.Children[1].AppendBytes(value.Metadata)
		parts.EndNested()
	}
	return parts
}

// AppendParts adds the rows of a struct vector to a VARIANT vector. It has the fields of Parts, in any order,
// and a typed_value too if it is shredded.
func AppendParts(v, parts *vec.Vector) (err error) {
	metadata, value := part(parts, "metadata"), part(parts, "value")
	var s shredded
	for i := range parts.Len {
		switch {
		case parts.IsNull(i):
			v.AppendNull()
			continue
		case part(parts, "typed_value") == nil && value != nil:
			v.Data, err = Join(v.Data, metadata.Bytes(i), value.Bytes(i))
		default:
			s.metadata = metadata.Bytes(i)
			s.keys, s.size = checkMetadata(s.metadata)
			s.add(parts, i)
			v.Data, err = s.Finish(v.Data), s.err
		}
		if err != nil {
			return err
		}
		v.EndBytes()
	}
	return nil
}

// part returns a field of a struct vector, or nil. The values and metadata of a VARIANT have to be bytes.
func part(group *vec.Vector, name string) *vec.Vector {
	if at := types.IndexOf(group.Type.Fields, name); at >= 0 && (name == "typed_value" || group.Children[at].Type.IsBytes()) {
		return group.Children[at]
	}
	return nil
}

func present(v *vec.Vector, i int) bool { return v != nil && !v.IsNull(i) }

// shredded puts together a value of which Parquet holds parts in columns of their own.
type shredded struct {
	Builder
	metadata   []byte
	keys, size int
	err        error
}

// encoded returns row i of a column of the parts that were left as they are, if it has one.
func (s *shredded) encoded(values *vec.Vector, i int) (_ Value, found bool) {
	if !present(values, i) {
		return Value{}, false
	}
	v, room := Value{s.metadata, values.Bytes(i)}, len(values.Bytes(i))
	if found = s.size > 0 && v.check(s.keys, 0, &room); !found {
		s.err = malformed()
	}
	return v, found
}

// add builds row i of a group of a value and a typed_value. With neither, it is JSON's null.
func (s *shredded) add(group *vec.Vector, i int) {
	rest, hasRest := s.encoded(part(group, "value"), i)
	switch typed := part(group, "typed_value"); {
	case !present(typed, i) && hasRest:
		s.Copy(rest)
	case !present(typed, i):
		s.Null()
	case typed.Type.Kind == types.KindArray:
		start := s.Begin()
		for k, end := typed.Bounds(i); k < end; k++ {
			s.Element()
			s.add(typed.Children[0], k)
		}
		s.End(start, false)
	case typed.Type.Kind == types.KindStruct:
		start := s.Begin()
		for f, field := range typed.Children {
			if present(part(field, "value"), i) || present(part(field, "typed_value"), i) {
				s.Key(typed.Type.Fields[f].Name)
				s.add(field, i)
			}
		}
		for k := 0; hasRest && rest.Kind() == types.KindStruct && k < rest.Len(); k++ {
			s.Key(rest.Key(k))
			s.Copy(rest.At(k))
		}
		if !s.End(start, true) {
			s.err = malformed()
		}
	case Holds(typed.Type, false):
		s.Row(typed, i)
	default:
		s.err = malformed()
	}
}
