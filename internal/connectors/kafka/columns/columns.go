// Package columns knows the columns that Spark's Kafka connector gives a meaning by their names.
package columns

import (
	"slices"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/data/types"
)

// Reserved returns the name of a column that Spark would take for a record's whole key or value, or "".
// A column `key` is none if the options name the key's columns.
func Reserved(fields []types.Field, keyColumns []string) string {
	at := slices.IndexFunc(fields, func(field types.Field) bool {
		return field.Type.IsBytes() && (strings.EqualFold(field.Name, "value") || strings.EqualFold(field.Name, "key") && len(keyColumns) == 0)
	})
	if at < 0 {
		return ""
	}
	return fields[at].Name
}
