package session

import (
	"github.com/mbatch-engine/mbatch/internal/frontend/sql"
)

func primaryKey(schema *sql.Schema) []string {
	if schema == nil {
		return nil
	}
	return schema.PrimaryKey
}
