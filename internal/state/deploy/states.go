package deploy

import (
	"fmt"
	"slices"
	"strings"
)

// Summary says what s holds, in the user's names.
func (s *State) Summary() string {
	what := map[string]string{
		Aggregate: "groups", Sessions: "sessions", Dedupe: "rows seen", DedupeWithin: "rows seen", GroupFunction: "a function's state",
		GroupPrimitives: "a function's state", Join: "both sides of a join", TemporalJoin: "both sides of a join",
		Upsert: "the table's rows", Over: "rows for OVER", Rank: "the first rows", Limit: "the count for LIMIT",
	}[s.Kind]
	if len(s.Calls) > 0 && s.Kind != Over {
		what = strings.TrimSuffix(list(fieldsOf(s.Calls))[1:], ")")
	}
	if len(s.Keys) > 0 {
		what += " by " + strings.TrimSuffix(list(s.Keys)[1:], ")")
	}
	return what
}

func (p *Plan) entries(stored *State) int64 { return p.stored.Entries[stored.Name] }

// matchStates pairs the states of each INSERT that is kept with those that it had.
func (p *Plan) matchStates() {
	for _, insert := range p.Pipeline.Inserts {
		if p.former[insert] == nil {
			continue
		}
		old, present := statesOf(p.stored.Pipeline, insert), statesOf(p.Pipeline, insert)
		places := pair(len(old), len(present), func(s, i int) []bool { return p.stateLikeness(old[s], present[i]) })
		for i, s := range present {
			if places[i] >= 0 && p.Origins[s.Name] == nil {
				p.Origins[s.Name] = compare(p.stored.Salt, old[places[i]], s)
			}
		}
	}
}

func (p *Plan) stateLikeness(old, s *State) []bool {
	if old.Kind != s.Kind {
		return nil
	}
	salt := p.stored.Salt
	o := compare(salt, old, s)
	sameSources := slices.EqualFunc(old.Sides, s.Sides, func(a, b Side) bool { return overlap(a.Sources, b.Sources) })
	return []bool{
		sameFields(salt, old.Keys, s.Keys), sameSources, o.isWhole(), sameFields(salt, old.Filters, s.Filters),
		len(o.changes) == 0, old.Name == s.Name,
	}
}

func (p *Plan) planStates() {
	p.matchStates()
	dropped := slices.Clone(p.stored.States)
	for _, o := range p.Origins {
		dropped = slices.DeleteFunc(dropped, func(s *State) bool { return s == o.Stored })
	}
	lines := map[string]*Line{}
	for _, s := range p.Pipeline.States {
		lines[s.Name] = &Line{Thing: "state", Name: s.Name, What: s.Summary()}
		if o := p.Origins[s.Name]; o == nil {
			p.addState(s, lines[s.Name])
		} else {
			p.followState(s, o, lines[s.Name], dropped)
		}
	}
	for _, s := range p.Pipeline.States {
		p.checkChain(s, lines)
	}
	for _, s := range p.Pipeline.States {
		p.Lines = append(p.Lines, *lines[s.Name])
	}
	for _, s := range dropped {
		line := Line{Thing: "state", Name: s.Name, What: s.Summary(), Action: Dropped}
		switch consents := p.consents(namesOf(p.stored.Pipeline, s)...); {
		case p.entries(s) == 0:
		case consents:
			p.Consented, line.Details = true, []string{count(p.entries(s)) + " lost, by --reset-state"}
		default:
			line.Details = []string{fmt.Sprintf("no INSERT uses it any more, so %s of %s would be lost", count(p.entries(s)), s.Summary())}
			if len(p.former) < len(p.Pipeline.Inserts) {
				line.Details = append(line.Details, "if an added INSERT is the same one, change its sink and its filter in two deploys")
			}
			p.refuse(&line, s.Name)
		}
		p.Lines = append(p.Lines, line)
	}
}

func count(entries int64) string {
	if entries == 1 {
		return "1 entry"
	}
	return fmt.Sprint(entries, " entries")
}

// namesOf returns the names that stand for a state: its own, and that of a table or view that has no other.
func namesOf(p *Pipeline, s *State) []string {
	owner := s.Name[:max(strings.LastIndexByte(s.Name, '/'), 0)]
	if slices.ContainsFunc(p.States, func(other *State) bool { return other != s && strings.HasPrefix(other.Name, owner+"/") }) {
		return []string{s.Name}
	}
	return []string{s.Name, owner}
}

// hasKeptReader reports whether an INSERT that ran before gets the rows of s.
func (p *Plan) hasKeptReader(s *State) bool {
	return slices.ContainsFunc(p.Pipeline.Inserts, func(insert *Insert) bool { return p.former[insert] != nil && slices.Contains(s.Readers, insert.Key) })
}

func (p *Plan) addState(s *State, line *Line) {
	line.Action = Added
	switch consents := p.consents(namesOf(p.Pipeline, s)...); {
	case len(p.stored.Sources) == 0:
	case !p.hasKeptReader(s) || consents:
		p.Consented, line.Details = p.Consented || consents, []string{"it starts empty"}
	default:
		line.Details = []string{fmt.Sprintf("the checkpoint lacks %s, which would leave out all the rows read so far", s.Summary())}
		p.refuse(line, s.Name)
	}
}

func (p *Plan) followState(s *State, o *Origin, line *Line, dropped []*State) {
	names := namesOf(p.Pipeline, s)
	// Consent to drop one state is none to empty another that has come to have its name.
	isAmbiguous := slices.ContainsFunc(dropped, func(old *State) bool { return overlap(namesOf(p.stored.Pipeline, old), names) })
	consents, entries := p.consents(names...), p.entries(o.Stored)
	switch {
	case consents && !o.isWhole() || p.orders(names...) && !isAmbiguous:
		o.Empty, p.Consented, line.Action, line.Details = true, true, Emptied, []string{count(entries) + " lost, by --reset-state"}
		return
	case entries == 0 && !o.isWhole():
		o.Empty, line.Action, line.Details = true, Migrated, []string{"it is empty"}
		return
	case len(o.obstacles) > 0:
		line.Details = o.obstacles
		p.refuse(line, s.Name)
		return
	}
	if line.Action, line.Details = Kept, slices.Clone(o.changes); len(o.changes) > 0 {
		line.Action = Migrated
	}
	if consents && !isAmbiguous {
		line.Details = append(line.Details, "--reset-state was used at the last start, and can be left out")
	}
	p.addCalls(s, o, line)
}

// addCalls decides on the aggregates that the stored groups lack.
func (p *Plan) addCalls(s *State, o *Origin, line *Line) {
	var lacking, names []string
	for i, call := range s.Calls {
		switch name := s.Name + "." + call.Name; {
		case o.Calls[i] >= 0:
		case p.consents(name):
			p.Consented, line.Action = true, Migrated
			line.Details = append(line.Details, call.SQL+" starts empty, by --reset-state")
		default:
			lacking, names = append(lacking, call.SQL+" is new, and would leave out the rows read so far"), append(names, name)
		}
	}
	if lacking != nil {
		line.Details = lacking
		p.refuse(line, names...)
	}
}

// checkChain keeps a state and those whose deletes it gets in step: each delete has to find its insert.
func (p *Plan) checkChain(s *State, lines map[string]*Line) {
	holdsRows := func(name string) bool {
		o := p.Origins[name]
		return o != nil && !o.Empty && lines[name].Action != Refused && p.entries(o.Stored) > 0
	}
	startsAnew := func(name string) bool {
		o := p.Origins[name]
		return o == nil || lines[name].Action == Refused || o.Empty && (p.entries(o.Stored) > 0 || name == s.Name)
	}
	refuse := func(name, format string, args ...any) {
		lines[name].Details = []string{fmt.Sprintf(format, args...)}
		p.refuse(lines[name], name)
	}
	for _, insert := range p.Pipeline.Inserts {
		if s.Retracts && holdsRows(s.Name) && p.former[insert] == nil && slices.Contains(s.Readers, insert.Key) {
			refuse(s.Name, "%s would get deletes of rows that it never got", insert.Name)
		}
	}
	if f := p.unknownUpstream(s); f != nil && holdsRows(s.Name) {
		refuse(s.Name, "its rows lack %s, which their deletes will have, so those would not find them", f.SQL)
	}
	for _, name := range s.Upstream {
		if startsAnew(name) && holdsRows(s.Name) {
			refuse(s.Name, "its rows came from %s, which could no longer take them back", name)
		}
	}
	for _, name := range s.Upstream {
		if startsAnew(s.Name) && holdsRows(name) {
			refuse(name, "it would take back rows that %s no longer has", s.Name)
		}
	}
}

// unknownUpstream returns a column that s is to store as NULL, although the states before it have its values.
func (p *Plan) unknownUpstream(s *State) *Field {
	o := p.Origins[s.Name]
	if o == nil || len(s.Upstream) == 0 {
		return nil
	}
	var added []Field
	for _, name := range s.Upstream {
		if before := p.Origins[name]; before != nil {
			added = append(added, before.added(p.Pipeline.State(name))...)
		}
	}
	for _, f := range o.added(s) {
		if f.Retracted && !slices.ContainsFunc(added, func(other Field) bool { return sameValue(other, f) }) {
			return &f
		}
	}
	return nil
}

// sameValue compares two present fields, of which one may have been through a self-join.
func sameValue(a, b Field) bool {
	return slices.EqualFunc(a.Plain, b.Plain, func(a, b string) bool { return strings.TrimPrefix(a, "RIGHT ") == strings.TrimPrefix(b, "RIGHT ") })
}

// added returns the columns and calls of s that the stored state lacks.
func (o *Origin) added(s *State) (fields []Field) {
	for side, places := range o.Rows {
		for i, place := range places {
			if place < 0 {
				fields = append(fields, s.Sides[side].Rows[i])
			}
		}
	}
	for i, place := range o.Calls {
		if place < 0 {
			fields = append(fields, s.Calls[i].Field)
		}
	}
	return fields
}

// KeyList returns the keys of s with their types.
func (s *State) KeyList() string {
	keys := slices.Clone(s.Keys)
	for i := range keys {
		keys[i].SQL += " " + keys[i].Type
	}
	return list(keys)
}
