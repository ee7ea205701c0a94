package file

import (
	"context"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/storage"
)

// selection is the options that say which files a table has.
type selection struct {
	path, base string
	filter     string
	recursive  bool
}

// split returns the folder from which names count, and the patterns of the names on the way down from it.
// With no patterns, root is the path itself, which may yet turn out to be a file.
func (s selection) split() (root string, patterns []string, ok bool) {
	whole := filepath.ToSlash(s.path)
	cut := len(whole)
	if s.base != "" {
		base := strings.TrimSuffix(filepath.ToSlash(s.base), "/") + "/"
		if cut = len(base); !strings.HasPrefix(whole+"/", base) {
			return "", nil, false
		}
	} else if wild := strings.IndexAny(whole, "*?[{"); wild >= 0 {
		cut = strings.LastIndex(whole[:wild], "/") + 1
	}
	cut = min(cut, len(whole))
	return whole[:cut], strings.FieldsFunc(whole[cut:], func(r rune) bool { return r == '/' }), true
}

// entry is a file of the table.
type entry struct {
	store    storage.Store
	name     string // in store
	path     string // in full, which names its partition
	size     int64
	modified time.Time
	// remaining is the offsets of this file and those after it, once it is in line to be read.
	remaining int64
}

// tree lists the files of a table.
type tree struct {
	selection
	*warnings
	store    storage.Store
	patterns []string
	// The folder above a path with no patterns, and the path's name in it.
	parent storage.Store
	leaf   string
}

func (s selection) open(ctx context.Context, notes *warnings) (*tree, error) {
	root, patterns, _ := s.split()
	store, err := storage.Open(ctx, root)
	t := &tree{selection: s, warnings: notes, store: store, patterns: patterns}
	if above, leaf := path.Split(strings.TrimSuffix(root, "/")); err == nil && len(patterns) == 0 &&
		!strings.HasSuffix(above, "://") && strings.Trim(leaf, ".") != "" {
		t.leaf = leaf
		t.parent, err = storage.Open(ctx, above)
	}
	return t, err
}

// locate returns the entry, without its size and time, that has the given path.
func (t *tree) locate(full string) (entry, bool) {
	if t.parent != nil && full == t.parent.Path(t.leaf) {
		return entry{store: t.parent, name: t.leaf, path: full}, true
	}
	prefix := strings.TrimSuffix(t.store.Path("x"), "x")
	name, ok := strings.CutPrefix(full, prefix)
	return entry{store: t.store, name: filepath.ToSlash(name), path: full}, ok
}

// WouldRead reports whether list would find a file at path. The engine asks, to keep a query from reading its own files.
func (r *reader) WouldRead(path string) bool {
	root, patterns, _ := r.files.split()
	names, ok := storage.Within(root, path)
	if !ok || len(names) < max(len(patterns), 1) {
		return false
	}
	for i, name := range names {
		e := storage.Entry{Name: name, IsFolder: i < len(names)-1}
		if i < len(patterns) && !fits(patterns[i], e) || i >= len(patterns) && (isHidden(e) || e.IsFolder && !r.files.reaches(name)) {
			return false
		}
	}
	return matches(r.files.filter, names[len(names)-1])
}

// listExisting is list for a path that has to exist.
func (t *tree) listExisting(ctx context.Context) ([]entry, error) {
	files, exists, err := t.list(ctx)
	if err == nil && !exists {
		err = fault.Script("PATH_NOT_FOUND", "path does not exist: %s", t.path).
			WithHint("Paths are relative to the working directory.")
	}
	return files, err
}

// list returns the files by name, and whether the path names anything at all.
func (t *tree) list(ctx context.Context) (files []entry, exists bool, err error) {
	w := walk{tree: t}
	err = w.visit(ctx, "", t.patterns)
	if w.exists || t.parent == nil {
		return w.files, w.exists || len(t.patterns) == 0, err
	}
	// A store cannot tell a file, an empty folder and nothing apart but by listing the folder above.
	siblings, _ := t.parent.List(ctx, "")
	at := slices.IndexFunc(siblings, func(e storage.Entry) bool { return e.Name == t.leaf })
	if at < 0 || siblings[at].IsFolder {
		return nil, at >= 0, err
	}
	return []entry{newEntry(t.parent, t.leaf, siblings[at])}, true, nil
}

func newEntry(store storage.Store, name string, e storage.Entry) entry {
	return entry{store: store, name: name, path: store.Path(name), size: e.Size, modified: e.Modified}
}

type walk struct {
	*tree
	files  []entry
	exists bool
}

func (w *walk) visit(ctx context.Context, folder string, patterns []string) error {
	entries, err := w.store.List(ctx, folder)
	if err != nil {
		return err
	}
	w.exists = w.exists || len(patterns) == 0 && len(entries) > 0
	for _, e := range entries {
		name, rest := path.Join(folder, e.Name), patterns
		if len(patterns) > 0 {
			if !fits(patterns[0], e) {
				continue
			}
			rest = patterns[1:]
			w.exists = w.exists || len(rest) == 0
		} else if isHidden(e) || e.IsFolder && !w.enters(name) {
			continue
		}
		if e.IsFolder {
			if err := w.visit(ctx, name, rest); err != nil {
				return err
			}
		} else if len(rest) == 0 && matches(w.filter, e.Name) {
			w.files = append(w.files, newEntry(w.store, name, e))
		}
	}
	return ctx.Err()
}

// reaches reports whether a folder inside the table's is read. As in Spark, only key=value folders are by default.
func (s selection) reaches(name string) bool { return s.recursive || strings.Contains(name, "=") }

// enters is reaches, with a warning for a folder that is left out.
func (w *walk) enters(folder string) bool {
	if w.reaches(path.Base(folder)) {
		return true
	}
	w.once("folders", "the folder %s is not read; to read folders within %s, set 'recursiveFileLookup' = 'true'",
		w.store.Path(folder), w.path)
	return false
}

// fits reports whether a part of a glob selects e. A hidden name has to be spelt out.
func fits(pattern string, e storage.Entry) bool {
	return e.Name == pattern || !isHidden(e) && matches(pattern, e.Name)
}

func isHidden(e storage.Entry) bool {
	return strings.HasPrefix(e.Name, ".") || !e.IsFolder && strings.HasSuffix(e.Name, "._COPYING_") ||
		strings.HasPrefix(e.Name, "_") && (!e.IsFolder || !strings.Contains(e.Name, "="))
}

// matches is path.Match with {a,b} and [!a], as Spark's globs have them.
func matches(pattern, name string) bool {
	if pattern == "*" {
		return true
	}
	before, rest, _ := strings.Cut(pattern, "{")
	if choices, after, ok := strings.Cut(rest, "}"); ok {
		return slices.ContainsFunc(strings.Split(choices, ","), func(choice string) bool {
			return matches(before+choice+after, name)
		})
	}
	matched, _ := path.Match(strings.ReplaceAll(pattern, "[!", "[^"), name)
	return matched
}
