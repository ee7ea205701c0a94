package sink

import (
	"cmp"
	"context"
	"crypto/rand"
	"path"
	"slices"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/connectors/delta/deltalog"
	filesink "github.com/mbatch-engine/mbatch/internal/connectors/file/sink"
	"github.com/mbatch-engine/mbatch/internal/connectors/lake"
	"github.com/mbatch-engine/mbatch/internal/data/each"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/data/words"
	"github.com/mbatch-engine/mbatch/internal/storage"
)

// changeFolder has the files of the change data feed.
const changeFolder = "_change_data/"

// readable returns staged files under the names that they have now. An earlier try may have published them.
func (o *output) readable(ctx context.Context, files []stagedFile) ([]*lake.File, error) {
	return each.Try(files, func(staged stagedFile) (*lake.File, error) {
		f := deltalog.NewFile(o.store, staged.Add)
		name, err := lake.Whereabouts(ctx, o.store, staged.move())
		f.Name = name
		return f, err
	})
}

// apply commits a change that was made from a basis, or gives lake.ErrStale.
func (o *output) apply(ctx context.Context, c *commit, basis *deltalog.Basis, change *lake.Change) error {
	view := basis.View
	losses, err := change.Losses(ctx, view.Layout)
	if err == nil && len(losses) > 0 {
		err = checkReplaceable(view.Table, view.Metadata)
	}
	var actions, feed []deltalog.Action
	if c.derived = nil; err == nil {
		actions, err = o.takeRows(ctx, c, view, losses)
	}
	if err == nil && len(losses) > 0 && view.Metadata.HasChangeDataFeed() { // with no losses, the new files are the feed
		feed, err = o.writeFeed(ctx, c, view, change)
	}
	if err == nil {
		basis.Removes = each.Map(losses, func(loss lake.Loss) *deltalog.Add { return deltalog.AddOf(loss.File) })
		c.ReadVersion, c.Isolation = &view.Version, words.If(basis.AfterAppends, "Write")+"Serializable"
		err = o.land(ctx, c, func(table *deltalog.Snapshot) ([]deltalog.Action, error) {
			return slices.Concat(actions, feed), o.log.Check(ctx, basis, table)
		})
		if !c.refused {
			return err
		}
	}
	for _, move := range c.derived {
		if storage.RemoveForGood(context.WithoutCancel(ctx), o.store, move.From, move.To) != nil {
			c.hasLeftFiles = true
		}
	}
	return err
}

// takeRows returns the actions by which files lose rows: to a deletion vector where the table allows that, and else by a copy.
func (o *output) takeRows(ctx context.Context, c *commit, view *deltalog.View, losses []lake.Loss) (actions []deltalog.Action, err error) {
	var vectors deltalog.VectorFile
	var copies []lake.Rewrite
	for _, loss := range losses {
		file := *deltalog.AddOf(loss.File)
		switch actions, file.DataChange = append(actions, file.Removal(true)), true; {
		case loss.IsTotal():
		case view.AllowsVectors():
			kept := vectors.Attach(file, loss.AllRows, loss.Except)
			view.File(kept).KnowDeleted(loss.Except)
			actions = append(actions, deltalog.Action{Add: kept})
		default:
			copies = append(copies, lake.Rewrite{From: []lake.Selection{loss.Selection}})
		}
	}
	copied, err := o.rewrite(ctx, o.owner, view, o.spec, copies, true)
	for i, files := range copied {
		c.derived, actions, err = append(c.derived, each.Map(files, stagedFile.move)...), append(actions, additions(files)...), cmp.Or(err, copies[i].Err)
	}
	if err != nil {
		return nil, err
	}
	moves, err := o.stageVectors(ctx, &vectors)
	c.derived = append(c.derived, moves...)
	return actions, err
}

// stageVectors writes the file, if it has any.
func (o *owner) stageVectors(ctx context.Context, vectors *deltalog.VectorFile) ([]storage.Move, error) {
	if vectors.Data == nil {
		return nil, nil
	}
	move := storage.Move{From: o.Staging + "/" + vectors.Name + ".staged", To: vectors.Name}
	return []storage.Move{move}, lake.WriteFile(ctx, o.store, move.From, vectors.Data)
}

// rewrite runs rewrites with all of the table's columns, of which a query may lack some, and returns the files of each.
func (c *config) rewrite(ctx context.Context, o *owner, view *deltalog.View, spec connector.WriteSpec, rewrites []lake.Rewrite, dataChange bool) ([][]stagedFile, error) {
	if len(rewrites) == 0 {
		return nil, nil
	}
	layout, err := c.layout(view.DataColumns(), view, nil)
	if err != nil {
		return nil, err
	}
	files := layout.NewTable(o.store, spec)
	defer files.Release()
	err = lake.Rewriter{Layout: view.Layout, Fields: view.DataColumns(), Workers: spec.Workers, Stage: func(ctx context.Context) *filesink.Set {
		return files.Stage(ctx, o.Staging, view.Version, rand.Text())
	}}.Run(ctx, rewrites)
	indexed := view.StatsColumns()
	return each.Map(rewrites, func(w lake.Rewrite) []stagedFile {
		return each.Map(w.To, func(f filesink.Written) stagedFile {
			f.Folder, _ = path.Split(w.From[0].Name)
			return describe(layout, f, deltalog.AddOf(w.From[0].File).PartitionValues, indexed, dataChange)
		})
	}), err
}

// writeFeed stages the rows of a change for the change data feed.
func (o *output) writeFeed(ctx context.Context, c *commit, view *deltalog.View, change *lake.Change) (actions []deltalog.Action, err error) {
	layout, err := o.layout(append(slices.Clip(view.Columns), types.Field{Name: deltalog.FeedColumns[0], Type: types.String}), view, view.Metadata.PartitionColumns)
	if err != nil {
		return nil, err
	}
	files := layout.NewTable(o.store, o.spec)
	defer files.Release()
	written, err := files.Stage(ctx, o.Staging, view.Version, rand.Text()).Fill(func(write func(*vec.Batch) error) error {
		return change.Feed(ctx, &lake.Scanner{Layout: view.Layout, Fields: view.Columns}, func(b *vec.Batch, kind lake.ChangeType) error {
			return write(&vec.Batch{Columns: append(slices.Clip(b.Columns), lake.Repeated(types.String, string(kind), b.Len)), Len: b.Len})
		})
	})
	for _, f := range written {
		move := layout.Move(f)
		move.To = changeFolder + move.To
		c.derived = append(c.derived, move)
		actions = append(actions, deltalog.Action{Change: &deltalog.ChangeFile{
			Path: deltalog.URI(move.To), PartitionValues: partitionValues(f.Folder, view.Partitioning()), Size: f.Size,
		}})
	}
	return actions, err
}
