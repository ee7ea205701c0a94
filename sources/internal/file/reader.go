package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/format"
	"github.com/mbatch-engine/mbatch/internal/storage"
	"github.com/mbatch-engine/mbatch/internal/types"
	"github.com/mbatch-engine/mbatch/internal/vec"
	"github.com/mbatch-engine/mbatch/offsets"
)

type reader struct {
	planner
	table    format.Projection
	metadata []string
	outputs  []output // by worker
}

func (r *reader) prepare(spec connector.ReadSpec) error {
	var fields []types.Field
	for _, column := range r.table.Columns {
		fields = append(fields, r.table.Fields[column])
	}
	for _, name := range spec.Metadata {
		at := types.IndexOf(metadataFields, name)
		if at < 0 {
			return fault.Script("", "the file source has no metadata '%s'", name)
		}
		fields, r.metadata = append(fields, metadataFields[at]), append(r.metadata, metadataFields[at].Name)
	}
	schema := types.ArrowSchema(fields)
	r.outputs = make([]output, max(1, spec.Workers))
	for i := range r.outputs {
		r.outputs[i] = output{
			schema: schema, all: vec.NewBatch(types.Of(fields)), rows: &vec.Batch{},
			policy: format.Policy{Mode: r.mode, DeadLetter: spec.DeadLetter},
		}
	}
	return nil
}

func (r *reader) Committed(context.Context, []offsets.Range) {}

func (r *reader) Close() error { return nil }

// input is the part of one file that an epoch reads.
type input struct {
	*warnings
	entry
	tree     *tree // all the table's files; nil during inference
	from, to int64 // in bytes; from is above 0 only for a file that has grown
	// projection leaves out the columns that the file's folders give. It is the zero value during inference.
	projection format.Projection
	// constants has a vector of one row for each collected column that is not decoded, and nil for the others.
	constants []*vec.Vector
}

// errVanished marks the errors that ignoreMissingFiles passes over.
var errVanished = errors.New("it was planned to be read, but")

func vanished(path, change, remedy string) error {
	return fault.Data("FAILED_READ_FILE.FILE_NOT_EXIST", "cannot read %s: %w %s", path, errVanished, change).
		WithHint("%s, or set 'ignoreMissingFiles' = 'true' to go on without its rows.", remedy)
}

// open fails if the file is no longer the one that was planned.
func (in *input) open(ctx context.Context) (storage.File, error) {
	file, err := in.store.Open(ctx, in.name)
	change := "is gone"
	if err == nil && file.Size() < in.to {
		change, err = "has become shorter", errors.Join(fs.ErrNotExist, file.Close())
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, vanished(in.path, change, "Put the file back")
	}
	return file, err
}

// warnGrown is for a format that cannot read what was added to a file.
func (in *input) warnGrown() {
	in.log.Warn(fmt.Sprintf(changedFile, in.path))
}

func (r *reader) Read(ctx context.Context, ranges []offsets.Range, yield func(connector.Split) error) error {
	listed, err := r.listed(ctx, ranges)
	if err != nil {
		return err
	}
	for _, part := range ranges {
		if part.To <= max(part.From, 1) {
			continue
		}
		in, err := r.newInput(part, listed)
		if err == nil {
			err = r.format.cut(ctx, in, func(p piece) error { return yield(&split{r, in, p}) })
		}
		if err = r.excuse(err); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) excuse(err error) error {
	if r.ignoreMissing && errors.Is(err, errVanished) {
		message := fault.As(err).Message()
		r.files.once(message, "%s; going on without its rows", message)
		return nil
	}
	return err
}

// listed returns the entries of the ranges' files, if their times are wanted.
func (r *reader) listed(ctx context.Context, ranges []offsets.Range) (map[string]entry, error) {
	if !slices.Contains(r.metadata, "file_modification_time") {
		return nil, nil
	}
	found := map[string]entry{}
	add := func(files []entry) {
		for _, file := range files {
			found[file.path] = file
		}
	}
	add(r.unread[:min(len(r.unread), len(ranges))])
	unknown := func(part offsets.Range) bool { return part.To > part.From && found[part.Partition].path == "" }
	if !slices.ContainsFunc(ranges, unknown) {
		return found, nil
	}
	files, _, err := r.files.list(ctx) // the step was planned by an earlier process
	add(files)
	return found, err
}

func (r *reader) newInput(part offsets.Range, listed map[string]entry) (*input, error) {
	file, inside := r.files.locate(part.Partition)
	if !inside {
		return nil, vanished(file.path, "is not under "+r.path, "Set 'path' back until that batch is done")
	}
	file.size, file.modified = part.To-1, listed[file.path].modified
	in := &input{warnings: r.files.warnings, entry: file, tree: r.files, from: max(0, part.From-1), to: file.size}
	if err := in.project(r.table); err != nil {
		return nil, err
	}
	for _, name := range r.metadata {
		values := []any{file.path, path.Base(file.name), file.size, file.modified.UnixMicro()}
		at := types.IndexOf(metadataFields, name)
		in.constants = append(in.constants, vec.Of(metadataFields[at].Type, values[at]))
	}
	return in, nil
}

type split struct {
	reader *reader
	in     *input
	piece  piece
}

// Partition is the same for all files of change events, which the engine then applies in the order of their files.
func (s *split) Partition() string {
	if s.reader.formatName == changeEvents {
		return changeEvents
	}
	return s.in.path
}

func (s *split) Decode(ctx context.Context, worker int, collector connector.Collector) error {
	out := &s.reader.outputs[worker]
	out.begin(s.in, collector)
	if err := s.piece(ctx, out); err != nil {
		return s.reader.excuse(err)
	}
	return out.flush()
}
