package session

import (
	"context"
	"path"
	"slices"
	"strings"

	filesink "github.com/mbatch-engine/mbatch/internal/connectors/file/sink"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/storage"
)

// partitionsOf returns those of a table's inferred fields that its key=value folders give, so that new rows go into such folders too.
// A location that cannot be listed, such as one file or a pattern, has none.
func partitionsOf(ctx context.Context, location string, fields []types.Field) (names []string) {
	store, err := storage.Open(ctx, location)
	for folder := ""; err == nil; {
		var entries []storage.Entry
		entries, err = store.List(ctx, folder)
		place := slices.IndexFunc(entries, func(e storage.Entry) bool { return e.IsFolder && strings.Contains(e.Name, "=") })
		if place < 0 {
			break
		}
		for key := range filesink.FolderValues(entries[place].Name) {
			if types.IndexOf(fields, key) < 0 {
				return nil
			}
			names = append(names, key)
		}
		folder = path.Join(folder, entries[place].Name)
	}
	return names
}
