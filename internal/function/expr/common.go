package expr

import (
	"fmt"
	"hash/maphash"
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/vec"
)

// ShareCommon returns expressions that compute a costly call only once, however often they have it. They look like
// the given ones, and are evaluated on the same Rows or on selections of those. The call still runs only where
// it is reached, so one in a branch cannot fail on the rows of another.
func ShareCommon(all []*Expr) []*Expr {
	c := commonCalls{seed: maphash.MakeSeed(), byHash: map[uint64][]*commonCall{}, byNode: map[*Expr]*commonCall{}}
	for _, e := range all {
		c.note(e)
	}
	shared := make([]*Expr, len(all))
	for i, e := range all {
		shared[i] = e.Replace(c.share)
	}
	return shared
}

type commonCalls struct {
	seed   maphash.Seed
	byHash map[uint64][]*commonCall
	byNode map[*Expr]*commonCall
}

type commonCall struct {
	*Expr
	uses   int
	column ColumnID // that its result is kept as
}

// note counts the calls in e, but for those in a lambda, whose rows are others.
func (c commonCalls) note(e *Expr) (hash uint64, costly, volatile bool) {
	switch e.Op {
	case OpColumn:
		return uint64(e.Column), false, false
	case OpLiteral:
		return maphash.String(c.seed, fmt.Sprint(e.Value)), false, false
	case OpLambda:
		return 0, true, e.IsVolatile()
	}
	hash, costly, volatile = maphash.String(c.seed, e.Name), !e.cheap, e.Volatile
	for _, arg := range e.Args {
		argHash, argCostly, argVolatile := c.note(arg)
		hash, costly, volatile = maphash.Comparable(c.seed, [2]uint64{hash, argHash}), costly || argCostly, volatile || argVolatile
	}
	if costly && !volatile {
		at := slices.IndexFunc(c.byHash[hash], func(call *commonCall) bool { return call.Equal(e) })
		if at < 0 {
			at, c.byHash[hash] = len(c.byHash[hash]), append(c.byHash[hash], &commonCall{Expr: e, column: NewColumnID()})
		}
		c.byNode[e] = c.byHash[hash][at]
		c.byNode[e].uses++
	}
	return hash, costly, volatile
}

func (c commonCalls) share(e *Expr) *Expr {
	call := c.byNode[e]
	if e.Op == OpLambda {
		return e
	} else if call == nil || call.uses == 1 {
		return nil
	}
	shared := *e
	shared.Args = slices.Clone(e.Args)
	for i, arg := range e.Args {
		shared.Args[i] = arg.Replace(c.share)
	}
	shared.kernel = func(in *Rows, args []*Expr) (*vec.Vector, error) {
		if in.has(call.column) {
			return in.Column(call.column), nil
		}
		v, err := e.kernel(in, args)
		if err == nil {
			in.Set(call.column, v)
		}
		return v, err
	}
	return &shared
}

func (r *Rows) has(id ColumnID) bool {
	return slices.Contains(r.ids, id) || r.parent != nil && r.parent.has(id)
}
