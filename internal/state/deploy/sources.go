package deploy

import (
	"maps"
	"slices"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/fault/secret"
	"github.com/mbatch-engine/mbatch/offsets"
)

// Source is a source that a query reads or once read.
type Source struct {
	Name        string `json:"name,omitempty"` // the last that it had
	Kind        string `json:"kind"`
	Description string `json:"description"`
	// Place is its folder, or its cluster. Any other source, and any that format 1 stored, has none.
	Place        Field            `json:"place,omitzero"`
	StartOptions string           `json:"startOptions,omitempty"`
	Start        offsets.Position `json:"start,omitempty"`

	// The rest is not stored. Topics are those of a stored position, or those that a present source reads.
	Topics []string `json:"-"`
	// Gone says that the folder of a stored source no longer exists.
	Gone bool `json:"-"`
	// Root is the folder in which a path selects files, by a glob or a name, or is the path itself.
	Root string `json:"-"`
}

// SourcePlan is the decisions on a query's sources.
type SourcePlan struct {
	Keys  []string // under which the checkpoint has each present source, or is to
	Lines []Line
	Moves []Move
}

// Move gives the offsets of a topic to another source. One that nothing reads any more goes to a key of its own.
type Move struct{ Topic, From, To string }

func sourceLikeness(salt string, old, s Source, active bool) []bool {
	samePlace, sameName, sameSpelling := old.Place.Means(salt, s.Place), old.Name == s.Name, old.Description == s.Description
	sameTopics := overlap(old.Topics, s.Topics)
	var possible bool
	switch {
	case old.Kind != s.Kind:
	case len(old.Topics)+len(s.Topics) > 0:
		possible = (samePlace || old.Place.IsZero() || s.Place.IsZero() || sameName) && (sameTopics || sameSpelling)
	case old.Place.IsZero() || s.Place.IsZero():
		possible = sameSpelling || sameName
	default: // a folder may have moved, with the project or alone
		possible = samePlace || sameSpelling || old.Gone && sameName || active && selectsAnew(old, s)
	}
	if !possible {
		return nil
	}
	return []bool{samePlace, sameSpelling, active, sameName, sameTopics}
}

// selectsAnew reports whether s is an edit of which files old reads of a folder. The position has files by name,
// so those that were read are not read again.
func selectsAnew(old, s Source) bool {
	isWhole := func(s Source) bool {
		return slices.Contains(s.Place.Terms, s.Root) || slices.Contains(s.Place.Plain, s.Root)
	}
	return s.Root != "" && old.Root == s.Root && (old.Name == s.Name || isWhole(old) || isWhole(s))
}

// MatchSources finds the present sources among those that a checkpoint knows, of which some were active at its last commit.
func MatchSources(salt string, known map[string]Source, active []string, present []Source) SourcePlan {
	keys := slices.Sorted(maps.Keys(known))
	places := pair(len(keys), len(present), func(s, i int) []bool {
		return sourceLikeness(salt, known[keys[s]], present[i], slices.Contains(active, keys[s]))
	})
	var p SourcePlan
	isTaken := func(key string) bool { return slices.Contains(keys, key) || slices.Contains(p.Keys, key) }
	for i, s := range present {
		line := Line{Thing: "source", Name: s.Name, What: s.Description, Action: Added}
		if places[i] < 0 {
			p.Keys, p.Lines = append(p.Keys, newKey(s.Name, isTaken)), append(p.Lines, line)
			continue
		}
		old := known[keys[places[i]]]
		if line.Action = Kept; old.Name != s.Name {
			line.Details = append(line.Details, "it was named "+old.Name)
		}
		if old.Description != s.Description {
			line.Details = append(line.Details, "it was "+old.Description)
		}
		p.Keys, p.Lines = append(p.Keys, keys[places[i]]), append(p.Lines, line)
	}
	for _, key := range keys {
		p.moveTopics(salt, key, known, active, present)
		if slices.Contains(active, key) && !slices.Contains(p.Keys, key) {
			p.Lines = append(p.Lines, Line{"source", known[key].Name, known[key].Description, Dropped, []string{"its position is kept for its return"}})
		}
	}
	return p
}

// moveTopics hands on the offsets of the topics that a stored source no longer reads.
func (p *SourcePlan) moveTopics(salt, key string, known map[string]Source, active []string, present []Source) {
	old, own := known[key], slices.Index(p.Keys, key)
	for _, topic := range old.Topics {
		if own >= 0 && slices.Contains(present[own].Topics, topic) {
			continue
		}
		heir := -1
		for i, s := range present {
			hasOwn := slices.Contains(active, p.Keys[i]) && slices.Contains(known[p.Keys[i]].Topics, topic)
			if s.Kind == old.Kind && slices.Contains(s.Topics, topic) && !hasOwn && (old.Place.IsZero() || old.Place.Means(salt, s.Place)) {
				heir = i
			}
		}
		switch {
		case heir >= 0:
			line := &p.Lines[heir]
			line.Action, line.Details = Migrated, append(line.Details, "it reads "+topic+" on from where "+old.Name+" was")
			p.Moves = append(p.Moves, Move{topic, key, p.Keys[heir]})
		case own >= 0:
			p.Moves = append(p.Moves, Move{topic, key, key + "/" + secret.Seal(salt, topic)})
		}
	}
}

// Apply carries out the move, unless the heir has offsets of its own.
func (m Move) Apply(positions map[string]offsets.Position) {
	from, to := maps.Clone(positions[m.From]), offsets.Position{}
	maps.Copy(to, positions[m.To])
	_, hasOwn := to.ByTopic()[m.Topic]
	for name, offset := range from {
		if slices.Contains(strings.Split(name, ":"), m.Topic) && (offsets.IsNote(name) || strings.HasPrefix(name, m.Topic+":")) {
			if delete(from, name); !hasOwn {
				to[name] = offset
			}
		}
	}
	positions[m.From], positions[m.To] = from, to
}
