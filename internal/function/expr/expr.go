// Package expr binds Spark SQL's functions and operators to typed expression trees, and evaluates them a chunk at a time.
package expr

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
)

// ColumnID names a column wherever it flows in a plan. It is unique in the process and never stored.
type ColumnID int64

var lastColumnID atomic.Int64

// NewColumnID returns an id that no other column has.
func NewColumnID() ColumnID { return ColumnID(lastColumnID.Add(1)) }

// Op is the kind of an expression node.
type Op uint8

// The kinds of node.
const (
	OpColumn Op = iota
	OpLiteral
	OpCall
	OpLambda // an argument of a higher-order function: Params, and the body in Args[0]
)

// Kernel computes a call. It takes the arguments from the node and never captures them, because plans rewrite them.
// Workers share a kernel, so it keeps scratch space in the Context.
type Kernel func(in *Rows, args []*Expr) (*vec.Vector, error)

// Expr is an immutable, typed expression. Two nodes whose exported fields agree compute the same values,
// so a constant that a kernel has built in stays among the Args.
type Expr struct {
	Op       Op
	Type     *types.Type
	Name     string // of the column or function
	Args     []*Expr
	Column   ColumnID
	Value    any            // of a literal, boxed as by vec.Vector.Get; of a Placeholder, what it stands for
	Params   []ColumnID     // of a lambda
	Volatile bool           // the value depends on more than the arguments, so the call is never folded, moved or shared
	Zone     *time.Location // of the session that bound a call, or nil for one that the planner added
	Pos      fault.Pos
	// Secret, on a literal that was made from the environment, names the variables. It is shown in place of the value.
	Secret string

	kernel Kernel
	traits Trait
	// kernelFor, if set, returns a kernel that computes only some fields of a struct.
	kernelFor func(fields []int) Kernel
	cheap     bool           // the kernel cannot fail and costs little, so it may run on rows that do not need it
	folded    bool           // the literal was computed, not written, which matters to the typing of decimals
	origin    *Expr          // see Unfolded
	lambda    *unboundLambda // of a lambda whose function has not bound it yet
}

// Column returns a reference to a column.
func Column(id ColumnID, name string, t *types.Type) *Expr {
	return &Expr{Op: OpColumn, Type: t, Name: name, Column: id}
}

// Literal returns a constant.
func Literal(t *types.Type, value any) *Expr {
	var repeated atomic.Pointer[vec.Vector]
	kernel := func(in *Rows, _ []*Expr) (*vec.Vector, error) {
		v := repeated.Load()
		if v == nil || v.Len < in.Len {
			one := vec.Of(t, value)
			if one.Size()*in.Len > MaxChunkBytes {
				return nil, ChunkTooLarge("a large constant")
			}
			v = vec.New(t)
			v.AppendRows(one, make([]int32, in.Len))
			repeated.Store(v)
		}
		return v.Slice(0, in.Len), nil
	}
	return &Expr{Op: OpLiteral, Type: t, Value: value, kernel: kernel}
}

// NewCall returns a call that kernel computes.
func NewCall(name string, t *types.Type, args []*Expr, kernel Kernel) *Expr {
	return &Expr{Op: OpCall, Type: t, Name: name, Args: args, kernel: kernel}
}

// At returns e with its place in the script, which the errors of its evaluation name.
func (e *Expr) At(pos fault.Pos) *Expr {
	placed := *e
	placed.Pos = pos
	return &placed
}

// Eval returns the value of e for each row. The result is read-only, and lives until the Context's next Reset.
func (e *Expr) Eval(in *Rows) (*vec.Vector, error) {
	if e.Op == OpColumn {
		return in.Column(e.Column), nil
	}
	v, err := e.kernel(in, e.Args)
	if err == nil && e.Op == OpCall && v != nil {
		err = in.checkBudget(e.Name, RangeSize(v, 0, v.Len))
	}
	if err != nil {
		return nil, fault.Locate(e.withoutSecrets(err), e.Pos)
	}
	return v, nil
}

// withoutSecrets replaces the call's own error if that may quote a value made from a secret, which no mask would know.
func (e *Expr) withoutSecrets(err error) error {
	own := fault.As(err)
	if own == nil || own.Kind != fault.KindData || own.Pos != (fault.Pos{}) || errors.Is(err, ErrTooLarge) || secretsOf(e) == "" {
		return err
	}
	return fault.Data(own.Class, "%s fails for a row, whose values are not shown since they are made from a secret", Shorten(e.String())).
		WithHint("%s", own.Hint)
}

// Any reports whether test holds for e or a node below it.
func (e *Expr) Any(test func(*Expr) bool) bool {
	return test(e) || slices.ContainsFunc(e.Args, func(arg *Expr) bool { return arg.Any(test) })
}

// IsVolatile reports whether any call in e is volatile.
func (e *Expr) IsVolatile() bool { return e.Any(func(node *Expr) bool { return node.Volatile }) }

// Columns returns the columns that e reads, each once. A lambda's own parameters are not among them.
func (e *Expr) Columns() []ColumnID {
	if e.Op == OpColumn {
		return []ColumnID{e.Column}
	}
	var ids []ColumnID
	for _, arg := range e.Args {
		for _, id := range arg.Columns() {
			if !slices.Contains(ids, id) && !slices.Contains(e.Params, id) {
				ids = append(ids, id)
			}
		}
	}
	return ids
}

// Replace returns e with each outermost node for which with returns an expression, of the same type, replaced by it.
func (e *Expr) Replace(with func(*Expr) *Expr) *Expr {
	if replacement := with(e); replacement != nil {
		return replacement
	}
	args := make([]*Expr, len(e.Args))
	for i, arg := range e.Args {
		args[i] = arg.Replace(with)
	}
	if slices.Equal(args, e.Args) {
		return e
	}
	changed := *e
	changed.Args = args
	return &changed
}

// Equal reports whether e and other are the same computation, whatever their places and the names of their columns.
func (e *Expr) Equal(other *Expr) bool {
	switch {
	case e == other:
		return true
	case e.Op != other.Op || !e.Type.Equal(other.Type) || len(e.Params) != len(other.Params):
		return false
	case e.Op == OpColumn:
		return e.Column == other.Column
	case e.Op == OpLiteral:
		return reflect.DeepEqual(e.Value, other.Value) && fmt.Sprint(e.Value) == fmt.Sprint(other.Value) // which tells -0.0 from 0.0
	case e.Op == OpLambda:
		return e.Args[0].Equal(other.Args[0].Replace(func(node *Expr) *Expr {
			if i := slices.Index(other.Params, node.Column); i >= 0 {
				return Column(e.Params[i], node.Name, node.Type)
			}
			return nil
		}))
	default:
		sameZone := e.Zone == other.Zone || e.Zone == nil || other.Zone == nil
		return sameZone && e.Name == other.Name && e.Value == other.Value && slices.EqualFunc(e.Args, other.Args, (*Expr).Equal)
	}
}

// Hidden returns a literal that is shown as the given references to the environment. With none, it returns e.
func (e *Expr) Hidden(references string) *Expr {
	if references == "" || e.Op != OpLiteral {
		return e
	}
	hidden := *e
	hidden.Secret = references
	return &hidden
}

// secretsOf returns the references to the environment in some expressions, each once.
func secretsOf(expressions ...*Expr) (references string) {
	for _, e := range expressions {
		e.Any(func(node *Expr) bool {
			if !strings.Contains(references, node.Secret) {
				references += node.Secret
			}
			return false
		})
	}
	return references
}
