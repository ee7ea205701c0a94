package checkpoint

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/state/deploy"
	"github.com/mbatch-engine/mbatch/internal/storage"
)

// format1Commit has what only format 1 stored of a commit.
type format1Commit struct {
	Tables []struct {
		Layout struct{ Key string }
		Origin struct{ Sources []string } // their descriptions
		View   deploy.Format1View
	}
}

// readCommit reads a commit of any format.
func (l *Log) readCommit(ctx context.Context, name string) (*Commit, error) {
	var record json.RawMessage
	if _, err := commitFormat.Get(ctx, l.store, name, &record); err != nil {
		return nil, err
	}
	commit, old := &Commit{}, format1Commit{}
	err := json.Unmarshal(record, commit)
	if err == nil && commit.Pipeline == nil {
		if err = json.Unmarshal(record, &old); err == nil {
			commit.Pipeline = l.describeFormat1(commit, old)
		}
	}
	if err != nil {
		return nil, storage.Damaged(l.store.Path(name), err.Error())
	}
	return commit, nil
}

// describeFormat1 reads the pipeline from the texts that describe its state. The next commit stores it in full.
func (l *Log) describeFormat1(commit *Commit, old format1Commit) *deploy.Pipeline {
	p := &deploy.Pipeline{Partial: true}
	p.Sources = slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(commit.Positions)), maps.Keys(commit.Partitions))))
	insert := func(name string) *deploy.Insert {
		if !slices.ContainsFunc(p.Inserts, func(known *deploy.Insert) bool { return known.Key == name }) {
			p.Inserts = append(p.Inserts, &deploy.Insert{Key: name, Name: name})
		}
		return p.Inserts[slices.IndexFunc(p.Inserts, func(known *deploy.Insert) bool { return known.Key == name })]
	}
	for i, table := range commit.Tables {
		if table.Layout.Name == PositionTable || table.Layout.Transient || p.State(table.Owner) != nil {
			continue
		}
		key := old.Tables[i].Layout.Key
		if i+1 < len(commit.Tables) && commit.Tables[i+1].Owner == table.Owner && !commit.Tables[i+1].Layout.Transient {
			key = old.Tables[i+1].Layout.Key // which for a function's timers says more
		}
		s := deploy.ReadFormat1(table.Owner, key, table.Layout.Columns, old.Tables[i].View)
		owner := insert(s.Readers[0])
		for _, key := range p.Sources {
			if slices.Contains(old.Tables[i].Origin.Sources, l.Query.Sources[key].Description) && !slices.Contains(owner.Sources, key) {
				owner.Sources = append(owner.Sources, key)
			}
			for _, side := range s.Sides {
				if len(side.Sources) > 0 && strings.EqualFold(side.Sources[0], key) {
					side.Sources[0] = key
				}
			}
		}
		p.States = append(p.States, s)
	}
	for _, name := range slices.Sorted(maps.Keys(commit.Watermarks)) {
		insert(name)
	}
	return p
}
