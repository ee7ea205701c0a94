package session

import (
	"slices"

	"github.com/mbatch-engine/mbatch/internal/plan/analyzer"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
)

// readingOnce returns the catalog in which a stream with an end is a static table, as an overwrite needs it.
func (c *scope) readingOnce() *scope {
	once := *c
	once.bounded = map[*entry]*analyzer.Relation{}
	return &once
}

// asStatic returns an entry's relation anew if that reads such a stream, and else the given one.
func (c *scope) asStatic(e *entry, relation *analyzer.Relation) (_ *analyzer.Relation, err error) {
	if c.bounded == nil || !slices.ContainsFunc(logical.Tables(relation.Node), func(t *logical.Table) bool { return t.Info.Finite && !t.Info.Static }) {
		return relation, nil
	}
	switch {
	case c.bounded[e] != nil:
		return c.bounded[e], nil
	case e.table != nil:
		relation, err = e.withStatic(true).relation(c)
	case e.statement != nil:
		inner := *e.scope
		inner.ctx, inner.bounded = c.ctx, c.bounded
		relation, err = inner.view(e.statement)
	}
	c.bounded[e] = relation
	return relation, err
}
