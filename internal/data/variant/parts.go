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

// AppendParts adds the rows of a vector of Parts to a VARIANT vector.
func AppendParts(v, parts *vec.Vector) (err error) {
	for i := range parts.Len {
		if parts.IsNull(i) {
			v.AppendNull()
			continue
		}
		if v.Data, err = Join(v.Data, parts.Children[1].Bytes(i), parts.Children[0].Bytes(i)); err != nil {
			return err
		}
		v.EndBytes()
	}
	return nil
}
