package engine

import (
	"cmp"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/plan"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
)

// A sieve stands around the stateless steps from a scan or a keyed operator to the next exchange or sink. When they
// fail on a chunk, it runs them on its halves, down to the rows at fault, which become dead letters as they were
// before the first step. Nothing that such a row gave is sent on, so that a replay of it repeats nothing.
type sieve struct {
	steps   operator.Output
	letters *rowLetters
	out     operator.Output

	// fansOut says that the steps may emit some of a chunk's output and then fail, so it is held until they are done.
	fansOut bool
	holding bool
	held    *vec.Batch
	tooMuch bool // to hold
	sent    bool // some of the chunk's output has left
}

// sieved returns what the rows of n are pushed into, with the start of a sieve if one belongs there.
func (c *compiler) sieved(n plan.Node, out builder) (builder, error) {
	origin := originOf(n)
	if c.write.deadLetter == nil || origin == "" {
		return out, nil
	}
	o, err := c.outletAt(origin)
	row := types.Struct(plan.Fields(n.Columns())...)
	return func(t *task) operator.Output {
		if t.sieve != nil { // n is a part of the step under it
			return out(t)
		}
		s := &sieve{letters: c.newRowLetters(o, t, row)}
		t.sieve = s
		s.steps = out(t)
		return s
	}, err
}

func (c *compiler) outletAt(origin string) (*outlet, error) {
	return c.addOutlet(origin+" -> "+c.write.sink.declared, c.write.deadLetter, c.write.sink)
}

func isRowsFault(err error) bool { return fault.KindOf(err) == fault.KindData && !mayPass(err) }

// originOf names a node at which stateless steps begin, and is "" for a node that is such a step.
func originOf(n plan.Node) string {
	switch n := n.(type) {
	case *plan.Filter, *plan.Project, *plan.Expand, *plan.Window, *plan.Generate, *plan.Watermark, *plan.Union, *plan.Values:
		return ""
	case *plan.Scan:
		return cmp.Or(n.Table.Name, n.Table.Info.Description)
	case *plan.Join:
		if !n.OfStreams() {
			return ""
		}
		return "join"
	case *plan.Aggregate:
		return "aggregate"
	case *plan.Deduplicate:
		return "distinct"
	case *plan.GroupState:
		return n.Function.Name
	case *plan.Shared:
		return "view"
	case *plan.Lookup:
		return "lookup"
	case *plan.Upsert:
		return originOf(&plan.Scan{Table: plan.Tables(n)[0]})
	default:
		return "ordering"
	}
}

// fanningOut returns out for a step that may emit several chunks for one.
func fanningOut(out builder) builder {
	return func(t *task) operator.Output {
		if t.sieve != nil {
			t.sieve.fansOut = true
		}
		return out(t)
	}
}

// endSieve returns out as the end of the sieve that is being built, if there is one.
func endSieve(out builder) builder {
	return func(t *task) operator.Output {
		s := t.sieve
		if t.sieve = nil; s == nil {
			return out(t)
		}
		s.out = out(t)
		return (*sieveEnd)(s)
	}
}

func (s *sieve) Push(b *vec.Batch) error {
	s.letters.count(b.Len)
	if err := s.sift(b); err != nil {
		return err
	}
	return s.letters.flush()
}

func (s *sieve) sift(b *vec.Batch) error {
	err := s.try(b)
	switch {
	case err == nil || s.sent || !isRowsFault(err):
		return err
	case b.Len == 1:
		return s.letters.addRow(b, 0, fault.Summary(err))
	}
	if err := s.sift(b.Slice(0, b.Len/2)); err != nil {
		return err
	}
	clock := &s.letters.task.clock
	clock.FirstRow += int64(b.Len / 2)
	defer func() { clock.FirstRow -= int64(b.Len / 2) }()
	return s.sift(b.Slice(b.Len/2, b.Len))
}

// try sends on all that a chunk gives or, if the steps fail, nothing.
func (s *sieve) try(b *vec.Batch) error {
	if s.holding, s.tooMuch, s.sent = s.fansOut, false, false; s.held != nil {
		s.held.Reset()
	}
	if err := s.steps.Push(b); err != nil || !s.holding || s.held == nil {
		return err
	}
	if s.holding, s.sent = false, true; s.tooMuch { // that was a rehearsal
		return s.steps.Push(b)
	}
	for from := 0; from < s.held.Len; from += vec.ChunkRows {
		if err := s.out.Push(s.held.Slice(from, min(from+vec.ChunkRows, s.held.Len))); err != nil {
			return err
		}
	}
	return nil
}

// sieveEnd takes the output of a sieve's steps.
type sieveEnd sieve

func (s *sieveEnd) Push(b *vec.Batch) error {
	if !s.holding {
		s.sent = true
		return s.out.Push(b)
	}
	if s.held == nil {
		s.held = &vec.Batch{}
		for _, column := range b.Columns {
			s.held.Columns = append(s.held.Columns, vec.New(column.Type))
		}
	}
	if s.tooMuch = s.tooMuch || s.held.Size() > mostHeldBytes; !s.tooMuch {
		s.held.AppendRange(b, 0, b.Len)
		s.held.Deletes = b.Deletes
	}
	return nil
}
