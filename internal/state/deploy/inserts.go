package deploy

import "slices"

// writesAlike reports whether two INSERTs have one sink: the same place, or one that is spelt the same and has moved with the project.
func (p *Plan) writesAlike(old, insert *Insert) (samePlace, sameSpelling bool) {
	return old.Place.Means(p.stored.Salt, insert.Place), !insert.Place.IsZero() && old.Sink == insert.Sink
}

// insertLikeness pairs INSERTs by where they write. One that writes elsewhere is the same only if it takes the same rows.
func (p *Plan) insertLikeness(old, insert *Insert, retired bool) []bool {
	salt := p.stored.Salt
	samePlace, sameSpelling := p.writesAlike(old, insert)
	sameName, sameSources := old.Name == insert.Name, old.Sources == nil || overlap(old.Sources, insert.Sources)
	sameDefinition, sameFilters := old.Definition.Means(salt, insert.Definition), sameFields(salt, old.Filters, insert.Filters)
	placeless := old.Place.IsZero() && insert.Place.IsZero()
	var possible bool
	switch {
	case samePlace || sameSpelling || placeless && sameName && old.Sink == insert.Sink:
		possible = true
	case old.Definition.IsZero(): // format 1 has only its name and its state
		sameDefinition = p.keepsLike(old, insert)
		possible = sameName || sameDefinition && !retired
	default:
		possible = !retired && (sameSources && sameFilters && (sameDefinition || sameName || placeless) || sameName && p.stored.MayMove)
	}
	if !possible {
		return nil
	}
	return []bool{samePlace, sameSpelling, !retired, sameDefinition && sameSources, sameFilters && sameSources, sameName, sameSources}
}

// keepsLike reports whether a stored INSERT has state, and a present one could take all of it.
func (p *Plan) keepsLike(old, insert *Insert) bool {
	states := statesOf(p.stored.Pipeline, old)
	return len(states) > 0 && (old.Sources == nil || overlap(old.Sources, insert.Sources)) && all(states, func(stored *State) bool {
		return slices.ContainsFunc(statesOf(p.Pipeline, insert), func(s *State) bool {
			return s.Kind == stored.Kind && compare(p.stored.Salt, stored, s).isWhole()
		})
	})
}

func statesOf(p *Pipeline, insert *Insert) []*State {
	return slices.DeleteFunc(slices.Clone(p.States), func(s *State) bool { return !slices.Contains(s.Readers, insert.Key) })
}

func (p *Plan) planInserts() {
	active, present := p.stored.Inserts, p.Pipeline.Inserts
	known := slices.DeleteFunc(slices.Concat(active, p.stored.Retired), func(old *Insert) bool { return old.Key == "" })
	left := slices.DeleteFunc(slices.Clone(p.stored.Retired), func(old *Insert) bool { return old.Key != "" })
	places := pair(len(known), len(present), func(s, i int) []bool { return p.insertLikeness(known[s], present[i], s >= len(active)) })
	keys := map[string]string{}
	p.Foreign, p.Edited = len(active) > 0, len(active) != len(present)
	for i, insert := range present {
		line := Line{Thing: "sink", Name: insert.Name, What: insert.Sink, Action: Added}
		switch place := places[i]; {
		case place < 0:
			insert.Key = newKey(insert.Name, func(key string) bool {
				return slices.ContainsFunc(slices.Concat(known, present[:i]), func(other *Insert) bool { return other.Key == key })
			})
			if p.Edited = true; slices.Contains(p.stored.Unlisted, insert.Name) {
				line.Action, p.former[insert] = Kept, insert
			} else if len(active) > 0 || p.stored.Partial {
				line.Details = append(line.Details, "it gets what is read from now on")
			}
		case place >= len(active):
			insert.Key, p.Edited = known[place].Key, true
			p.comeBack(known[place], &line, insert.Name)
		default:
			insert.Key, p.former[insert] = known[place].Key, known[place]
			p.keepInsert(known[place], insert, &line)
		}
		left = slices.DeleteFunc(left, func(old *Insert) bool {
			isBack := old.Place.Means(p.stored.Salt, insert.Place)
			if isBack && old.Missed {
				p.comeBack(old, &line, insert.Name+"/missed")
			}
			return isBack
		})
		p.Foreign = p.Foreign && !slices.ContainsFunc(known, func(old *Insert) bool {
			samePlace, _ := p.writesAlike(old, insert)
			return samePlace || old.Sink == insert.Sink || old.Definition.IsZero()
		})
		keys[insert.Name], p.Lines = insert.Key, append(p.Lines, line)
	}
	for _, s := range p.Pipeline.States {
		for i, name := range s.Readers {
			s.Readers[i] = keys[name]
		}
	}
	p.Pipeline.Retired = append(p.Pipeline.Retired, left...)
	for place, old := range known {
		if slices.Contains(places, place) {
			continue
		}
		if p.Pipeline.Retired = append(p.Pipeline.Retired, old); place < len(active) {
			p.Lines = append(p.Lines, Line{"sink", old.Name, old.Sink, Dropped, []string{"its rows stay, and it misses what is read from now on"}})
		}
	}
}

func (p *Plan) keepInsert(old, insert *Insert, line *Line) {
	if line.Action = Kept; old.Name != insert.Name {
		line.Details = append(line.Details, "it was named "+old.Name)
	}
	if old.Definition.IsZero() {
		return
	}
	if samePlace, _ := p.writesAlike(old, insert); !samePlace && old.Sink != insert.Sink {
		line.Action, line.Details = Migrated, append(line.Details, "the rows so far are in "+old.Sink)
		if !old.Place.IsZero() {
			p.Pipeline.Retired = append(p.Pipeline.Retired, &Insert{Name: old.Name, Sink: old.Sink, Place: old.Place, Sources: old.Sources})
		}
	}
	if !old.Definition.Means(p.stored.Salt, insert.Definition) || !slices.Equal(old.Sources, insert.Sources) {
		p.Edited, line.Details = true, append(line.Details, "its query is edited, which holds for the rows from now on")
	}
}

// comeBack decides on a sink that an earlier edit had left. The name is that of the consent.
func (p *Plan) comeBack(old *Insert, line *Line, name string) {
	switch consents := p.consents(name); {
	case !old.Missed:
		line.Details = []string{"it is back, and goes on where it was"}
	case consents:
		p.Consented, line.Details = true, []string{"it is back, without the rows that were read meanwhile, by --reset-state"}
	default:
		line.Details = []string{"an earlier edit left it out, and input has been read since, so its output would lack those rows"}
		p.refuse(line, name)
	}
}
