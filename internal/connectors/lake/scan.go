package lake

import (
	"context"
	"errors"
	"io/fs"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/format/parquet"
	"github.com/mbatch-engine/mbatch/internal/format/prune"
	"github.com/mbatch-engine/mbatch/internal/storage"
)

// Selection is some rows of a file. Those that are not set select all of them.
type Selection struct {
	*File
	Only, Except *Positions
	// Share is which of so many equal Shares of the row groups.
	Share, Shares int
}

// Live selects the rows that the table has.
func (f *File) Live(ctx context.Context) (Selection, error) {
	deleted, err := f.Deleted(ctx)
	return Selection{File: f, Except: deleted}, err
}

// Scanner reads some columns of a table's files, in the same buffers. It serves one goroutine.
type Scanner struct {
	*Layout
	Fields []types.Field
	// Predicate lets it pass over row groups, and over some other rows.
	Predicate prune.Predicate

	reader             parquet.Reader
	all, stored, taken *vec.Batch // the first two share their vectors
	kept               []int32
	positions          []int64
}

// Excludes reports whether the log shows that no row of a file can pass a predicate.
func (l *Layout) Excludes(f *File, predicate prune.Predicate) bool {
	return predicate.Excludes(func(field types.Field) prune.Bounds { return l.boundsOf(f, field) })
}

func (l *Layout) boundsOf(f *File, field types.Field) prune.Bounds {
	if !l.IsConstant(field.Name) {
		return f.Bounds(l.Stored(field))
	}
	if value, err := f.Constant(l.Stored(field)); err == nil {
		return prune.Constant(value)
	}
	return prune.Bounds{}
}

// GoneClass is that of Vacuumed.
const GoneClass = "FAILED_READ_FILE.FILE_NOT_EXIST"

// Vacuumed is the error for a file that a log names, and that is not there.
func Vacuumed(store storage.Store, name string) error {
	return fault.Data(GoneClass, "%s is in the log of its table, but is gone", store.Path(name)).
		WithHint("It was deleted by hand, or by a VACUUM or an expiry of snapshots after a later version replaced it.")
}

func (l *Layout) open(ctx context.Context, f *File) (storage.File, *parquet.File, error) {
	in, err := l.Store.Open(ctx, f.Name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, Vacuumed(l.Store, f.Name)
	}
	if err != nil {
		return nil, nil, err
	}
	footer, err := parquet.Open(in, in.Size())
	if err != nil {
		in.Close()
		return nil, nil, parquet.Blame(l.Store.Path(f.Name), err)
	}
	return in, footer, nil
}

// CountRows returns File.Rows or, if the log lacks that, what the footer says.
func (l *Layout) CountRows(ctx context.Context, f *File) (int64, error) {
	if f.Rows >= 0 {
		return f.Rows, nil
	}
	in, footer, err := l.open(ctx, f)
	if err != nil {
		return 0, err
	}
	return footer.Rows(), in.Close()
}

// Scan hands use the selected rows in their order, a chunk at a time, with their positions.
func (s *Scanner) Scan(ctx context.Context, rows Selection, use func(b *vec.Batch, positions []int64) error) error {
	in, footer, err := s.open(ctx, rows.File)
	if err != nil {
		return err
	}
	defer in.Close()
	var refused error // by use, and so no fault of the file
	err = s.decode(ctx, in, footer, rows, func(b *vec.Batch, positions []int64) error {
		refused = use(b, positions)
		return refused
	})
	if refused != nil {
		return refused
	}
	return parquet.Blame(s.Store.Path(rows.Name), err)
}

func (s *Scanner) decode(ctx context.Context, in storage.File, footer *parquet.File, rows Selection, use func(*vec.Batch, []int64) error) (err error) {
	if s.all == nil {
		s.all, s.taken, s.stored = vec.NewBatch(types.Of(s.Fields)), vec.NewBatch(types.Of(s.Fields)), &vec.Batch{}
	}
	var stored []types.Field
	var tests []prune.Test
	s.stored.Columns = s.stored.Columns[:0]
	constants := make([]*vec.Vector, len(s.Fields))
	for i, field := range s.Fields {
		column := s.Stored(field)
		if s.IsConstant(field.Name) {
			constants[i], err = rows.Constant(column)
		} else if s.Absent != nil && footer.Lacks(column) {
			constants[i], err = s.Absent(rows.File, column)
		}
		if err != nil {
			return err
		} else if constants[i] == nil {
			stored, s.stored.Columns = append(stored, column), append(s.stored.Columns, s.all.Columns[i])
			tests = append(tests, s.Predicate.TestOf(field))
		}
	}
	projection, err := footer.Project(stored)
	for i := 0; i < len(tests) && err == nil; i++ {
		projection.Sift(i, tests[i])
	}
	var next int64 // the position of the chunk at hand
	chunk := func() error {
		s.all.Len = s.stored.Len
		for i, constant := range constants {
			if constant != nil {
				s.all.Columns[i].Reset(constant.Type)
				s.all.Columns[i].AppendRows(constant, firstRow[:s.all.Len])
			}
		}
		count, passed, sifted := s.reader.Sifted()
		if s.choose(rows, next, count); sifted {
			s.narrow(passed)
		}
		switch next += int64(count); len(s.kept) {
		case 0:
			return nil
		case s.all.Len:
			return use(s.all, s.positions)
		}
		s.taken.Reset()
		s.taken.AppendRows(s.all, s.kept)
		return use(s.taken, s.positions)
	}
	groups, shares := footer.RowGroups(), max(rows.Shares, 1)
	for group, start := 0, int64(0); err == nil && group < groups*(rows.Share+1)/shares; group++ {
		count, _ := footer.RowGroup(group)
		if next, start = start, start+count; group >= groups*rows.Share/shares && rows.reaches(next, start) && !s.excludesGroup(footer, group) {
			err = s.reader.Each(ctx, in, projection, group, group+1, s.stored, chunk)
		}
	}
	return err
}

// reaches reports whether any row from from up to to may be selected.
func (r Selection) reaches(from, to int64) bool {
	if r.Only != nil {
		return countBetween(r.Only, from, to) > 0
	}
	return r.Except == nil || countBetween(r.Except, from, to) < to-from
}

func countBetween(rows *Positions, from, to int64) int64 {
	return countBefore(rows, to) - countBefore(rows, from)
}

func countBefore(rows *Positions, position int64) int64 {
	if position == 0 {
		return 0
	}
	return int64(rows.Rank(uint64(position - 1)))
}

func (s *Scanner) excludesGroup(footer *parquet.File, group int) bool {
	return s.Predicate.Excludes(func(field types.Field) prune.Bounds {
		if s.IsConstant(field.Name) {
			return prune.Bounds{}
		}
		return footer.Bounds(group, s.Stored(field))
	})
}

// choose sets kept and positions to the selected rows of a chunk.
func (s *Scanner) choose(rows Selection, from int64, count int) {
	var skipped [vec.ChunkRows]bool
	mark := func(set *Positions, skip bool) {
		members := set.Iterator()
		for members.AdvanceIfNeeded(uint64(from)); members.HasNext() && members.PeekNext() < uint64(from)+uint64(count); {
			skipped[members.Next()-uint64(from)] = skip
		}
	}
	if rows.Only != nil {
		for row := range count {
			skipped[row] = true
		}
		mark(rows.Only, false)
	}
	if rows.Except != nil {
		mark(rows.Except, true)
	}
	s.kept, s.positions = s.kept[:0], s.positions[:0]
	for row, skip := range skipped[:count] {
		if !skip {
			s.kept, s.positions = append(s.kept, int32(row)), append(s.positions, from+int64(row))
		}
	}
}

// narrow leaves those of the chosen rows that the reader has passed, and counts kept among those.
func (s *Scanner) narrow(passed []int32) {
	n, at := 0, 0
	for row, place := range passed {
		for at < len(s.kept) && s.kept[at] < place {
			at++
		}
		if at < len(s.kept) && s.kept[at] == place {
			s.kept[n], s.positions[n] = int32(row), s.positions[at]
			n, at = n+1, at+1
		}
	}
	s.kept, s.positions = s.kept[:n], s.positions[:n]
}
