package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/format"
	"github.com/mbatch-engine/mbatch/internal/format/parquet"
	"github.com/mbatch-engine/mbatch/internal/options"
)

// parquetFormat reads each row group as a piece.
type parquetFormat struct{ footed[*parquet.File] }

func newParquetFormat(set *options.Set) fileFormat {
	return &parquetFormat{newFooted(set, parquet.Open)}
}

// isUnreadable reports whether an error is the fault of a file's contents.
func isUnreadable(err error) bool {
	return err != nil && fault.As(err) == nil && !errors.Is(err, context.Canceled)
}

func (f *parquetFormat) cut(ctx context.Context, in *input, yield func(piece) error) error {
	if in.from > 0 { // its footer was read, and what follows that is no part of it
		return nil
	}
	var fields []types.Field
	for _, column := range in.projection.Columns {
		fields = append(fields, in.projection.Fields[column])
	}
	var projection *parquet.Projection
	footer, size, err := footerOf(ctx, in, parquet.Open)
	if err == nil && in.mark != nil && size > in.to {
		return nil // it was planned half written, and a later epoch reads all of it
	}
	if err == nil {
		projection, err = footer.Project(fields)
	}
	if isUnreadable(err) {
		return yield(lose(0, "its rows", err))
	}
	if err == nil {
		err = f.checkColumns(ctx, in, footer, fields)
	}
	if err != nil {
		return err
	}
	for i, field := range fields {
		projection.Sift(i, in.predicate.TestOf(field))
	}
	undeclared, first := in.undeclared(footer.Names()), int64(0)
	for group := 0; err == nil && group < footer.RowGroups(); group++ {
		rows, _ := footer.RowGroup(group)
		overlaps := func(s span) bool { return max(s.from, first) < min(s.to, first+rows) }
		unread := in.mark == nil || in.mark.only == nil || slices.ContainsFunc(in.mark.only, overlaps)
		if unread && !in.excludes(footer, group) {
			err = yield(rowGroup{footer, projection, undeclared, size, group, first}.decode)
		}
		first += rows
	}
	return err
}

type rowGroup struct {
	footer     *parquet.File
	projection *parquet.Projection
	undeclared []string
	fileSize   int64
	number     int
	firstRow   int64
}

func (g rowGroup) decode(ctx context.Context, out *output) error {
	file, err := out.in.open(ctx)
	if err != nil {
		return err
	}
	defer file.Close()
	if file.Size() != g.fileSize {
		return vanished(out.in.path(), "was replaced meanwhile", "Run the query again")
	}
	if out.scratch == nil {
		out.scratch = &parquet.Reader{}
	}
	row := g.firstRow
	reader := out.scratch.(*parquet.Reader)
	left, offset := g.footer.RowGroup(g.number)
	out.countUndeclared(g.undeclared, left)
	for err = reader.Start(file, g.projection, g.number); err == nil && left > 0; {
		if err = reader.Read(out.rows); err != nil {
			break
		}
		read, _, _ := reader.Sifted() // only a static table has a predicate, and it has no marks
		left -= int64(read)
		if m := out.in.mark; m != nil && m.only != nil {
			row += out.keepRows(m.only, row)
		}
		if err := cmp.Or(out.flush(), ctx.Err()); err != nil {
			return err
		}
	}
	if isUnreadable(err) {
		out.rows.Reset()
		return skip(out, offset, fmt.Sprintf("%d of its rows", left), fmt.Errorf("row group %d: %w", g.number, err))
	}
	return err
}

// skip stops the query at a part of a file that cannot be read or, if the table allows that, reports it and goes on.
func skip(out *output, offset int64, lost string, cause error) error {
	path := out.in.path()
	if out.policy.Mode == format.FailFast && !out.policy.DeadLetter {
		return unreadable(path, cause)
	}
	out.in.once(fmt.Sprint("unreadable ", path, offset), "cannot read %s: %v; going on without %s", path, cause, lost)
	reason := fmt.Sprintf("%v; %s are left out", cause, lost)
	return out.collector.Reject(connector.BadRecord{Partition: path, Offset: offset, Reason: reason})
}

func unreadable(path string, cause error) error {
	class, remedy := "FAILED_READ_FILE", "Replace the file with a whole one."
	if mismatch, ok := errors.AsType[*parquet.MismatchError](cause); ok {
		class += ".PARQUET_COLUMN_DATA_TYPE_MISMATCH"
		remedy = fmt.Sprintf("Declare it as %s, and cast it in the query.", mismatch.Stored.SQL())
	}
	if bad, ok := errors.AsType[*format.RecordError](cause); ok && bad.Hint != "" {
		remedy = bad.Hint
	}
	return fault.Data(class, "cannot read %s: %w", path, cause).WithHint(
		"%s To go on without what cannot be read, set 'deadLetter' to a table that notes it, or 'mode' to 'DROPMALFORMED'.",
		remedy)
}

// storedSchema is what a file says of its own columns.
type storedSchema interface {
	Fields() ([]types.Field, error)
}

// mergeColumns passes over files that cannot be read, if any can: 'mode' settles them when the table is read.
func mergeColumns(files []*input, schemaOf func(*input) (storedSchema, error)) ([]types.Field, error) {
	var merged []types.Field
	var firstBad error
	for _, in := range files {
		schema, err := schemaOf(in)
		if isUnreadable(err) {
			firstBad = cmp.Or(firstBad, unreadable(in.path(), err))
			continue
		}
		if err != nil {
			return nil, err
		}
		fields, err := schema.Fields()
		if err == nil {
			merged, err = parquet.Merge(merged, fields)
		}
		if err != nil {
			return nil, fault.Data("CANNOT_MERGE_SCHEMAS", "cannot infer columns from %s: %w", in.path(), err).
				WithHint("Declare the columns that you need, or read such files as a table of their own.")
		}
	}
	if len(merged) == 0 {
		return nil, firstBad
	}
	return merged, nil
}
