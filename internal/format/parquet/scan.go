package parquet

import (
	"context"
	"errors"
	"io"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
)

// Each reads the row groups from up to to into rows, a batch of the projection's types, and calls use for each chunk.
func (r *Reader) Each(ctx context.Context, in io.ReaderAt, p *Projection, from, to int, rows *vec.Batch, use func() error) error {
	for group := from; group < to; group++ {
		err := r.Start(in, p, group)
		for err == nil && r.left > 0 {
			rows.Reset()
			if err = ctx.Err(); err == nil {
				err = r.Read(rows)
			}
			if err == nil {
				err = use()
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// ReadAll hands use the given fields of a whole file, a chunk at a time.
func ReadAll(ctx context.Context, in io.ReaderAt, size int64, fields []types.Field, use func(*vec.Batch) error) error {
	file, err := Open(in, size)
	if err != nil {
		return err
	}
	projection, err := file.Project(fields)
	if err != nil {
		return err
	}
	rows := vec.NewBatch(types.Of(fields))
	return new(Reader).Each(ctx, in, projection, 0, file.RowGroups(), rows, func() error { return use(rows) })
}

// Blame names the file in an error that is the fault of its contents. Any other error, or nil, it returns as it is.
func Blame(path string, err error) error {
	if err == nil || fault.As(err) != nil || errors.Is(err, context.Canceled) {
		return err
	}
	return fault.Data("FAILED_READ_FILE", "cannot read %s: %w", path, err)
}
