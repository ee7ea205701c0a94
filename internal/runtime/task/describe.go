package task

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/mbatch-engine/mbatch/internal/fault/secret"
	"github.com/mbatch-engine/mbatch/internal/state/deploy"
)

// Describe returns the graph as a deploy compares it, with each source under its key.
func (g *Graph) Describe() *deploy.Pipeline {
	rekey := func(names []string) []string {
		keys := make([]string, len(names))
		for i, name := range names {
			keys[i] = g.Sources[slices.IndexFunc(g.Sources, func(s *Source) bool { return s.Name == name })].Key
		}
		return keys
	}
	p := &deploy.Pipeline{}
	for _, s := range g.Sources {
		p.Sources = append(p.Sources, s.Key)
	}
	for _, w := range g.writes[:len(g.Writes)] {
		insert := *w.Insert
		insert.Sources = rekey(insert.Sources)
		p.Inserts = append(p.Inserts, &insert)
	}
	for _, s := range g.stages {
		if !s.keepsState() {
			continue
		}
		described := *s.state
		described.Readers, described.Sides = slices.Clone(described.Readers), slices.Clone(described.Sides)
		for i, side := range described.Sides {
			described.Sides[i].Sources = rekey(side.Sources)
		}
		p.States = append(p.States, &described)
	}
	return p
}

// Definition stands for what the graph computes, and from where. Sinks' markers have it.
func (g *Graph) Definition(salt string) string {
	var parts []string
	isSecret := false
	for _, w := range g.writes[:len(g.Writes)] {
		parts, isSecret = append(parts, w.Insert.Definition.Plain...), isSecret || w.Insert.Definition.Secret
	}
	for _, s := range g.Sources {
		parts = append(parts, s.Table.Identity())
	}
	slices.Sort(parts)
	return Fingerprint(salt, strings.Join(parts, "\n"), isSecret)
}

// Fingerprint returns a short digest of a text, which is a slow one if the text holds a secret.
func Fingerprint(salt, text string, isSecret bool) string {
	if isSecret || secret.In(text) {
		return secret.Digest(salt, text)
	}
	return fmt.Sprintf("%016x", xxh3.HashString(text))
}
