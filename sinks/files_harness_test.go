package sinks

import (
	"context"
	"crypto/rand"
	"errors"
	"path"
	"strings"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/format"
	"github.com/mbatch-engine/mbatch/internal/frontend/sql"
	"github.com/mbatch-engine/mbatch/internal/storage"
	"github.com/mbatch-engine/mbatch/offsets"
	"github.com/mbatch-engine/mbatch/sources"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func schemaOf(columns string) *arrow.Schema {
	return types.ArrowSchema(must(sql.ParseSchema(columns)).Fields())
}

// pipeline plays the engine's part.
type pipeline struct {
	connector.TransactionalOutput
	marker *connector.Marker
}

func takeOver(ctx context.Context, sink connector.Sink, schema *arrow.Schema) (pipeline, error) {
	return takeOverAs(ctx, sink, connector.WriteSpec{Pipeline: "p", Schema: schema, Mode: connector.Append, Workers: 2, Memory: 16 << 20})
}

func takeOverAs(ctx context.Context, sink connector.Sink, spec connector.WriteSpec) (p pipeline, err error) {
	output, err := sink.Open(ctx, spec)
	if err != nil {
		return p, err
	}
	p.TransactionalOutput = output.(connector.TransactionalOutput)
	if p.marker, err = p.Fence(ctx); err != nil {
		return p, err
	}
	return p, p.Discard(ctx)
}

// stage gives each record to a writer of its own, all at once.
func stage(ctx context.Context, p pipeline, epoch int64, records ...arrow.Record) ([]byte, error) {
	endOfDay := func() time.Time { return time.Unix((epoch+1)*86400, 0) }
	transaction := must(p.Begin(ctx, connector.Epoch{ID: epoch, Attempt: rand.Text(), Watermark: endOfDay}))
	var err error
	results := make(chan error)
	for _, record := range records {
		go func() {
			writer := must(transaction.NewWriter())
			var err error
			for from := int64(0); err == nil && from < record.NumRows(); from += vec.ChunkRows {
				err = writer.Write(record.NewSlice(from, min(from+vec.ChunkRows, record.NumRows())), false)
			}
			if err == nil {
				err = writer.Close()
			}
			results <- err
		}()
	}
	for range records {
		err = errors.Join(err, <-results)
	}
	if err != nil {
		transaction.Abort()
		return nil, err
	}
	return transaction.Prepare(ctx)
}

func commit(ctx context.Context, p pipeline, epoch int64, records ...arrow.Record) error {
	staged, err := stage(ctx, p, epoch, records...)
	if err != nil {
		return err
	}
	return p.Commit(ctx, connector.Marker{Pipeline: "p", Epoch: epoch}, staged)
}

type collector struct{ *vec.Batch }

func (c collector) Collect(rows arrow.Record) error {
	columns := make([]*types.Type, len(c.Columns))
	for i, column := range c.Columns {
		columns[i] = column.Type
	}
	c.AppendRange(vec.FromRecord(rows, columns), 0, int(rows.NumRows()))
	return nil
}

func (collector) Reject(bad connector.BadRecord) error { return errors.New(bad.Reason) }

// readAll reads a folder through the file source, which infers its columns.
func readAll(ctx context.Context, root, fileFormat string, options map[string]string) (*arrow.Schema, *vec.Batch) {
	return readSource(ctx, sources.Files{Path: root, Format: fileFormat, Static: true, Options: options})
}

func readSource(ctx context.Context, source connector.Source) (*arrow.Schema, *vec.Batch) {
	schema := must(source.(connector.SchemaInferrer).InferSchema(ctx, time.UTC))
	fields := must(types.FromArrow(schema.Fields()))
	reader := must(source.Open(ctx, connector.ReadSpec{Schema: schema, Columns: format.All(fields)}))
	rows := collector{vec.NewBatch(types.Of(fields))}
	step := must(reader.Plan(ctx, connector.PlanRequest{From: offsets.Position{}}))
	check(reader.Read(ctx, step.Ranges, func(split connector.Split) error { return split.Decode(ctx, 0, rows) }))
	return schema, rows.Batch
}

// filesIn returns the size of every file below root, hidden or not, whose name has the suffix.
func filesIn(ctx context.Context, root, suffix string) map[string]int64 {
	store, found := must(storage.Open(ctx, root)), map[string]int64{}
	for folders := []string{""}; len(folders) > 0; folders = folders[1:] {
		for _, entry := range must(store.List(ctx, folders[0])) {
			if name := path.Join(folders[0], entry.Name); entry.IsFolder {
				folders = append(folders, name)
			} else if strings.HasSuffix(name, suffix) {
				found[name] = entry.Size
			}
		}
	}
	return found
}
