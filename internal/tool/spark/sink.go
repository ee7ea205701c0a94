package spark

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
	"github.com/mbatch-engine/mbatch/internal/plan/unresolved"
	"github.com/mbatch-engine/mbatch/internal/runtime/task"
)

// sink is one place that the job writes to.
type sink struct {
	name   string // in the job
	table  *unresolved.CreateTable
	info   connector.SinkInfo // on mbatch
	fields []types.Field
	mode   connector.OutputMode
	step   *step
	// weaker, if set, says why a row that mbatch writes once may be written again.
	weaker string
}

var sinks = map[string]func(*declaration, *sink) string{
	"file": (*declaration).fileSink, "console": (*declaration).consoleSink,
	"kafka": (*declaration).kafkaSink, "postgres": (*declaration).postgresSink, "delta": (*declaration).deltaSink,
	"blackhole": func(*declaration, *sink) string { return "Sink()" },
}

// sink returns the sink of an INSERT, and makes the current step need it. It is nil for one that the script did not declare.
func (t *translator) sink(statement *unresolved.Insert, write task.Write) *sink {
	r := t.relations[strings.ToLower(statement.Table)]
	if r == nil {
		t.refuse(statement.Pos, "%s is not declared in the script, so Spark cannot write to it", statement.Table).
			WithHint(declareHint)
		return nil
	}
	s := &sink{table: r.table, fields: logical.Fields(write.Plan.Columns()), mode: write.Mode}
	s.info, _ = write.Target.Sink.Describe(types.ArrowSchema(s.fields), write.Mode) // which has worked before
	place := cmp.Or(s.info.ID, fmt.Sprint(statement.Pos))
	if known := t.sinks[place]; known == nil {
		t.sinks[place], s.name = s, t.uniqueSink(r.table.Name)
		s.step = t.newStep(func() string { return t.declaration(r.table).sink(s) })
	} else if s = known; s.table != r.table || !types.Struct(s.fields...).Equal(types.Struct(logical.Fields(write.Plan.Columns())...)) {
		t.refuse(statement.Pos, "%s is written in two ways", s.info.Description).WithHint("Insert the same columns into one table.")
	}
	t.current.needs = append(t.current.needs, s.step)
	return s
}

// uniqueSink is unique among sinks, whose names are not those of views.
func (t *translator) uniqueSink(name string) string {
	const space = "\x00"
	return strings.TrimPrefix(t.unique(space+name), space)
}

func (d *declaration) sink(s *sink) string {
	kind := d.choice("connector", "")
	if sinks[kind] == nil {
		d.refuse(d.place("connector"), "a job cannot write to a %s table", kind)
		return ""
	}
	if d.skip("outputMode"); s.mode == connector.Changelog {
		d.refuse(d.place("outputMode"), "Spark has no output mode 'changelog', as it cannot take a row back").
			WithHint("Use 'append', 'update' or 'complete', if the query allows it.")
	}
	code := sinks[kind](d, s)
	if key := s.key(); key != nil {
		d.use("keyed_sink")
		d.note(d.Pos, "of a key's rows in one batch, Spark keeps the last only within one Kafka partition or file, and before any join or grouping")
		code = pyCall("KeyedSink", pyList("[", pyStrings(mapped(key, types.QuoteName)), "]"), code)
	}
	d.skip("deadLetter", "lateRows", "idleTimeout", "advanceWhenIdle", "maxEventTimeAhead", "refreshInterval")
	d.skipOtherSide(false)
	d.refuseTheRest()
	return pyComment(d.Pos, "the sink", d.Name) + pyCall("job.sink", pyString(s.name), code)
}

// key returns the columns of the primary key, as the rows spell them.
func (s *sink) key() []string {
	if len(s.info.Key) == 0 {
		return nil
	}
	return mapped(s.info.Key, func(name string) string { return s.fields[types.IndexOf(s.fields, name)].Name })
}

func (s *sink) refusesNull(column string) bool {
	return s.table.Schema != nil && slices.ContainsFunc(s.table.Schema.Columns, func(c unresolved.Column) bool { return c.NotNull && c.Name == column })
}

func (s *sink) delivery() string {
	switch {
	case s.weaker != "":
		return "at least once, where mbatch writes each row once. " + s.weaker
	case s.info.Transactional:
		return "exactly once. Each batch's rows and its marker are committed in one transaction."
	default:
		return "at least once. The sink has no transaction, so a batch may come again after a crash."
	}
}

func (d *declaration) consoleSink(*sink) string {
	d.use("console_sink")
	rows, width := strings.TrimLeft(d.text("numRows", "20"), "+0"), when(d.choice("truncate", "true") == "true", "2")+"0"
	if d.choice("format", "table") == "table" {
		return pyCall("ConsoleSink", "rows="+rows, "width="+width)
	}
	options := exactTimes()
	options.set("ignoreNullFields", "false")
	return pyCall("ConsoleSink", "json="+options.String())
}
