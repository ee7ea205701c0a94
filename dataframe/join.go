package dataframe

import (
	"slices"

	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/plan/unresolved"
)

// JoinKind says which rows a join emits.
type JoinKind string

// The kinds of join. Semi and Anti keep the left rows that have a match, or that have none.
const (
	Inner      JoinKind = "INNER"
	LeftOuter  JoinKind = "LEFT"
	RightOuter JoinKind = "RIGHT"
	FullOuter  JoinKind = "FULL"
	Semi       JoinKind = "SEMI"
	Anti       JoinKind = "ANTI"
)

// Join matches rows for which a condition is true. That is a Column, or a string in SQL such as "o.id = s.order_id".
// Name the two sides with As to tell their columns apart.
func (df DataFrame) Join(other DataFrame, condition any, kind JoinKind) DataFrame {
	return df.joinOn(other, condition, kind)
}

// JoinAsOf is an Inner or LeftOuter Join FOR SYSTEM_TIME AS OF a time. If at is df's event-time column, each row meets
// the version that held then of other, a stream with a PRIMARY KEY and a watermark. If it is Expr("PROCTIME()"),
// each row is looked up in other, a table that can be asked by key.
func (df DataFrame) JoinAsOf(other DataFrame, at Column, condition any, kind JoinKind) DataFrame {
	return df.joinOn(other, condition, kind, at)
}

func (df DataFrame) joinOn(other DataFrame, condition any, kind JoinKind, at ...Column) DataFrame {
	if text, ok := condition.(string); ok {
		condition = Expr(text)
	}
	nodes, err := nodesOf(append([]Column{Lit(condition)}, at...))
	if err != nil {
		return df.then(func(unresolved.Relation) (unresolved.Relation, error) { return nil, err })
	}
	clause := unresolved.Join{On: nodes[0]}
	if len(at) > 0 {
		clause.AsOf = nodes[1]
	}
	return df.join(other, kind, clause)
}

// JoinUsing matches rows that are equal in the named columns, each of which the result has once.
func (df DataFrame) JoinUsing(other DataFrame, kind JoinKind, name string, more ...string) DataFrame {
	return df.join(other, kind, unresolved.Join{Using: append([]string{name}, more...)})
}

// CrossJoin pairs each row with every row of other.
func (df DataFrame) CrossJoin(other DataFrame) DataFrame {
	return df.join(other, Inner, unresolved.Join{})
}

func (df DataFrame) join(other DataFrame, kind JoinKind, clause unresolved.Join) DataFrame {
	if !slices.Contains([]JoinKind{Inner, LeftOuter, RightOuter, FullOuter, Semi, Anti}, kind) {
		return df.then(func(unresolved.Relation) (unresolved.Relation, error) {
			return nil, fault.Script("UNSUPPORTED_JOIN_TYPE", "%q is no kind of join", string(kind)).
				WithHint("Use Inner, LeftOuter, RightOuter, FullOuter, Semi or Anti.")
		})
	}
	return df.combine(other, func(left, right unresolved.Relation) unresolved.Relation {
		clause.Kind, clause.Left, clause.Right = unresolved.JoinKind(kind), left, right
		return &clause
	})
}

// Intersect returns the distinct rows that both have. Their columns meet by place, and NULL equals NULL.
func (df DataFrame) Intersect(other DataFrame) DataFrame {
	return df.compare(other, "INTERSECT", false)
}

// IntersectAll is Intersect with each row as often as both have it.
func (df DataFrame) IntersectAll(other DataFrame) DataFrame {
	return df.compare(other, "INTERSECT", true)
}

// Except returns the distinct rows that other does not have.
func (df DataFrame) Except(other DataFrame) DataFrame { return df.compare(other, "EXCEPT", false) }

// ExceptAll takes out one copy of a row for each that other has.
func (df DataFrame) ExceptAll(other DataFrame) DataFrame { return df.compare(other, "EXCEPT", true) }

func (df DataFrame) compare(other DataFrame, operator string, all bool) DataFrame {
	return df.combine(other, func(left, right unresolved.Relation) unresolved.Relation {
		return &unresolved.SetOperation{Operator: operator, All: all, Inputs: []unresolved.Relation{left, right}}
	})
}
