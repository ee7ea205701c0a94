package stream

import (
	"cmp"
	"context"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/plan/logical"
	"github.com/mbatch-engine/mbatch/internal/plan/optimizer"
	"github.com/mbatch-engine/mbatch/internal/plan/physical"
	"github.com/mbatch-engine/mbatch/internal/runtime/task"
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
func (p *deployer) describeSource(s *task.Source) deploy.Source {
	info, location := s.Table.Info, p.locations.Sources[s.Table]
	described := deploy.Source{
		Name: s.Name, Kind: info.Kind, Description: info.Description, StartOptions: info.Start,
		Place: deploy.Text(location.Cluster), Topics: location.Topics,
	}
	if info.Folder != "" {
		place := storage.Resolve(info.Folder)
		described.Place, described.Root = deploy.Text(place), rootOf(place)
	}
	return described
}

// rootOf returns the folder above a resolved path's first wildcard or its file, or else the path.
func rootOf(place string) string {
	end := strings.IndexAny(place, "*?[{")
	if info, err := os.Stat(place); err == nil && !info.IsDir() {
		end = len(place)
	}
	if end < 0 {
		return place
	}
	return place[:max(strings.LastIndexAny(place[:end], `/\`), 0)]
}

// matchSources finds the sources of g in a checkpoint that stands at a commit, which may be nil.
func (p *deployer) matchSources(g *task.Graph, log *checkpoint.Log, at *checkpoint.Commit) deploy.SourcePlan {
	known, positions := maps.Clone(log.Query.Sources), log.Positions(at)
	for key, s := range known {
		if s.Kind == "kafka" {
			s.Topics = slices.Sorted(maps.Keys(positions[key].ByTopic()))
		} else if !s.Place.IsZero() {
			s.Gone, s.Root = storage.IsGone(s.Place.Terms[0]), rootOf(s.Place.Terms[0])
		}
		known[key] = s
	}
	var present []deploy.Source
	for _, s := range g.Sources {
		present = append(present, p.describeSource(s))
	}
	var active []string
	if at != nil {
		active = at.Pipeline.Sources
	}
	return deploy.MatchSources(log.Query.ID, known, active, present)
}

// decide gives the sources and writes of g their keys in the checkpoint. It changes nothing else.
func (p *deployer) decide(g *task.Graph, at *checkpoint.Commit) deployment {
	d, salt := deployment{sources: p.matchSources(g, p.log, at)}, p.log.Query.ID
	for i, s := range g.Sources {
		s.Key = d.sources.Keys[i]
	}
	at = cmp.Or(at, &checkpoint.Commit{Pipeline: &deploy.Pipeline{}})
	stored := deploy.Stored{Pipeline: at.Pipeline, Salt: salt, Entries: map[string]int64{}}
	stored.MayMove = p.log.Query.Script.Copied || at.Edit != nil
	for _, table := range at.Tables {
		if table.Layout.Name != checkpoint.PositionTable {
			stored.Entries[table.Owner] += table.Entries
		}
	}
	for _, w := range g.Inserts() {
		wrote := slices.ContainsFunc(at.Staged, func(staged checkpoint.Staged) bool { return w.Sink.IsSink(salt, staged.Sink) })
		if at.Pipeline.Partial && (wrote || !w.Sink.Info.Transactional) {
			stored.Unlisted = append(stored.Unlisted, w.Name)
		}
	}
	d.Plan = deploy.Make(stored, g.Describe(), p.ResetState)
	for i, insert := range d.Pipeline.Inserts {
		g.Inserts()[i].Key = insert.Key
	}
	return d
}

// chooseGraph makes the graph that best fits the checkpoint. A view runs once for all its readers, unless they have
// states of it that differ, or one is new and would get deletes of rows that it never got.
func (p *deployer) chooseGraph(ctx context.Context) (err error) {
	var sharing optimizer.Sharing
	opened, last := p.Graph, p.log.Last
	defer func() {
		if p.Graph != opened {
			err = cmp.Or(err, opened.CloseInputs(), p.OpenSources(ctx))
		}
	}()
	if last != nil && slices.ContainsFunc(last.Pipeline.States, func(s *deploy.State) bool { return !s.View.IsZero() }) {
		sharing.Kept = func(view logical.Term) bool {
			return slices.ContainsFunc(last.Pipeline.States, func(s *deploy.State) bool { return s.View.Means(p.log.Query.ID, physical.FieldOf(view)) })
		}
		g, err := task.Compile(ctx, p.given, sharing)
		if err != nil {
			return err
		}
		if len(g.Shared) != len(p.Shared) {
			p.Graph = g
		}
	}
	p.deployment = p.decide(p.Graph, last)
	for improved := true; improved && p.deployment.Losses() > 0; {
		improved = false
		for _, shared := range p.Shared {
			other := optimizer.Sharing{Kept: sharing.Kept, Apart: append(slices.Clip(sharing.Apart), shared.View)}
			g, err := task.Compile(ctx, p.given, other)
			if err != nil {
				return err
			}
			if d := p.decide(g, last); d.Losses() < p.deployment.Losses() {
				p.Graph, p.deployment, sharing, improved = g, d, other, true
				break
			}
		}
	}
	p.Name, p.sharing = p.log.Query.Name, sharing
	return nil
}
