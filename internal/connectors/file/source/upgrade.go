package source

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/storage"
	"github.com/mbatch-engine/mbatch/offsets"
)

// newestKey is the one note of a position in format 1: the latest time, in microseconds, of any file that was read.
// Its partitions are the files' paths, as 'path' spelt them then.
const newestKey = offsets.NotePrefix + "newest"

// upgrade makes a mark of an entry in format 1, which knows only a name and a length.
func (c *census) upgrade(ctx context.Context, key string, position offsets.Position) {
	name, exact := c.files.nameOfPath(key)
	if key == newestKey || name == "" {
		if c.books.Forget = append(c.books.Forget, key); key != newestKey {
			c.files.once("moved", "the checkpoint has read %s, which is not under %s; all files there count as new", key, c.path)
		}
		return
	}
	m := mark{stamp: stamp{size: position[key] - 1, modified: position[newestKey]}, name: name, read: position[key] - 1, key: key}
	if !exact { // if the old folder is still there, it shows whether this one is a copy
		folder, base := path.Split(filepath.ToSlash(key))
		if store, err := storage.Open(ctx, folder); err == nil {
			if file, err := store.Open(ctx, base); err == nil {
				m.sum, _ = fingerprint(file, m.read)
				file.Close()
			}
		}
	}
	c.marks = append(c.marks, m)
}

// nameOfPath returns the name in the table of a path in format 1, or "". Unless it is exact, the path leads elsewhere
// from this working directory, or the folder has moved, and only the folder's own name is the same.
func (t *tree) nameOfPath(old string) (name string, exact bool) {
	old = filepath.ToSlash(old)
	folder, base := path.Split(old)
	place, known := t.oldFolders[folder]
	if !known {
		root := t.top().Path("")
		names, inside := storage.Within(root, folder+".")
		place = oldFolder{path.Join(names...), inside, inside}
		if own, _ := storage.Within("/", root); !inside {
			last := path.Base(filepath.ToSlash(root))
			if len(own) > 0 {
				last = own[len(own)-1]
			}
			_, place.name, place.found = strings.Cut("/"+folder, "/"+last+"/")
			if !place.found && (folder == "" || strings.Contains(strings.Split(folder, "/")[0], "=")) { // 'path' was "."
				place.name, place.found = folder, true
			}
		}
		t.oldFolders[folder] = place
	}
	if !place.found {
		return "", false
	}
	return path.Join(place.name, base), place.exact
}

type oldFolder struct {
	name         string
	found, exact bool
}

// matchOldRenames finds the files of format 1 that were renamed or rotated before a batch gave them a fingerprint.
func (c *census) matchOldRenames(ctx context.Context) (err error) {
	byFamily := map[string][]*mark{}
	for _, m := range c.lost {
		if m.sum == 0 && m.read > 0 {
			byFamily[family(m.name)] = append(byFamily[family(m.name)], m)
		}
	}
	if len(byFamily) == 0 {
		return nil
	}
	stayed := map[string]bool{}
	for _, file := range c.open {
		m := c.byName[file.name]
		stayed[file.name] = m != nil && m.hasTimeOf(file) && m.read == file.size
	}
	for _, file := range c.open {
		for _, m := range byFamily[family(file.name)] {
			if err != nil || file.prior != nil || m.claimed || stayed[m.name] || stayed[file.name] || !areRelated(m.name, file.name) {
				continue
			}
			same := file.size == m.read && m.hasTimeOf(file)
			if file.size > m.read && file.modified > m.modified && !file.outside && c.byName[file.name] == nil {
				same, err = c.countsAsRead(file, fmt.Sprintf("it may be %s renamed, of which an earlier release read "+
					"the first %d bytes and kept no fingerprint", file.store.Path(m.name), m.read))
			}
			if same {
				err = c.claim(ctx, file, m)
			}
		}
	}
	return err
}
