package parquet

import (
	"encoding/json"

	"github.com/mbatch-engine/mbatch/internal/types"
)

// sparkSchemaKey names the footer's copy of the schema in Spark's JSON, which alone tells an interval from a number.
const sparkSchemaKey = "org.apache.spark.sql.parquet.row.metadata"

// SparkSchema spells fields as Spark's StructType.json does.
func SparkSchema(fields []types.Field) string {
	text, _ := json.Marshal(sparkType(types.Struct(fields...))) // maps, strings and booleans cannot fail
	return string(text)
}

var sparkNames = map[types.Kind]string{
	types.KindTinyInt: "byte", types.KindSmallInt: "short", types.KindInt: "integer", types.KindBigInt: "long",
}

func sparkType(t *types.Type) any {
	type object = map[string]any
	switch t.Kind {
	case types.KindArray:
		return object{"type": "array", "elementType": sparkType(t.Elem), "containsNull": true}
	case types.KindMap:
		return object{"type": "map", "keyType": sparkType(t.Key), "valueType": sparkType(t.Elem), "valueContainsNull": true}
	case types.KindStruct:
		fields := make([]object, len(t.Fields))
		for i, field := range t.Fields {
			fields[i] = object{"name": field.Name, "type": sparkType(field.Type), "nullable": true, "metadata": object{}}
		}
		return object{"type": "struct", "fields": fields}
	}
	if name, ok := sparkNames[t.Kind]; ok {
		return name
	}
	return t.String()
}
