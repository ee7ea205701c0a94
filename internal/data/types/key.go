package types

import (
	"slices"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/fault"
)

// PlacesOfKey returns where the columns of a primary key are among fields.
func PlacesOfKey(fields []Field, key []string) ([]int, error) {
	var places []int
	for _, name := range key {
		place := IndexOf(fields, name)
		if place < 0 {
			return nil, fault.Script("UNRESOLVED_COLUMN.WITH_SUGGESTION", "the primary key has a column `%s`, which the rows lack", name).
				WithHint("They have %s.", strings.Join(Names(fields), ", "))
		}
		if slices.Contains(places, place) {
			return nil, fault.Script("COLUMN_ALREADY_EXISTS", "the primary key has the column `%s` twice", name)
		}
		places = append(places, place)
	}
	return places, nil
}
