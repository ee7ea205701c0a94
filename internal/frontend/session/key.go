package session

import "github.com/mbatch-engine/mbatch/internal/plan/unresolved"

func primaryKey(schema *unresolved.Schema) []string {
	if schema == nil {
		return nil
	}
	return schema.PrimaryKey
}
