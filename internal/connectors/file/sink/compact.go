package sink

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/format/parquet"
	"github.com/mbatch-engine/mbatch/internal/storage"
)

// Compactor is the pipeline's name under which a compaction runs. So a second one in a table stops the first.
const Compactor = ".compact"

// Compaction says which files of a folder to merge.
type Compaction struct {
	TargetSize int64
	// A partition that a running pipeline may write to counts as closed once it has had no file for this long.
	Idle time.Duration
	All  bool // merge open partitions too
}

type compactor struct {
	Compaction
	*output
	heads map[string]head
	done  Compacted
}

// Run merges the small files that mbatch has written to closed partitions, one partition after another.
func (c Compaction) Run(ctx context.Context, store storage.Store) (Compacted, error) {
	run := &compactor{Compaction: c, output: newOutput(store, Compactor)}
	err := run.compact(ctx)
	return run.done, err
}

func (c *compactor) compact(ctx context.Context) error {
	if home, err := c.store.List(ctx, storage.Home); err != nil {
		return err
	} else if len(home) == 0 {
		return fault.Script("PATH_NOT_FOUND", "%s is neither a Delta table nor a folder that mbatch has written to", c.store.Path("")).
			WithHint("Give the 'path' of a sink, and not one of its partitions.")
	}
	if err := checkPlain(ctx, c.store); err != nil {
		return err
	}
	defer c.Close()
	if _, err := c.Fence(ctx); err != nil {
		return err
	}
	if err := c.Discard(ctx); err != nil {
		return err
	}
	files, err := listFiles(ctx, c.store, "")
	if err == nil {
		c.heads, err = publishAll(ctx, c.store)
	}
	delete(c.heads, Compactor)
	for _, folder := range slices.Sorted(maps.Keys(files)) {
		if err == nil {
			err = c.compactFolder(ctx, folder, files[folder])
		}
	}
	return err
}

func (c *compactor) isClosed(folder string, files []storage.Entry) bool {
	mayBeWritten := false
	for _, h := range c.heads {
		_, awaitsWatermark := h.Open[folder]
		mayBeWritten = mayBeWritten || awaitsWatermark || !h.Stopped
	}
	return !mayBeWritten || slices.ContainsFunc(files, func(f storage.Entry) bool { return f.Name == successName }) ||
		!slices.ContainsFunc(files, func(f storage.Entry) bool { return time.Since(f.Modified) < c.Idle })
}

func (c *compactor) compactFolder(ctx context.Context, folder string, files []storage.Entry) error {
	small := slices.DeleteFunc(slices.Clone(files), func(f storage.Entry) bool { return !IsOwn(f.Name) || f.Size >= c.TargetSize/2 })
	if len(small) < 2 {
		return nil
	}
	if !c.All && !c.isClosed(folder, files) {
		c.done.Open++
		return nil
	}
	kinds, err := c.sortOut(ctx, folder, small)
	for _, k := range kinds {
		for _, bin := range Pack(k.files, func(f storage.Entry) int64 { return f.Size }, c.TargetSize) {
			var names []string
			for _, f := range bin {
				names = append(names, folder+f.Name)
			}
			if err == nil {
				err = c.mergeBin(ctx, folder, k, names)
			}
		}
	}
	if errors.Is(err, fs.ErrNotExist) { // the partition was deleted or overwritten meanwhile
		return c.Discard(ctx)
	}
	return err
}

// kind is files that can be merged with each other.
type kind struct {
	suffix  string
	columns *types.Type // of Parquet files
	codec   parquet.Codec
	files   []storage.Entry
	lengths map[string]int64 // by name, as a storage.Part counts
}

func (c *compactor) sortOut(ctx context.Context, folder string, files []storage.Entry) (kinds []*kind, err error) {
	for _, f := range files {
		k := &kind{suffix: f.Name[strings.IndexByte(f.Name, '.'):], columns: types.Null, lengths: map[string]int64{f.Name: f.Size}}
		switch {
		case k.suffix == ".parquet":
			if err := k.readFooter(ctx, c.store, folder+f.Name); err != nil {
				return nil, err
			}
		case !strings.HasPrefix(k.suffix, ".json"):
			c.done.Unmergeable++
			continue
		}
		at := slices.IndexFunc(kinds, func(other *kind) bool { return other.suffix == k.suffix && other.columns.Equal(k.columns) })
		if at < 0 {
			at, kinds = len(kinds), append(kinds, k)
		}
		kinds[at].files, kinds[at].lengths[f.Name] = append(kinds[at].files, f), k.lengths[f.Name]
	}
	return kinds, nil
}

func (k *kind) readFooter(ctx context.Context, store storage.Store, name string) error {
	in, err := store.Open(ctx, name)
	if err != nil {
		return err
	}
	defer in.Close()
	footer, err := parquet.Open(in, in.Size())
	if err != nil {
		return parquet.Blame(store.Path(name), err)
	}
	k.lengths[path.Base(name)] = 0
	for group := range footer.RowGroups() {
		rows, _ := footer.RowGroup(group)
		k.lengths[path.Base(name)] += rows
	}
	fields, err := footer.Fields()
	k.columns, k.codec = types.Struct(fields...), footer.Codec()
	return parquet.Blame(store.Path(name), err)
}

// mergeBin gives fs.ErrNotExist if one of the files is gone before the commit.
func (c *compactor) mergeBin(ctx context.Context, folder string, k *kind, names []string) error {
	merge := c.concatenate
	if k.suffix == ".parquet" {
		merge = c.rewrite
	}
	parts := make([]storage.Part, len(names))
	for i, name := range names {
		parts[i] = storage.Part{Name: path.Base(name), Length: k.lengths[path.Base(name)]}
	}
	moves, lengths, err := merge(ctx, folder, k, names)
	for i := 0; i < len(moves) && err == nil; i++ {
		var own []storage.Part
		own, parts = cutParts(parts, lengths[i])
		err = storage.SaveParts(ctx, c.store, moves[i].To, own)
	}
	if err != nil {
		return err
	}
	err = storage.Replace(ctx, c.store, func() (storage.Replacement, error) {
		err := c.checkOwner(ctx)
		if err == nil {
			err = c.checkStaged(ctx, moves)
		}
		if err == nil {
			err = c.checkPresent(ctx, folder, names)
		}
		return storage.Replacement{Remove: names, Publish: moves}, err
	})
	if err == nil {
		c.done.Before, c.done.After = c.done.Before+len(names), c.done.After+len(moves)
	}
	return err
}

// cutParts returns the parts that make up the given length, and the rest.
func cutParts(parts []storage.Part, length int64) (first, rest []storage.Part) {
	first = []storage.Part{}
	for ; len(parts) > 0 && parts[0].Length <= length; parts = parts[1:] {
		first, length = append(first, parts[0]), length-parts[0].Length
	}
	if len(parts) > 0 && length > 0 {
		first = append(first, storage.Part{Name: parts[0].Name, From: parts[0].From, Length: length})
		parts[0].From, parts[0].Length = parts[0].From+length, parts[0].Length-length
	}
	return first, parts
}

func (c *compactor) checkPresent(ctx context.Context, folder string, names []string) error {
	entries, err := c.store.List(ctx, folder)
	present := map[string]bool{}
	for _, entry := range entries {
		present[folder+entry.Name] = true
	}
	if err == nil && slices.ContainsFunc(names, func(name string) bool { return !present[name] }) {
		return fs.ErrNotExist
	}
	return err
}

func (c *compactor) rewrite(ctx context.Context, folder string, k *kind, names []string) (moves []storage.Move, lengths []int64, err error) {
	layout, err := NewLayout(parquet.FileFormat(k.codec), c.TargetSize, nil, types.ArrowSchema(k.columns.Fields))
	if err != nil {
		return nil, nil, err
	}
	files, err := layout.NewTable(c.store, connector.WriteSpec{}).Stage(ctx, c.staging, 0, rand.Text()).Merge(folder, names)
	for _, f := range files {
		moves, lengths = append(moves, layout.Move(f)), append(lengths, f.Rows)
	}
	return moves, lengths, err
}

// concatenate joins files of lines, which can be done as well when they are compressed.
func (c *compactor) concatenate(ctx context.Context, folder string, k *kind, names []string) ([]storage.Move, []int64, error) {
	staged := stagedName(stem(c.staging, 0, rand.Text()), 0)
	out, err := c.store.Create(ctx, staged)
	if err != nil {
		return nil, nil, err
	}
	defer out.Abort()
	var length int64
	for _, name := range names {
		in, err := c.store.Open(ctx, name)
		if err != nil {
			return nil, nil, err
		}
		length += in.Size()
		_, err = io.Copy(out, io.NewSectionReader(in, 0, in.Size()))
		if err := errors.Join(err, in.Close(), ctx.Err()); err != nil {
			return nil, nil, err
		}
	}
	return []storage.Move{publish(staged, folder, k.suffix)}, []int64{length}, out.Finish()
}
