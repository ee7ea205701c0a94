package engine

import (
	"context"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/fault/secret"
	"github.com/mbatch-engine/mbatch/internal/plan"
	"github.com/mbatch-engine/mbatch/internal/state/deploy"
	"github.com/mbatch-engine/mbatch/internal/storage"
)

// folderOf returns where the sink with an id writes, if that is a folder.
func folderOf(id string) (kind, root string, ok bool) {
	kind, root, _ = strings.Cut(id, ":")
	return kind, root, kind == "file" || kind == "delta"
}

// placeOf returns a sink's id in a form that does not depend on how its folder is spelt.
func placeOf(id string) string {
	if kind, root, ok := folderOf(id); ok {
		return kind + ":" + storage.Resolve(root)
	}
	return id
}

// isSink reports whether a checkpoint's id is that of s.
func (s *sink) isSink(salt, stored string) bool {
	return secret.Matches(salt, stored, s.info.ID) || placeOf(stored) == placeOf(s.info.ID)
}

// locations has where the sources and sinks on servers are.
type locations struct {
	sources map[*plan.Table]connector.Location
	sinks   map[string]connector.Location // by id
}

func (l locations) topics() (all []string) {
	for _, location := range l.sources {
		all = append(all, location.Topics...)
	}
	return all
}

// locate asks the servers of the sources and sinks that are open. A sink's only matters if a source is on a server too.
func (g *graph) locate(ctx context.Context, l locations) (err error) {
	for _, s := range g.sources {
		_, known := l.sources[s.table]
		if locator, ok := s.reader.(connector.Locator); ok && !known && err == nil {
			l.sources[s.table], err = locator.Locate(ctx)
		}
	}
	for _, s := range g.sinks {
		if locator, ok := s.output.(connector.Locator); ok && err == nil && len(l.sources) > 0 {
			l.sinks[s.info.ID], err = locator.Locate(ctx)
		}
	}
	return err
}

// folderReader is the reader of a file source.
type folderReader interface {
	// WouldRead reports whether a file that appeared at path would be read.
	WouldRead(path string) bool
}

func (s *source) wouldRead(path string) bool {
	reader, ok := s.reader.(folderReader)
	return ok && reader.WouldRead(path)
}

// reads reports whether a source would get what a sink is given.
func (l locations) reads(s *source, written *sink) bool {
	if kind, root, ok := folderOf(written.info.ID); ok {
		format, _, _ := strings.Cut(written.info.Description, "[")
		if kind == "delta" {
			format = "parquet"
		}
		return s.wouldRead(root+"/part-0."+format) || s.table.Info.Kind == "delta" && placeOf("delta:"+s.table.Info.Folder) == placeOf(written.info.ID)
	}
	from, to := l.sources[s.table], l.sinks[written.info.ID]
	return from.Cluster == to.Cluster && !s.table.Info.Finite && slices.ContainsFunc(to.Topics, func(topic string) bool {
		matches, _ := regexp.MatchString("^(?:"+from.Pattern+")$", topic)
		return matches || slices.Contains(from.Topics, topic)
	})
}

// sinksOf returns the sinks that rows of a source may reach.
func (g *graph) sinksOf(s *source) (reached []*sink) {
	targets := []*plan.Target{s.table.LateRows}
	if s.table.DeadLetter != nil {
		targets = append(targets, &s.table.DeadLetter.Target)
	}
	for _, w := range g.Writes {
		if slices.Contains(plan.Tables(w.Plan), s.table) {
			if targets = append(targets, &w.Target); w.Target.DeadLetter != nil {
				targets = append(targets, &w.Target.DeadLetter.Target)
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(g.sinks), func(written *sink) bool {
		return !slices.ContainsFunc(targets, func(t *plan.Target) bool { return t != nil && reflect.DeepEqual(t.Sink, written.target) })
	})
}

// refuseLoops refuses a query whose output comes back to where it came from. One write may read what another writes.
func (g *graph) refuseLoops(l locations) error {
	var follow func(route []string, seen []*source) error
	follow = func(route []string, seen []*source) error {
		for _, written := range g.sinksOf(seen[len(seen)-1]) {
			for _, s := range g.sources {
				longer := append(slices.Clip(route), written.name, s.name)
				if !l.reads(s, written) || s != seen[0] && slices.Contains(seen, s) {
					continue
				}
				if s == seen[0] {
					return fault.Script("", "%s would read what the query writes to %s, again and again (%s), so %w",
						s.table.Info.Description, written.info.Description, strings.Join(longer, " -> "), deploy.ErrRefused).
						WithHint("Write to a topic or a folder outside those that are read.")
				}
				if err := follow(longer, append(slices.Clip(seen), s)); err != nil {
					return err
				}
			}
		}
		return nil
	}
	for _, s := range g.sources {
		if err := follow([]string{s.name}, []*source{s}); err != nil {
			first := slices.IndexFunc(g.Writes, func(w Write) bool { return slices.Contains(plan.Tables(w.Plan), s.table) })
			return g.Writes[first].Locate(err)
		}
	}
	return nil
}

// keepCheckpointApart refuses a checkpoint whose files would pass for a table's.
func (g *graph) keepCheckpointApart(checkpoint string) error {
	among := func(table string) error {
		return fault.Script("", "the checkpoint %s would lie among the files of %s, and be taken for data, so %w", checkpoint, table, deploy.ErrRefused).
			WithHint("Give it a folder of its own: elsewhere, or in there under a name that starts with _, such as _checkpoint.")
	}
	isShownIn := func(root string) bool {
		names, ok := storage.Within(root, checkpoint)
		return ok && !slices.ContainsFunc(names, func(name string) bool { return name[0] == '_' || name[0] == '.' })
	}
	for _, w := range g.Writes {
		for _, table := range plan.Tables(w.Plan) {
			if table.Info.Folder != "" && isShownIn(table.Info.Folder) {
				return among(table.Info.Description)
			}
		}
	}
	for _, s := range g.sources {
		if s.wouldRead(checkpoint + "/query") {
			return among(s.table.Info.Description)
		}
	}
	for _, s := range g.sinks {
		if _, root, ok := folderOf(s.info.ID); ok && isShownIn(root) {
			return among(s.info.Description)
		}
	}
	return nil
}
