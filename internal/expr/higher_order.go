package expr

import (
	"slices"

	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/types"
	"github.com/mbatch-engine/mbatch/internal/vec"
)

func init() {
	register("collections", []function{
		{"transform", "array, x -> y", "The lambda's value for each element. (x, i) -> y also gets the index, from 0.",
			func(c *call) *Expr { return c.transforming(types.Array(c.bindElementLambda()), 0) }},
		{"transform_keys", "map, (k, v) -> key", "The map with new keys.", func(c *call) *Expr {
			t := c.wantTyped(0).wantMap(0)
			return c.transforming(c.mapOf(c.bindLambda(1, t.Key, t.Elem), t.Elem), 0)
		}},
		{"transform_values", "map, (k, v) -> value", "The map with new values.", func(c *call) *Expr {
			t := c.wantTyped(0).wantMap(0)
			return c.transforming(types.Map(t.Key, c.bindLambda(1, t.Key, t.Elem)), 1)
		}},
		{"filter", "array, x -> condition", "The elements that meet the condition. (x, i) also gets the index, from 0.",
			func(c *call) *Expr {
				c.bindElementLambda()
				return c.filtering()
			}},
		{"map_filter", "map, (k, v) -> condition", "The entries that meet the condition.", func(c *call) *Expr {
			c.bindLambda(1, c.wantTyped(0).wantMap(0).Children()...)
			return c.filtering()
		}},
		{"exists", "array, x -> condition", "The OR of the condition over the elements.", quantifier(true)},
		{"forall", "array, x -> condition", "The AND of the condition over the elements.", quantifier(false)},
		{"aggregate reduce", "array, start, (total, x) -> total[, total -> result]",
			"Folds the elements into a total, which keeps the type of start.", bindFold},
		{"zip_with", "a, b, (x, y) -> z", "The lambda's value for each pair of elements. NULLs pad the shorter array.",
			bindZipWith},
		{"map_zip_with", "a, b, (k, x, y) -> z", "A map with the keys of both, and the lambda's value for each.", bindMapZipWith},
		{"array_sort", "array[, (x, y) -> order]", "The elements in order with NULL last, or by the sign of an INT.",
			bindArraySort},
	})
}

func (c *call) bindElementLambda() *types.Type {
	if c.lambdaArity(1) == 2 {
		return c.bindLambda(1, c.wantTyped(0).wantArray(0), types.Int)
	}
	return c.bindLambda(1, c.wantTyped(0).wantArray(0))
}

// wantBody casts the body of the lambda in argument i implicitly to t.
func (c *call) wantBody(i int, t *types.Type) {
	lambda := *c.args[i]
	if !assignable(lambda.Type, t) {
		c.wrongType(i, "a lambda that gives "+t.SQL())
	}
	lambda.Type, lambda.Args = t, []*Expr{c.cast(lambda.Args[0], t)}
	c.args[i] = &lambda
}

// transforming replaces one child of arrays or maps.
func (c *call) transforming(t *types.Type, side int) *Expr {
	at := &site{name: c.name, zone: c.env.zone()}
	return c.returns(t, higherOrder(func(in *Rows, values []*vec.Vector, lambdas []*Expr) (_ *vec.Vector, err error) {
		children := slices.Clone(values[0].Children)
		if children[side], err = applyToEntries(in, lambdas[0], values[0]); err != nil {
			return nil, err
		}
		out := withEntries(values[0], t, children...)
		if t.Kind == types.KindMap && side == 0 {
			err = checkKeys(&frame{site: at, out: out})
		}
		return out, err
	}))
}

// pickFrom is picking for a kernel that has no frame.
func pickFrom(in *Rows, source *vec.Vector, pick func(f *frame, i int, places []int32) ([]int32, error)) (*vec.Vector, error) {
	return (&site{result: source.Type, loop: picking(pick), strict: true}).run(in.Context, in.Len, source)
}

func (c *call) filtering() *Expr {
	c.wantBody(1, types.Boolean)
	return c.returns(c.args[0].Type, higherOrder(func(in *Rows, values []*vec.Vector, lambdas []*Expr) (*vec.Vector, error) {
		keep, err := applyToEntries(in, lambdas[0], values[0])
		if err != nil {
			return nil, err
		}
		return pickFrom(in, values[0], func(_ *frame, _ int, places []int32) ([]int32, error) {
			return slices.DeleteFunc(places, func(k int32) bool { return !isTrue(keep, int(k)) }), nil
		})
	}))
}

// quantifier binds exists, which one true element decides, or forall, which one false element decides.
func quantifier(deciding bool) binder {
	return func(c *call) *Expr {
		c.bindLambda(1, c.wantTyped(0).wantArray(0))
		c.wantBody(1, types.Boolean)
		return c.returns(types.Boolean, higherOrder(func(in *Rows, values []*vec.Vector, lambdas []*Expr) (*vec.Vector, error) {
			arrays, out := values[0], in.New(types.Boolean)
			// If an element fails, each is tried alone, because those after the deciding one must not fail the row.
			all, failure := applyToEntries(in, lambdas[0], arrays)
			out.Nulls.Or(arrays.Nulls)
			return out, fill(&frame{site: &site{}, n: in.Len, out: out}, func(i int) (_ bool, err error) {
				unknown := false
				for k, end := arrays.Bounds(i); k < end; k++ {
					results, at := all, k
					if failure != nil {
						if results, err = runLambda(in, lambdas[0], []int32{int32(i)}, arrays.Children[0].Slice(k, k+1)); err != nil {
							return false, err
						}
						at = 0
					}
					if results.IsNull(at) {
						unknown = true
					} else if isTrue(results, at) == deciding {
						return deciding, nil
					}
				}
				return !deciding, unless(!unknown, errNull)
			})
		}))
	}
}

func bindFold(c *call) *Expr {
	total := c.args[1].Type
	if next := c.bindLambda(2, total, c.wantTyped(0).wantArray(0)); !namedLike(next, total).Equal(total) && next.Kind != types.KindNull {
		return c.wrongType(2, "a lambda that gives "+total.SQL()+", the type of the start,")
	}
	c.wantBody(2, total)
	result := total
	if len(c.args) == 4 {
		result = c.bindLambda(3, total)
	}
	return c.returns(result, higherOrder(func(in *Rows, values []*vec.Vector, lambdas []*Expr) (*vec.Vector, error) {
		rows, totals, err := foldArrays(in, values[0], values[1], lambdas[0])
		if err == nil && len(lambdas) == 2 {
			totals, err = applyLambda(in, lambdas[1], rows, totals)
		}
		if err != nil {
			return nil, err
		}
		out, places := in.New(result), in.Rows(in.Len)[:in.Len]
		for i := range places {
			places[i] = noPlace
		}
		for k, row := range rows {
			places[row] = int32(k)
		}
		out.AppendRowsOrNull(totals, places)
		return out, nil
	}))
}

// foldArrays takes the first element of every array at once, then the second, and so on.
// It returns the rows that are not NULL, in the order in which they ended, with their totals.
func foldArrays(in *Rows, arrays, starts *vec.Vector, step *Expr) (ended []int32, results *vec.Vector, err error) {
	active := slices.DeleteFunc(allRows(in), func(row int32) bool { return arrays.IsNull(int(row)) })
	ended, results = in.Rows(in.Len), in.New(starts.Type)
	totals, spare, elements := in.New(starts.Type), in.New(starts.Type), in.New(arrays.Type.Elem)
	totals.AppendRows(starts, active)
	going, places := in.Rows(in.Len), in.Rows(in.Len)
	for index, latest := int32(0), totals; ; index++ {
		going, places = going[:0], places[:0]
		for k, row := range active {
			if place := arrays.Offsets[row] + index; place < arrays.Offsets[row+1] {
				active[len(going)] = row
				going, places = append(going, int32(k)), append(places, place)
			} else {
				ended = append(ended, row)
				results.AppendRow(latest, k)
			}
		}
		if active = active[:len(going)]; len(active) == 0 {
			return ended, results, nil
		}
		totals, spare = spare, totals // latest may be a view of the totals that made it
		totals.Reset(totals.Type)
		totals.AppendRows(latest, going)
		elements.Reset(elements.Type)
		elements.AppendRows(arrays.Children[0], places)
		if latest, err = runLambda(in, step, active, totals, elements); err != nil {
			return nil, nil, err
		}
		if rangeSize(latest, 0, latest.Len) > maxChunkBytes {
			return nil, nil, chunkTooLarge("aggregate")
		}
	}
}

// zipping applies a lambda to the fields of the structs that pair makes of two arguments.
func (c *call) zipping(t *types.Type, fields []*types.Type, pair func(f *frame, i int) error) *Expr {
	named := make([]types.Field, len(fields))
	for k := range named {
		named[k].Type = fields[k]
	}
	pairing := &site{name: c.name, result: types.Array(types.Struct(named...)), loop: eachRow(pair), strict: true}
	return c.returns(t, higherOrder(func(in *Rows, values []*vec.Vector, lambdas []*Expr) (*vec.Vector, error) {
		pairs, err := pairing.run(in.Context, in.Len, values...)
		if err != nil {
			return nil, err
		}
		params := pairs.Children[0].Children
		results, err := applyLambda(in, lambdas[0], ownersOf(in, pairs), params...)
		if t.Kind == types.KindMap {
			return withEntries(pairs, t, params[0], results), err
		}
		return withEntries(pairs, t, results), err
	}))
}

func bindZipWith(c *call) *Expr {
	params := []*types.Type{c.wantTyped(0, 1).wantArray(0), c.wantArray(1)}
	return c.zipping(types.Array(c.bindLambda(2, params...)), params, appendZipped)
}

func bindMapZipWith(c *call) *Expr {
	a, b := c.wantTyped(0).wantMap(0), c.wantTyped(1).wantMap(1)
	key := wider(a.Key, b.Key)
	if key == nil || !meetWithoutText(a.Key, b.Key) {
		return c.mismatch("MAP_ZIP_WITH_DIFF_TYPES", "mixes keys of %s and %s", a.Key.SQL(), b.Key.SQL())
	}
	c.args[0], c.args[1] = c.cast(c.args[0], types.Map(key, a.Elem)), c.cast(c.args[1], types.Map(key, b.Elem))
	params := []*types.Type{key, a.Elem, b.Elem}
	return c.zipping(types.Map(key, c.bindLambda(2, params...)), params, appendJoinedMaps)
}

// appendJoinedMaps appends an array with each key of two maps and its value in both.
func appendJoinedMaps(f *frame, i int) error {
	joined := f.out.Children[0]
	for side, own := range f.args {
		other := f.args[1-side]
		find := finder(other.Children[0], own.Children[0])
		from, to := other.Bounds(i)
		for k, end := own.Bounds(i); k < end; k++ {
			if match := find(from, to, k); side == 0 || match == noPlace {
				joined.Children[0].AppendRow(own.Children[0], k)
				joined.Children[1+side].AppendRow(own.Children[1], k)
				joined.Children[2-side].AppendRowsOrNull(other.Children[1], []int32{int32(match)})
				joined.EndNested()
			}
		}
	}
	f.out.EndNested()
	return nil
}

func bindArraySort(c *call) *Expr {
	t := c.wantTyped(0).wantArray(0)
	if len(c.args) == 1 {
		c.wantOrdered(t)
		return c.strict(types.Array(t), picking(func(f *frame, _ int, places []int32) ([]int32, error) {
			elements := f.args[0].Children[0]
			slices.SortStableFunc(places, func(a, b int32) int {
				if elements.IsNull(int(a)) || elements.IsNull(int(b)) {
					a, b = b, a
				}
				return vec.Compare(elements, int(a), elements, int(b))
			})
			return places, nil
		}))
	}
	if order := c.bindLambda(1, t, t); order.Kind != types.KindInt {
		return c.mismatch("UNEXPECTED_RETURN_TYPE", "needs a lambda that gives an INT, not %s", order.SQL())
	}
	return c.returns(types.Array(t), higherOrder(sortByLambda))
}

func sortByLambda(in *Rows, values []*vec.Vector, lambdas []*Expr) (*vec.Vector, error) {
	elements := values[0].Children[0]
	return pickFrom(in, values[0], func(_ *frame, i int, places []int32) (_ []int32, err error) {
		owner := []int32{int32(i)}
		slices.SortStableFunc(places, func(a, b int32) int {
			var order *vec.Vector
			if err == nil {
				order, err = runLambda(in, lambdas[0], owner, elements.Slice(int(a), int(a)+1), elements.Slice(int(b), int(b)+1))
			}
			if err == nil && order.IsNull(0) {
				err = fault.Data("COMPARATOR_RETURNS_NULL", "the lambda of array_sort gave NULL").
					WithHint("Make it give a negative INT, 0 or a positive INT, for NULL elements too.")
			}
			if err != nil {
				return 0
			}
			return int(vec.Values[int32](order)[0])
		})
		return places, err
	})
}
