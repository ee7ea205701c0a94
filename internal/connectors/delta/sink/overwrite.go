package sink

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/connectors/delta/deltalog"
	filesink "github.com/mbatch-engine/mbatch/internal/connectors/file/sink"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/storage"
)

func checkReplaceable(table string, metadata *deltalog.Metadata) error {
	if metadata.AppendOnly() {
		return fault.Script("DELTA_CANNOT_MODIFY_APPEND_ONLY", "the Delta table %s cannot be overwritten, since it has delta.appendOnly set", table)
	}
	return nil
}

// overwrite adds files and removes all others of their partitions, in one entry.
func (o *output) overwrite(ctx context.Context, next *standing, files []stagedFile) error {
	var moves []storage.Move
	for _, f := range files {
		moves = append(moves, f.move())
	}
	folders := filesink.Overwritten(append(o.files.Covered(o.spec.Overwrite, o.foldersBefore()), o.named...), moves)
	var removals []deltalog.Action
	var refusal error
	info := deltalog.Info{Operation: "WRITE", Parameters: map[string]string{"mode": "Overwrite", "partitionOverwriteMode": "dynamic"}}
	if o.spec.Overwrite.Static {
		delete(info.Parameters, "partitionOverwriteMode")
	}
	err := o.commit(ctx, info, next, func(table *deltalog.Snapshot) ([]deltalog.Action, error) {
		if refusal = o.checkTable(table); refusal == nil {
			refusal = checkReplaceable(table.Table, table.Metadata)
		}
		if refusal == nil {
			removals, refusal = o.removals(ctx, table, folders)
		}
		return slices.Concat(removals, additions(files)), refusal
	})
	if refusal != nil {
		_ = o.retire(ctx, next.record) // or else the next run does
	}
	if err == nil {
		filesink.LogOverwrite(o.spec.Log, o.root, folders, len(removals), len(files))
	}
	return err
}

// removals returns those of the files in some partitions, unless their rows have changed since the overwrite began.
func (o *output) removals(ctx context.Context, table *deltalog.Snapshot, folders []string) (removals []deltalog.Action, err error) {
	keys := deltalog.Partitioning(o.files.Keys())
	now, err := keys.Group(table.Files)
	if err != nil {
		return nil, err
	}
	before, err := keys.Group(o.before.Files)
	if err != nil {
		return nil, err
	}
	changed := map[string]string{} // the folder of each file that has come or gone
	for _, folder := range folders {
		key, err := keys.Key(partitionValues(folder, keys))
		if err != nil {
			return nil, err
		}
		for _, f := range slices.Concat(now[key], before[key]) {
			name := deltalog.Name(f.Path)
			if is, was := table.Files[name], o.before.Files[name]; is == nil || was == nil || is.DeletionVector != nil {
				changed[key] = folder
			}
		}
		for _, f := range now[key] {
			removals = append(removals, f.Removal(true))
		}
		delete(now, key) // two folders may spell one partition, as 0.0 and -0.0 do
	}
	return removals, o.checkOnlyRearranged(ctx, table.Version, changed)
}

// checkOnlyRearranged reads the entries since the overwrite began, to tell a compaction of some partitions from a change.
func (o *output) checkOnlyRearranged(ctx context.Context, upTo int64, folders map[string]string) error {
	keys, suspect := deltalog.Partitioning(o.files.Keys()), ""
	for _, folder := range folders {
		suspect = max(suspect, folder)
	}
	for version := o.before.Version + 1; version <= upTo && len(folders) > 0; version++ {
		actions, err := o.log.Entry(ctx, version)
		if errors.Is(err, fs.ErrNotExist) {
			return filesink.Contested(o.store, suspect)
		}
		if err != nil {
			return err
		}
		for _, action := range actions {
			var values map[string]*string
			switch {
			case action.Add != nil && action.Add.DataChange:
				values = action.Add.PartitionValues
			case action.Remove != nil && action.Remove.DataChange:
				if values = action.Remove.PartitionValues; len(values) < len(keys) { // a writer need not give them
					return filesink.Contested(o.store, suspect)
				}
			default:
				continue
			}
			key, err := keys.Key(values)
			if folder, ours := folders[key]; ours || err != nil {
				return filesink.Contested(o.store, folder)
			}
		}
	}
	return nil
}

// foldersBefore returns the partitions that the table had when the overwrite began, as folders.
func (o *output) foldersBefore() []string {
	folders := map[string]bool{}
	for _, f := range o.before.Files {
		folder := ""
		for _, key := range o.files.Keys() {
			text := ""
			for name, value := range f.PartitionValues {
				if strings.EqualFold(name, key.Name) && value != nil {
					text = url.PathEscape(*value)
				}
			}
			folder += url.PathEscape(key.Name) + "=" + text + "/"
		}
		folders[folder] = true
	}
	return slices.Sorted(maps.Keys(folders))
}
