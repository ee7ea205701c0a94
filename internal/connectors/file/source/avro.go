package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/format"
	"github.com/mbatch-engine/mbatch/internal/format/avro"
	"github.com/mbatch-engine/mbatch/internal/options"
)

// avroFormat reads runs of blocks as pieces. A block belongs to the range in which it starts.
type avroFormat struct{ allowMissing bool }

func newAvroFormat(set *options.Set) fileFormat {
	return avroFormat{allowMissing: format.AllowMissing(set)}
}

func (avroFormat) check(format.Projection) error { return nil }

func (f avroFormat) cut(ctx context.Context, in *input, yield func(piece) error) error {
	file, err := in.open(ctx)
	if err != nil {
		return err
	}
	defer file.Close()
	container, err := avro.Open(file, file.Size())
	if isUnreadable(err) {
		return yield(lose(0, "its rows", err))
	} else if err != nil {
		return err
	}
	plan, bad := container.Schema.Compile(in.projection, f.allowMissing)
	if bad != nil {
		return yield(lose(0, "its rows", bad))
	}
	if plan.Warning != "" {
		in.once(plan.Warning, "%s: %s", in.path(), plan.Warning)
	}
	if in.from > container.Offset() {
		err = container.SkipTo(in.from)
	}
	for err == nil && container.Offset() < in.to {
		err = cmp.Or(ctx.Err(), cutBlocks(container, plan, in.to, yield))
	}
	return err
}

// cutBlocks yields the next run of blocks, and passes over a damaged one that ends it.
func cutBlocks(container *avro.File, plan *avro.Plan, to int64, yield func(piece) error) (err error) {
	run := blockRun{plan: plan, chunk: chunks.Get().(*chunk)}
	run.reset(0)
	var block avro.Block
	for err == nil && container.Offset() < to && len(run.text) < chunkSize/2 && len(run.blocks) < vec.ChunkRows {
		if block, run.text, err = container.Next(run.text); err == nil {
			run.blocks = append(run.blocks, block)
		}
	}
	if failure := yield(run.decode); failure != nil || !isUnreadable(err) {
		return cmp.Or(failure, err)
	}
	if err := yield(lose(block.Offset, "the rows of that block", blockError(block, err))); err != nil {
		return err
	}
	return container.SkipTo(block.Offset + 1)
}

func blockError(block avro.Block, err error) error {
	return fmt.Errorf("the block at byte %d: %w", block.Offset, err)
}

// lose is the piece for a part of a file that cannot be read.
func lose(offset int64, lost string, cause error) piece {
	return func(_ context.Context, out *output) error { return skip(out, offset, lost, cause) }
}

type blockRun struct {
	*chunk
	plan   *avro.Plan
	blocks []avro.Block
}

// avroScratch is a worker's.
type avroScratch struct {
	avro.BlockReader
	size int // of the records in output.rows
}

func (r blockRun) decode(ctx context.Context, out *output) error {
	defer chunks.Put(r.chunk)
	if out.scratch == nil {
		out.scratch = &avroScratch{}
	}
	reader := out.scratch.(*avroScratch)
	for _, block := range r.blocks {
		if err := cmp.Or(ctx.Err(), r.decodeBlock(reader, block, out)); err != nil {
			return err
		}
	}
	return nil
}

func (r blockRun) decodeBlock(reader *avroScratch, block avro.Block, out *output) error {
	const flushSize = 4 << 20
	out.countUndeclared(r.plan.Undeclared, block.Count)
	left, damage := block.Count, reader.Start(r.plan, block, r.text)
	for ; damage == nil && left > 0; left-- {
		size, bad, err := reader.Read(out.rows.Columns)
		if damage = err; damage != nil {
			out.rows.Truncate(out.rows.Len)
			break
		}
		if bad == nil {
			out.rows.Len++
		} else if err := rejectRecord(out, block, block.Count-left+1, reader.Record(), bad); err != nil {
			return err
		}
		if reader.size += size; out.rows.Len >= vec.ChunkRows || reader.size >= flushSize {
			if reader.size, err = 0, out.flush(); err != nil {
				return err
			}
		}
	}
	if damage != nil {
		return skip(out, block.Offset, fmt.Sprintf("%d of its rows", left), blockError(block, damage))
	}
	if err := reader.Finish(); err != nil {
		return skip(out, block.Offset, "those bytes", blockError(block, err))
	}
	return nil
}

func rejectRecord(out *output, block avro.Block, number int64, raw []byte, bad *format.RecordError) error {
	return out.reject(format.Failure{Err: bad, Raw: raw, Offset: block.Offset, Place: func() string {
		return fmt.Sprintf("record %d of the block at byte %d of %s", number, block.Offset, out.in.path())
	}})
}

func (avroFormat) infer(ctx context.Context, files []*input, _ *time.Location) ([]types.Field, error) {
	return mergeColumns(files, func(in *input) (storedSchema, error) {
		file, err := in.open(ctx)
		if err != nil {
			return nil, err
		}
		container, err := avro.Open(file, file.Size())
		if err = errors.Join(err, file.Close()); err != nil {
			return nil, err
		}
		return container.Schema, nil
	})
}
