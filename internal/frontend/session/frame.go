package session

import (
	"context"
	"errors"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/frontend/sql"
	"github.com/mbatch-engine/mbatch/internal/plan"
	"github.com/mbatch-engine/mbatch/internal/runtime/task"
)

// Frame is the inside of a dataframe.DataFrame: a relation, or the first error on the way to it.
type Frame struct {
	session  *Session
	relation *plan.Relation
	err      error
}

// NewFrame returns the frame that build makes with the session's analyzer.
func (s *Session) NewFrame(build func(plan.Analyzer) (*plan.Relation, error)) (f Frame) {
	defer fault.Recover(&f.err, "analysing a DataFrame")
	f.session = s
	f.relation, f.err = build(s.catalog(context.Background()).analyzer())
	return f
}

// Read returns the frame of a source made in Go. The schema is a column list, or "" to take the source's.
func (s *Session) Read(source connector.Source, schema string) Frame {
	return s.NewFrame(func(plan.Analyzer) (_ *plan.Relation, err error) {
		var parsed *sql.Schema
		if schema != "" {
			if parsed, err = sql.ParseSchema(schema); err != nil {
				return nil, err
			}
		}
		return s.catalog(context.Background()).declare("", source, parsed)
	})
}

// Parts returns what the frame holds.
func (f Frame) Parts() (*Session, *plan.Relation, error) {
	if f.session == nil {
		return nil, nil, errors.New("the DataFrame was not made by a Session")
	}
	return f.session, f.relation, f.err
}

// Then returns the frame that step makes of f's relation, or f if that has failed.
func (f Frame) Then(step func(plan.Analyzer, *plan.Relation) (*plan.Relation, error)) Frame {
	if f.session == nil || f.err != nil {
		return f
	}
	return f.session.NewFrame(func(a plan.Analyzer) (*plan.Relation, error) { return step(a, f.relation) })
}

// Write is the inside of a dataframe.Write.
type Write struct {
	session *Session
	write   task.Write
	err     error
}

// NewWrite returns a write of the session, or the error on the way to it.
func NewWrite(s *Session, write task.Write, err error) Write { return Write{s, write, err} }

// InMode returns w in another output mode.
func (w Write) InMode(mode connector.OutputMode) Write {
	w.write.Mode = mode
	return w
}

// Overwriting returns w as an overwrite.
func (w Write) Overwriting() Write {
	w.write.Target.Overwrite = &connector.Overwrite{}
	return w
}

// JobOf returns the job of writes, with the settings of the first one's session.
func JobOf(writes ...Write) (task.Job, error) {
	var planned []task.Write
	for _, w := range writes {
		if w.err != nil {
			return task.Job{}, w.err
		}
		if w.session == nil {
			return task.Job{}, errors.New("the Write was not made by WriteTo or Exec")
		}
		planned = append(planned, w.write)
	}
	if len(writes) == 0 {
		return task.Job{}, fault.Script("", "there is nothing to run").WithHint("Add an INSERT INTO statement, or in Go pass a Write.")
	}
	return writes[0].session.Job(planned...), nil
}
