package task

import (
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/plan/physical"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
)

// An isolator stands around the stateless steps from a scan or a keyed operator to the next exchange or sink. When they
// fail on a chunk, it runs them on its halves, down to the rows at fault, which become dead letters as they were
// before the first step. Nothing that such a row gave is sent on, so that a replay of it repeats nothing.
type isolator struct {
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

// isolated returns out with the start of an isolator before it.
func (c *compiler) isolated(n *physical.Isolate, out builder) (builder, error) {
	o, err := c.sideOutputAt(n.Origin)
	return func(t *task) operator.Output {
		if t.isolator != nil { // n is a part of the step under it
			return out(t)
		}
		s := &isolator{letters: c.newRowLetters(o, t, n.Row)}
		t.isolator = s
		s.steps = out(t)
		return s
	}, err
}

func (c *compiler) sideOutputAt(origin string) (*sideOutput, error) {
	return c.addSideOutput(origin+" -> "+c.write.Sink.declared, c.write.DeadLetter, c.write.Sink)
}

func isRowsFault(err error) bool { return fault.KindOf(err) == fault.KindData && !fault.MayPass(err) }

// fanningOut returns out for a step that may emit several chunks for one.
func fanningOut(out builder) builder {
	return func(t *task) operator.Output {
		if t.isolator != nil {
			t.isolator.fansOut = true
		}
		return out(t)
	}
}

// endIsolation returns out as the end of the isolator that is being built, if there is one.
func endIsolation(out builder) builder {
	return func(t *task) operator.Output {
		s := t.isolator
		if t.isolator = nil; s == nil {
			return out(t)
		}
		s.out = out(t)
		return (*isolatorEnd)(s)
	}
}

func (s *isolator) Push(b *vec.Batch) error {
	s.letters.count(b.Len)
	if err := s.isolate(b); err != nil {
		return err
	}
	return s.letters.flush()
}

func (s *isolator) isolate(b *vec.Batch) error {
	err := s.try(b)
	switch {
	case err == nil || s.sent || !isRowsFault(err):
		return err
	case b.Len == 1:
		return s.letters.addRow(b, 0, fault.Summary(err))
	}
	if err := s.isolate(b.Slice(0, b.Len/2)); err != nil {
		return err
	}
	clock := &s.letters.task.clock
	clock.FirstRow += int64(b.Len / 2)
	defer func() { clock.FirstRow -= int64(b.Len / 2) }()
	return s.isolate(b.Slice(b.Len/2, b.Len))
}

// try sends on all that a chunk gives or, if the steps fail, nothing.
func (s *isolator) try(b *vec.Batch) error {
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

// isolatorEnd takes the output of an isolator's steps.
type isolatorEnd isolator

func (s *isolatorEnd) Push(b *vec.Batch) error {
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
