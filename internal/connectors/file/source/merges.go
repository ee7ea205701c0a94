package source

import (
	"context"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/storage"
)

// followMerges limits each new file that a compaction made to the parts that were not read under their old names.
// It reports whether there is such a file.
func (c *census) followMerges(ctx context.Context) (found bool, err error) {
	if len(c.lost) == 0 {
		return false, nil
	}
	for _, file := range c.open {
		if !strings.Contains(file.name, "part-0000000000-") || !storage.IsMerged(file.name) {
			continue
		}
		root := filepath.ToSlash(file.path())
		for root, _ = path.Split(root); strings.Contains(path.Base(root), "="); {
			root, _ = path.Split(strings.TrimSuffix(root, "/"))
		}
		table, err := storage.Open(ctx, root)
		if err != nil {
			return false, err
		}
		found = true
		if file.only, err = c.unreadParts(ctx, table, file, file.name); err != nil {
			return false, err
		}
	}
	return found, nil
}

// unreadParts returns the spans of a merged file that were not read, or nil for all. The name is that of file,
// or of one that went into it.
func (c *census) unreadParts(ctx context.Context, table storage.Store, file *entry, name string) ([]span, error) {
	folder, nothing := path.Dir(name), []span{{}}
	parts, err := storage.ReadParts(ctx, table, name)
	if err != nil {
		return nil, err
	}
	if parts == nil {
		if !slices.ContainsFunc(c.lost, func(m *mark) bool { return path.Dir(m.name) == folder }) {
			return nil, nil
		}
		if read, err := c.countsAsRead(file, "a compaction made it, and left no record of the files that it merged"); !read {
			return nil, err
		}
		return nothing, nil
	}
	unread, at := slices.Clone(nothing), int64(0)
	for _, part := range parts {
		var spans []span
		switch source := path.Join(folder, part.Name); {
		case c.byName[source] != nil:
			spans = nothing
		case storage.IsMerged(source):
			if spans, err = c.unreadParts(ctx, table, file, source); err != nil {
				return nil, err
			}
		}
		if spans == nil {
			spans = []span{{part.From, part.From + part.Length}}
		}
		for _, s := range spans {
			from, to := at+max(s.from-part.From, 0), at+min(s.to-part.From, part.Length)
			if last := &unread[len(unread)-1]; from < to && last.to == from {
				last.to = to
			} else if from < to {
				unread = append(unread, span{from, to})
			}
		}
		at += part.Length
	}
	return unread, nil
}

func contains(spans []span, at int64) bool {
	_, found := slices.BinarySearchFunc(spans, at, func(s span, at int64) int {
		switch {
		case s.to <= at:
			return -1
		case s.from > at:
			return 1
		}
		return 0
	})
	return found
}
