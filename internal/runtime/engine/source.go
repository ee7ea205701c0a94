package engine

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/data/gauge"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/plan"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
	"github.com/mbatch-engine/mbatch/offsets"
)

// source is a table that is read once for all its scans.
type source struct {
	table *plan.Table
	name  string
	key   string // in the checkpoint: the name under which it was first read
	scans []scan

	fields     []int // what any scan reads
	metadata   []string
	types      []*types.Type
	deadLetter *outlet // or nil

	reader     connector.Reader
	position   offsets.Position
	lastActive time.Time     // when a plan last had data of it, or else when it was opened
	quiet      time.Duration // from then to the last plan
	weight     int64         // its offsets, read and unread, at that plan
	unread     int64         // of those
	vertex     vertex

	drift            drift
	rows, badRecords atomic.Int64 // in this epoch
}

type scan struct {
	*plan.Scan
	output builder
}

func (g *graph) sourceFor(table *plan.Table) *source {
	for _, s := range g.sources {
		if s.table == table {
			return s
		}
	}
	name := g.uniqueName("source", cmp.Or(table.Name, table.Info.Description))
	g.sources = append(g.sources, &source{table: table, name: name, key: name})
	return g.sources[len(g.sources)-1]
}

func (s *source) addScan(n *plan.Scan, output builder) {
	s.scans = append(s.scans, scan{n, output})
	s.fields = slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.fields, n.Fields))))
	s.metadata = slices.Compact(slices.Sorted(slices.Values(slices.Concat(s.metadata, n.Metadata))))
}

// completeSource follows the last addScan.
func (g *graph) completeSource(s *source) (err error) {
	s.types = make([]*types.Type, len(s.fields)+len(s.metadata))
	for _, scan := range s.scans {
		for i, place := range s.placesOf(scan) {
			s.types[place] = scan.Output[i].Type
		}
	}
	s.deadLetter, err = g.addOutlet(s.name, s.table.DeadLetter, nil)
	return err
}

// placesOf returns where a scan's columns are in the source's records.
func (s *source) placesOf(scan scan) []int {
	var places []int
	for _, field := range scan.Fields {
		places = append(places, slices.Index(s.fields, field))
	}
	for _, name := range scan.Metadata {
		places = append(places, len(s.fields)+slices.Index(s.metadata, name))
	}
	return places
}

func (s *source) open(ctx context.Context, job Job, sources int) (err error) {
	reader, err := s.table.Source.Open(ctx, connector.ReadSpec{
		Schema: types.ArrowSchema(s.table.Fields), Columns: s.fields, Metadata: s.metadata,
		Zone: job.Zone, Workers: job.Parallelism, Memory: job.sourceMemory() / int64(sources),
		SpillDir: job.SpillDir, DeadLetter: s.deadLetter != nil, Log: job.Log,
	})
	if err == nil {
		s.reader, s.lastActive = reader, time.Now()
	}
	return err
}

// seekablePosition returns a copy of the position if it is one that markers and commit records hold.
func (s *source) seekablePosition() offsets.Position {
	if !s.table.Info.Seekable {
		return nil
	}
	return maps.Clone(s.position)
}

// isMovedBy reports whether a step is worth an epoch: it reads something, or it changes a position that markers carry,
// as a new partition or an accepted loss of data does.
func (s *source) isMovedBy(step offsets.Step) bool {
	moves := func(r offsets.Range) bool {
		offset, known := s.position[r.Partition]
		return !known || offset != r.To
	}
	return step.Len() > 0 || s.table.Info.Seekable && (len(step.Forget) > 0 || slices.ContainsFunc(step.Ranges, moves))
}

// plan returns the source's next step, and how many offsets that leaves unread.
func (s *source) plan(ctx context.Context, request connector.PlanRequest) (step offsets.Step, backlog int64, err error) {
	defer fault.Recover(&err, "planning "+s.name)
	s.vertex.askedAt.Store(time.Now().UnixNano())
	defer s.vertex.askedAt.Store(0)
	step, err = s.reader.Plan(ctx, request)
	if reader, ok := s.reader.(gauge.Backlogger); ok {
		backlog = reader.Backlog()
	}
	return step, backlog + step.Lag(), err
}

// scanOutput gives one scan its columns of a source's batches.
type scanOutput struct {
	places []int
	out    operator.Output
	batch  vec.Batch
}

func (o *scanOutput) Push(b *vec.Batch) error {
	o.batch.Columns, o.batch.Len = o.batch.Columns[:0], b.Len
	for _, place := range o.places {
		o.batch.Columns = append(o.batch.Columns, b.Columns[place])
	}
	return o.out.Push(&o.batch)
}
