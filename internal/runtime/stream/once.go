package stream

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
	"github.com/mbatch-engine/mbatch/internal/runtime/task"
	"github.com/mbatch-engine/mbatch/internal/state/deploy"
)

// oncePrefix starts the pipeline name of a static INSERT that runs once. The rest stands for what it computes, so
// its marker says that it has run, in the transaction of its rows and whatever becomes of the checkpoint.
const oncePrefix = "once-"

// Once runs the static INSERTs of a script that is started again and again, so that each appends its rows once.
type Once struct {
	// Strict refuses an INSERT that takes the place of one that has run, as an edit does.
	Strict bool

	seen []string // the names of the INSERTs so far, each after its sink's place
	// ranInFormat1 has, by place, whether the script wrote there before INSERTs had markers of their own.
	ranInFormat1 map[string]bool
}

// Plan returns what Run would do with a job of one static write. It changes nothing.
func (o *Once) Plan(ctx context.Context, job task.Job) (deploy.Line, error) {
	line, _, err := o.decide(ctx, job)
	return line, err
}

// Run runs a job of one static write, unless it appends and has run before.
func (o *Once) Run(ctx context.Context, job task.Job) error {
	line, name, err := o.decide(ctx, job)
	if err != nil {
		return err
	}
	if name == "" {
		return task.RunStatic(ctx, job)
	}
	log, marker := job.WithDefaults().Log, connector.Marker{Query: job.Name}
	if job.Name, job.Writes = name, slices.Clone(job.Writes); line.Action == deploy.Kept {
		job.Writes[0].Plan = logical.NoRows(job.Writes[0].Plan) // for the marker, if it has none
	}
	return task.RunStaticAs(ctx, job, marker, func(last *connector.Marker) bool {
		if last != nil {
			line.Action, line.Details = deploy.Kept, []string{"its static rows were written before"}
		}
		log.Info(line.String())
		return last != nil
	})
}

// decide also returns the name of the INSERT's marker, or "" for one that may run each time.
func (o *Once) decide(ctx context.Context, job task.Job) (line deploy.Line, name string, err error) {
	w := job.Writes[0]
	info, err := w.Target.Describe(logical.Fields(w.Plan.Columns()), w.Mode)
	line = deploy.Line{Thing: "sink", Name: w.Target.Name, What: info.Description, Action: deploy.Added, Details: []string{"its static rows are written at each start"}}
	if err != nil || !info.Transactional || len(info.Key) > 0 || w.Target.Overwrite != nil {
		return line, "", err
	}
	// A project may move with its tables, so a folder is known by its last name.
	definition := logical.Definition(w.Plan, func(t *logical.Table) string {
		if t.Info.Folder != "" {
			return path.Base(t.Identity())
		}
		return t.Info.Description + t.Info.Start
	})
	place, own := task.PlaceOf(info.ID), oncePrefix+task.Fingerprint(oncePrefix, definition.Text, definition.Secret)
	name = own
	for number := 2; slices.Contains(o.seen, place+name); number++ {
		name = fmt.Sprint(own, "-", number)
	}
	o.seen, line.Details = append(o.seen, place+name), []string{"its static rows are written once"}
	markers, err := task.ReadMarkers(ctx, job)
	if err != nil {
		return line, "", err
	}
	isOurs := func(m connector.Marker) bool { return strings.HasPrefix(m.Pipeline, oncePrefix) && m.Query == job.Name }
	named := func(name string) bool {
		return slices.ContainsFunc(markers, func(m connector.Marker) bool { return m.Pipeline == name })
	}
	if _, known := o.ranInFormat1[place]; !known {
		if o.ranInFormat1 == nil {
			o.ranInFormat1 = map[string]bool{}
		}
		o.ranInFormat1[place] = o.Strict && named(job.Name+task.StaticSuffix) && !slices.ContainsFunc(markers, isOurs)
	}
	switch {
	case named(name) || o.ranInFormat1[place]:
		line.Action, line.Details = deploy.Kept, []string{"its static rows were written before"}
	case o.Strict && slices.ContainsFunc(markers, func(m connector.Marker) bool { return isOurs(m) && !slices.Contains(o.seen, place+m.Pipeline) }):
		line.Action, line.Details = deploy.Refused, []string{"its static INSERT is edited"}
		err = fault.Script("DEPLOY_REFUSED.STATIC_INSERT_EDITED", "%s has the rows of a static INSERT that this one replaces, and would get them again, so %w", info.Description, deploy.ErrRefused).
			WithHint("Undo the edit. To add more rows, put another INSERT after that one, or run it with `mbatch sql`. To replace them, write INSERT OVERWRITE.")
	}
	return line, name, w.Locate(err)
}
