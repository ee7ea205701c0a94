package engine

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/mbatch-engine/mbatch/internal/plan"
	"github.com/mbatch-engine/mbatch/internal/state/checkpoint"
	"github.com/mbatch-engine/mbatch/internal/state/deploy"
	"github.com/mbatch-engine/mbatch/internal/storage"
)

// deployment is the decisions on how a graph goes on from a commit.
type deployment struct {
	*deploy.Plan
	sources deploy.SourcePlan
}

func (d deployment) lines() []deploy.Line { return slices.Concat(d.sources.Lines, d.Lines) }

// describeSource returns a source as a checkpoint is to know it.
func (q *Query) describeSource(s *source) deploy.Source {
	info, location := s.table.Info, q.locations.sources[s.table]
	described := deploy.Source{
		Name: s.name, Kind: info.Kind, Description: info.Description, StartOptions: info.Start,
		Place: deploy.Text(location.Cluster), Topics: location.Topics,
	}
	if info.Folder != "" {
		described.Place = deploy.Text(storage.Resolve(info.Folder))
	}
	return described
}

// matchSources finds the sources of g in a checkpoint that stands at a commit, which may be nil.
func (q *Query) matchSources(g *graph, log *checkpoint.Log, at *checkpoint.Commit) deploy.SourcePlan {
	known, positions := maps.Clone(log.Query.Sources), log.Positions(at)
	for key, s := range known {
		if s.Kind == "kafka" {
			s.Topics = slices.Sorted(maps.Keys(positions[key].ByTopic()))
		} else if !s.Place.IsZero() {
			s.Gone = storage.IsGone(s.Place.Terms[0])
		}
		known[key] = s
	}
	var present []deploy.Source
	for _, s := range g.sources {
		present = append(present, q.describeSource(s))
	}
	var active []string
	if at != nil {
		active = at.Pipeline.Sources
	}
	return deploy.MatchSources(log.Query.ID, known, active, present)
}

// decide gives the sources and writes of g their keys in the checkpoint. It changes nothing else.
func (q *Query) decide(g *graph, at *checkpoint.Commit) deployment {
	d, salt := deployment{sources: q.matchSources(g, q.log, at)}, q.log.Query.ID
	for i, s := range g.sources {
		s.key = d.sources.Keys[i]
	}
	at = cmp.Or(at, &checkpoint.Commit{Pipeline: &deploy.Pipeline{}})
	stored := deploy.Stored{Pipeline: at.Pipeline, Salt: salt, Entries: map[string]int64{}}
	stored.MayMove = q.log.Query.Script.Copied || at.Edit != nil
	for _, table := range at.Tables {
		if table.Layout.Name != checkpoint.PositionTable {
			stored.Entries[table.Owner] += table.Entries
		}
	}
	for _, w := range g.writes[:len(g.Writes)] {
		wrote := slices.ContainsFunc(at.Staged, func(staged checkpoint.Staged) bool { return w.sink.isSink(salt, staged.Sink) })
		if at.Pipeline.Partial && (wrote || !w.sink.info.Transactional) {
			stored.Unlisted = append(stored.Unlisted, w.name)
		}
	}
	d.Plan = deploy.Make(stored, g.describe(), q.ResetState)
	for i, insert := range d.Pipeline.Inserts {
		g.writes[i].key = insert.Key
	}
	return d
}

// chooseGraph makes the graph that best fits the checkpoint. A view runs once for all its readers, unless they have
// states of it that differ, or one is new and would get deletes of rows that it never got.
func (q *Query) chooseGraph(ctx context.Context) (err error) {
	var sharing plan.Sharing
	opened, last := q.graph, q.log.Last
	defer func() {
		if q.graph != opened {
			err = cmp.Or(err, opened.closeInputs(), q.openSources(ctx))
		}
	}()
	if last != nil && slices.ContainsFunc(last.Pipeline.States, func(s *deploy.State) bool { return !s.View.IsZero() }) {
		sharing.Kept = func(view plan.Term) bool {
			return slices.ContainsFunc(last.Pipeline.States, func(s *deploy.State) bool { return s.View.Means(q.log.Query.ID, fieldOf(view)) })
		}
		g, err := compile(ctx, q.given, sharing)
		if err != nil {
			return err
		}
		if len(g.shared) != len(q.shared) {
			q.graph = g
		}
	}
	q.deployment = q.decide(q.graph, last)
	for improved := true; improved && q.deployment.Losses() > 0; {
		improved = false
		for _, shared := range q.shared {
			other := plan.Sharing{Kept: sharing.Kept, Apart: append(slices.Clip(sharing.Apart), shared.View)}
			g, err := compile(ctx, q.given, other)
			if err != nil {
				return err
			}
			if d := q.decide(g, last); d.Losses() < q.deployment.Losses() {
				q.graph, q.deployment, sharing, improved = g, d, other, true
				break
			}
		}
	}
	q.Name, q.sharing = q.log.Query.Name, sharing
	return nil
}
