package expr

import (
	"slices"
	"time"
	"unsafe"

	"github.com/mbatch-engine/mbatch/internal/types"
	"github.com/mbatch-engine/mbatch/internal/vec"
)

// loop fills f.out with one value for each of the f.n rows of f.args. The slots under NULLs hold arbitrary values,
// so a loop that can fail skips them.
type loop func(f *frame) error

// site is a loop at one place in a plan.
type site struct {
	name   string
	result *types.Type
	zone   *time.Location
	loop   loop
	strict bool // a row is NULL where an argument is
	try    bool
}

// frame is one run of a loop.
type frame struct {
	*Context
	site *site
	n    int
	args []*vec.Vector
	out  *vec.Vector // starts empty; at a strict site its Nulls are already those of the arguments
}

// strict makes the node of a call whose result is NULL where an argument is.
func (c *call) strict(t *types.Type, l loop) *Expr {
	if slices.ContainsFunc(c.args, func(arg *Expr) bool { return arg.Op == OpLiteral && arg.Value == nil }) {
		return null(t)
	}
	return c.returns(t, (&site{c.name, t, c.env.zone(), l, true, c.try}).eval)
}

// lenient makes the node of a call whose loop decides what NULL arguments give.
func (c *call) lenient(t *types.Type, l loop) *Expr {
	return c.returns(t, (&site{c.name, t, c.env.zone(), l, false, c.try}).eval)
}

func (s *site) eval(in *Rows, args []*Expr) (*vec.Vector, error) {
	vectors := make([]*vec.Vector, len(args))
	for i, arg := range args {
		v, err := arg.Eval(in)
		if err != nil && s.strict {
			v, err = evalPastNulls(in, arg, vectors[:i], err)
		}
		if err != nil {
			return nil, err
		}
		vectors[i] = v
	}
	return s.run(in.Context, in.Len, vectors...)
}

func (s *site) run(ctx *Context, n int, args ...*vec.Vector) (*vec.Vector, error) {
	f := &frame{Context: ctx, site: s, n: n, args: args, out: ctx.New(s.result)}
	if s.strict {
		for _, arg := range args {
			f.out.Nulls.Or(arg.Nulls)
		}
	}
	return f.out, s.loop(f)
}

// evalPastNulls tries a failed argument again without the rows where an earlier one is NULL,
// because Spark does not evaluate it there.
func evalPastNulls(in *Rows, arg *Expr, earlier []*vec.Vector, failure error) (*vec.Vector, error) {
	var nulls vec.Bitmap
	for _, v := range earlier {
		nulls.Or(v.Nulls)
	}
	skipped, needed := splitNulls(in.Context, piece{values: &vec.Vector{Nulls: nulls}, rows: allRows(in), whole: true})
	if len(skipped) == 0 {
		return nil, failure
	}
	part, err := evalPiece(in, arg, needed)
	if err != nil {
		return nil, err
	}
	return merge(in, arg.Type, []piece{part, {rows: skipped}}), nil
}

// map1 applies a function that is safe on any value to every slot.
func map1[A, R vec.Fixed](fn func(A) R) loop {
	return func(f *frame) error {
		out := vec.Extend[R](f.out, f.n)
		for i, a := range vec.Values[A](f.args[0]) {
			out[i] = fn(a)
		}
		return nil
	}
}

// map2 is map1 for two arguments.
func map2[A, B, R vec.Fixed](fn func(A, B) R) loop {
	return slices2(func(out []R, a []A, b []B) {
		for i := range out {
			out[i] = fn(a[i], b[i])
		}
	})
}

// slices2 hands whole columns of one length to a function, which is how the commonest operations avoid a call per row.
func slices2[A, B, R vec.Fixed](fn func(out []R, a []A, b []B)) loop {
	return func(f *frame) error {
		fn(vec.Extend[R](f.out, f.n), vec.Values[A](f.args[0]), vec.Values[B](f.args[1]))
		return nil
	}
}

// scalar is the Go type of an argument. A STRING or BINARY is a string that is valid only during the call.
type scalar interface{ vec.Fixed | string }

// reader reads the values of a vector of any scalar type.
type reader[T scalar] struct {
	vector *vec.Vector
	slots  []T
}

func read[T scalar](v *vec.Vector) reader[T] {
	if v.Type.IsBytes() {
		return reader[T]{vector: v}
	}
	return reader[T]{slots: unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(v.Data))), v.Len)}
}

func (r reader[T]) at(i int) T {
	if r.vector == nil {
		return r.slots[i]
	}
	text := r.vector.Text(i)
	return *(*T)(unsafe.Pointer(&text))
}

// fill computes a fixed-width value for each row that is not NULL. The function may return errNull or a problem.
func fill[R vec.Fixed](f *frame, fn func(i int) (R, error)) error {
	out, nulls := vec.Extend[R](f.out, f.n), f.out.Nulls
	for i := range out {
		if nulls.Get(i) {
			continue
		}
		var err error
		if out[i], err = fn(i); err != nil {
			if err = f.reject(i, err); err != nil {
				return err
			}
		}
	}
	return nil
}

// try1 is fill for a function of one argument.
func try1[A scalar, R vec.Fixed](fn func(A) (R, error)) loop {
	return func(f *frame) error {
		a := read[A](f.args[0])
		return fill(f, func(i int) (R, error) { return fn(a.at(i)) })
	}
}

// try2 is fill for a function of two arguments.
func try2[A, B scalar, R vec.Fixed](fn func(A, B) (R, error)) loop {
	return func(f *frame) error {
		a, b := read[A](f.args[0]), read[B](f.args[1])
		return fill(f, func(i int) (R, error) { return fn(a.at(i), b.at(i)) })
	}
}

// try3 is fill for a function of three arguments.
func try3[A, B, C scalar, R vec.Fixed](fn func(A, B, C) (R, error)) loop {
	return func(f *frame) error {
		a, b, c := read[A](f.args[0]), read[B](f.args[1]), read[C](f.args[2])
		return fill(f, func(i int) (R, error) { return fn(a.at(i), b.at(i), c.at(i)) })
	}
}

// fillText is fill for a STRING or BINARY result, which the function appends to dst.
func fillText(f *frame, fn func(dst []byte, i int) ([]byte, error)) error {
	out := f.out
	for i := range f.n {
		if !out.Nulls.Get(i) {
			if data, err := fn(out.Data, i); err == nil {
				out.Data = data
			} else if err = f.reject(i, err); err != nil {
				return err
			}
		}
		out.EndBytes()
	}
	return nil
}

// text1 is fillText for a function of one argument.
func text1[A scalar](fn func(dst []byte, a A) ([]byte, error)) loop {
	return func(f *frame) error {
		a := read[A](f.args[0])
		return fillText(f, func(dst []byte, i int) ([]byte, error) { return fn(dst, a.at(i)) })
	}
}

// text2 is fillText for a function of two arguments.
func text2[A, B scalar](fn func(dst []byte, a A, b B) ([]byte, error)) loop {
	return func(f *frame) error {
		a, b := read[A](f.args[0]), read[B](f.args[1])
		return fillText(f, func(dst []byte, i int) ([]byte, error) { return fn(dst, a.at(i), b.at(i)) })
	}
}

// eachRow builds a result of any type. For each row that is not NULL, the function appends one value to f.out,
// or appends nothing and returns an error.
func eachRow(fn func(f *frame, i int) error) loop {
	return func(f *frame) error {
		for i := range f.n {
			if !f.out.Nulls.Get(i) {
				err := fn(f, i)
				if err == nil {
					continue
				}
				if err = f.reject(i, err); err != nil {
					return err
				}
			}
			f.out.AppendNull()
		}
		return nil
	}
}

// allNull is the loop of a result that is NULL in every row.
func allNull(f *frame) error {
	f.out.AppendNulls(f.n)
	return nil
}

// remembering returns what prepare makes of each row of a string vector, such as a compiled pattern. It prepares
// again only when the text changes, so a constant costs one call a chunk.
func remembering[T any](texts *vec.Vector, prepare func(string) (T, error)) func(i int) (T, error) {
	var (
		last     string
		prepared T
		err      error
		started  bool
	)
	return func(i int) (T, error) {
		if text := texts.Text(i); !started || text != last {
			prepared, err = prepare(text)
			last, started = text, true
		}
		return prepared, err
	}
}
