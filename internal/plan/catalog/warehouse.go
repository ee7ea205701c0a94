package catalog

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/storage"
)

// Warehouse is a Catalog in a folder, on a disk or S3. Managed tables lie in it as in Spark's. Each definition is
// a JSON file of its own under _catalog, so processes that share the folder need no lock to read it.
type Warehouse struct{ Root string }

const (
	definitions   = "_catalog"
	suffix        = ".json"
	formatVersion = 1
)

func databaseFile(name string) string { return path.Join(definitions, name+suffix) }
func tableFile(name Name) string      { return path.Join(definitions, name.Database, name.Table+suffix) }

// stored is a definition with the version of its format.
type stored[T any] struct {
	Version    int `json:"version"`
	Definition *T  `json:"definition"`
}

func load[T any](ctx context.Context, root, name string) (*T, error) {
	store, err := storage.Open(ctx, root)
	if err != nil {
		return nil, err
	}
	data, _, err := store.Get(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var s stored[T]
	if err := json.Unmarshal(data, &s); s.Version > formatVersion {
		return nil, fault.Script("UNSUPPORTED_FEATURE.CATALOG_VERSION", "%s was written by a later release", store.Path(name)).WithHint("Upgrade mbatch.")
	} else if err != nil || s.Definition == nil {
		return nil, fault.Script("INVALID_CATALOG_ENTRY", "%s is damaged", store.Path(name)).
			WithHint("Restore it. Or delete it, and create the table again with its folder as the LOCATION.")
	}
	return s.Definition, nil
}

func create[T any](ctx context.Context, store storage.Store, name string, definition *T) error {
	data, err := json.MarshalIndent(stored[T]{formatVersion, definition}, "", "  ")
	if err == nil {
		_, err = store.Swap(ctx, name, storage.Absent, append(data, '\n'))
	}
	if errors.Is(err, storage.ErrConflict) {
		return ErrExists
	}
	return err
}

func (w Warehouse) names(ctx context.Context, folder string) (names []string, err error) {
	store, err := storage.Open(ctx, w.Root)
	if err != nil {
		return nil, err
	}
	entries, err := store.List(ctx, folder)
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name, suffix); ok && CheckName(name) == nil {
			names = append(names, name)
		}
	}
	return slices.Sorted(slices.Values(names)), err
}

func (w Warehouse) Folder(database string) string {
	if database == Default {
		return storage.Clean(w.Root)
	}
	return storage.Clean(w.Root + "/" + database + ".db")
}

func (w Warehouse) Databases(ctx context.Context) ([]string, error) {
	names, err := w.names(ctx, definitions)
	return slices.Sorted(slices.Values(append(names, Default))), err
}

func (w Warehouse) Database(ctx context.Context, name string) (*Database, error) {
	if name == Default {
		return &Database{Name: name, Comment: "default database"}, nil
	}
	d, err := load[Database](ctx, w.Root, databaseFile(name))
	if d != nil {
		d.Name = name
	}
	return d, err
}

func (w Warehouse) CreateDatabase(ctx context.Context, d *Database) error {
	store, err := storage.Open(ctx, w.Root)
	if err != nil {
		return err
	} else if d.Name == Default {
		return ErrExists
	}
	return create(ctx, store, databaseFile(d.Name), d)
}

func (w Warehouse) DropDatabase(ctx context.Context, name string) error {
	store, err := storage.Open(ctx, w.Root)
	if err != nil {
		return err
	}
	return storage.RemoveForGood(ctx, store, databaseFile(name))
}

func (w Warehouse) Tables(ctx context.Context, database string) ([]string, error) {
	return w.names(ctx, path.Join(definitions, database))
}

func (w Warehouse) Table(ctx context.Context, name Name) (*Table, error) {
	t, err := load[Table](ctx, w.Root, tableFile(name))
	if t != nil {
		t.Name = name
	}
	return t, err
}

// change runs with the lock of a table's name, so that two processes never fill or empty one folder.
func (w Warehouse) change(ctx context.Context, name Name, work func(storage.Store) error) error {
	store, err := storage.Open(ctx, w.Root)
	if err != nil {
		return err
	}
	lock, err := store.Lock(ctx, path.Join(definitions, name.Database, "."+name.Table+".lock"))
	if errors.Is(err, storage.ErrLocked) {
		return fault.Outage("another process is creating or dropping the table %s", name).WithClass("CONCURRENT_WRITE").WithHint("Try again when it has ended.")
	} else if err != nil {
		return err
	}
	return errors.Join(work(store), lock.Close())
}

func (w Warehouse) CreateTable(ctx context.Context, t *Table, fill func() error) error {
	return w.change(ctx, t.Name, func(store storage.Store) error {
		if existing, err := w.Table(ctx, t.Name); existing != nil || err != nil {
			return cmp.Or(err, ErrExists)
		}
		if t.Managed {
			if err := RequireEmpty(ctx, Path(w, t)); err != nil {
				return err
			}
		}
		if err := fill(); err != nil {
			return errors.Join(err, w.deleteFiles(context.WithoutCancel(ctx), t))
		}
		return create(ctx, store, tableFile(t.Name), t)
	})
}

// DropTable forgets the table first, so that a crash never leaves one with a part of its rows.
func (w Warehouse) DropTable(ctx context.Context, t *Table) error {
	return w.change(ctx, t.Name, func(store storage.Store) error {
		if err := storage.RemoveForGood(ctx, store, tableFile(t.Name)); err != nil {
			return err
		}
		return w.deleteFiles(ctx, t)
	})
}

func (w Warehouse) deleteFiles(ctx context.Context, t *Table) error {
	if !t.Managed {
		return nil
	} else if !storage.IsS3(w.Root) {
		return os.RemoveAll(Path(w, t)) // which follows no link out of the folder
	}
	store, files, err := filesUnder(ctx, Path(w, t))
	if err != nil {
		return err
	}
	return store.Remove(ctx, files...)
}

// RequireEmpty refuses a folder that has files, as the place for a new table's rows.
func RequireEmpty(ctx context.Context, folder string) error {
	_, files, err := filesUnder(ctx, folder)
	if err == nil && len(files) > 0 {
		return fault.Script("LOCATION_ALREADY_EXISTS", "the folder %s of the new table has files already", folder).
			WithHint("Move or delete them. To make a table of them, give the folder as its LOCATION, with no AS SELECT.")
	}
	return err
}

func filesUnder(ctx context.Context, root string) (store storage.Store, files []string, err error) {
	store, err = storage.Open(ctx, root)
	for folders := []string{""}; len(folders) > 0 && err == nil; folders = folders[1:] {
		var entries []storage.Entry
		entries, err = store.List(ctx, folders[0])
		for _, entry := range entries {
			if name := path.Join(folders[0], entry.Name); entry.IsFolder {
				folders = append(folders, name)
			} else {
				files = append(files, name)
			}
		}
	}
	return store, files, err
}
