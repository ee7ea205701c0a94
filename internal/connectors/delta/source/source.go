// Package source reads one version of a Delta Lake table. Each data file is a partition with the one offset 0.
package source

import (
	"context"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/connectors/delta/deltalog"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/format/prune"
	"github.com/mbatch-engine/mbatch/internal/options"
	"github.com/mbatch-engine/mbatch/internal/storage"
)

// Source is a connector.Source.
type Source struct {
	path    string
	version int64
	err     error
}

// New returns the source with the given options. Describe reports their mistakes.
func New(set *options.Set) *Source {
	s := &Source{path: set.String("path"), version: set.IntOr("versionAsOf", deltalog.Latest)}
	if !set.Bool("static") {
		set.Fail("static", "a Delta table cannot be read as a stream")
	}
	s.err = set.Err()
	return s
}

// Describe implements connector.Source.
func (s *Source) Describe() (connector.SourceInfo, error) {
	return connector.SourceInfo{
		Description: "delta[" + s.path + "]", Kind: "delta", Folder: s.path,
		Static: true, TakesFilters: true, TakesLimit: true,
	}, s.err
}

func (s *Source) load(ctx context.Context) (store storage.Store, table *deltalog.Snapshot, columns []types.Field, err error) {
	if err = s.err; err == nil {
		store, err = storage.Open(ctx, s.path)
	}
	if err == nil {
		table, err = deltalog.NewLog(store).At(ctx, s.version)
	}
	if err == nil {
		err = table.CheckReadable()
	}
	if err == nil {
		columns, err = table.Columns()
	}
	return store, table, columns, err
}

// InferSchema returns the table's columns.
func (s *Source) InferSchema(ctx context.Context, _ *time.Location) (*arrow.Schema, error) {
	_, _, columns, err := s.load(ctx)
	return types.ArrowSchema(columns), err
}

// Open implements connector.Source.
func (s *Source) Open(ctx context.Context, spec connector.ReadSpec) (connector.Reader, error) {
	store, table, columns, err := s.load(ctx)
	if err != nil {
		return nil, err
	}
	declared, err := types.FromArrow(spec.Schema.Fields())
	if err != nil {
		return nil, err
	}
	r := &reader{store: store, table: table, workers: make([]worker, max(spec.Workers, 1))}
	r.predicate, r.limit = prune.New(declared, spec.Filters), prune.NewLimit(spec.Limit)
	prunePartitions(table, r.predicate)
	for _, place := range spec.Columns {
		field := declared[place]
		if types.IndexOf(columns, field.Name) < 0 {
			return nil, fault.Script("UNRESOLVED_COLUMN", "the Delta table %s has no column `%s`", table.Table, field.Name).
				WithHint("%s", fault.DidYouMean(field.Name, types.Names(columns)))
		}
		if r.fields = append(r.fields, field); !table.Metadata.IsPartitionColumn(field.Name) {
			r.stored = append(r.stored, field)
		}
	}
	r.schema = types.ArrowSchema(r.fields)
	return r, nil
}
