package groupstate

import (
	"iter"
	"time"

	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator/group"
	"github.com/mbatch-engine/mbatch/internal/state/codec"
)

// NoTTL is the time to live of state that stays until it is removed.
const NoTTL time.Duration = 0

// variable is what all kinds of variable have. A mistake in its declaration stops the query that uses it.
type variable[T any] struct {
	id    group.Variable
	codec *codec.Codec[T]
	err   error
}

func newVariable[T any](name string, ttl time.Duration) variable[T] {
	v := variable[T]{id: group.Variable{Name: name, TTL: ttl.Microseconds()}}
	if v.codec, v.err = codec.New[T](); ttl != NoTTL && ttl < time.Microsecond {
		v.err = fault.Script("INVALID_PARAMETER_VALUE", "the time to live of %s has to be positive, or NoTTL", name)
	}
	return v
}

func (v *variable[T]) coder() *codec.Codec[T] {
	if v.err != nil {
		panic(fault.As(v.err))
	}
	if v.codec == nil {
		panic(fault.Script("INVALID_PARAMETER_VALUE", "a state variable was not made by NewValueState or its like"))
	}
	return v.codec
}

func (v *variable[T]) encode(scratch *[]byte, value T) []byte {
	*scratch = v.coder().Append((*scratch)[:0], value)
	return *scratch
}

func (v *variable[T]) decode(stored []byte) (value T, ok bool) {
	if coder := v.coder(); stored != nil {
		return coder.Decode(stored), true
	}
	return value, false
}

// ValueState is a variable that holds one value for each key.
//
// Like the other variables, it is only a name for state, so declare it once, outside your function. Its name is what
// the checkpoint knows it by. With a time to live, what was written is gone that much processing time later.
// Values are copied in and out, so a change to one is only kept by writing it again.
type ValueState[T any] struct{ of variable[T] }

// NewValueState declares a ValueState, as in NewValueState[int]("count", NoTTL).
func NewValueState[T any](name string, ttl time.Duration) *ValueState[T] {
	return &ValueState[T]{newVariable[T](name, ttl)}
}

// Get returns the value, and whether there is one.
func (s *ValueState[T]) Get(g *Group) (T, bool) { return s.of.decode(g.inside.Value(s.of.id)) }

// Update replaces the value.
func (s *ValueState[T]) Update(g *Group, value T) {
	g.inside.SetValue(s.of.id, s.of.encode(&g.value, value))
}

// Clear removes the value.
func (s *ValueState[T]) Clear(g *Group) { g.inside.ClearValue(s.of.id) }

// ListState is a variable that holds a list for each key. Each element is stored, and expires, on its own.
type ListState[T any] struct{ of variable[T] }

// NewListState declares a ListState.
func NewListState[T any](name string, ttl time.Duration) *ListState[T] {
	return &ListState[T]{newVariable[T](name, ttl)}
}

// Append adds elements, at a cost that does not depend on the length of the list.
func (s *ListState[T]) Append(g *Group, elements ...T) {
	for _, element := range elements {
		g.inside.AppendToList(s.of.id, s.of.encode(&g.value, element))
	}
}

// All returns the elements from the oldest, for a range loop or slices.Collect.
func (s *ListState[T]) All(g *Group) iter.Seq[T] {
	return func(yield func(T) bool) {
		g.inside.WalkList(s.of.id, func(element []byte) bool { return yield(s.of.coder().Decode(element)) })
	}
}

// Update replaces all the elements.
func (s *ListState[T]) Update(g *Group, elements []T) {
	s.Clear(g)
	s.Append(g, elements...)
}

// Clear removes all the elements.
func (s *ListState[T]) Clear(g *Group) { g.inside.ClearList(s.of.id) }

// MapState is a variable that holds a map for each key. Each entry is stored, and expires, on its own.
// Its keys are compared as they are stored, so a struct among them may gain fields but must not lose any.
type MapState[K comparable, V any] struct {
	keys   variable[K]
	values variable[V]
}

// NewMapState declares a MapState.
func NewMapState[K comparable, V any](name string, ttl time.Duration) *MapState[K, V] {
	return &MapState[K, V]{newVariable[K](name, ttl), newVariable[V](name, ttl)}
}

// Get returns the value of a key, and whether there is one.
func (s *MapState[K, V]) Get(g *Group, key K) (V, bool) {
	return s.values.decode(g.inside.MapValue(s.keys.id, s.keys.encode(&g.key, key)))
}

// Put adds or replaces an entry, at a cost that does not depend on the size of the map.
func (s *MapState[K, V]) Put(g *Group, key K, value V) {
	g.inside.PutInMap(s.keys.id, s.keys.encode(&g.key, key), s.values.encode(&g.value, value))
}

// Remove removes an entry, if there is one.
func (s *MapState[K, V]) Remove(g *Group, key K) {
	g.inside.RemoveFromMap(s.keys.id, s.keys.encode(&g.key, key))
}

// All returns the entries in the order in which they were added, for a range loop or maps.Collect.
// The loop may change the map.
func (s *MapState[K, V]) All(g *Group) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		g.inside.WalkMap(s.keys.id, func(key, value []byte) bool {
			return yield(s.keys.coder().Decode(key), s.values.coder().Decode(value))
		})
	}
}

// Clear removes all the entries.
func (s *MapState[K, V]) Clear(g *Group) { g.inside.ClearMap(s.keys.id) }

// ReducingState is a variable that holds, for each key, all the values that were added, reduced to one.
type ReducingState[T any] struct {
	value  ValueState[T]
	reduce func(a, b T) T
}

// NewReducingState declares a ReducingState. The first value that is added stands as it is.
func NewReducingState[T any](name string, ttl time.Duration, reduce func(a, b T) T) *ReducingState[T] {
	return &ReducingState[T]{*NewValueState[T](name, ttl), reduce}
}

// Add reduces the state with a value.
func (s *ReducingState[T]) Add(g *Group, value T) {
	if before, ok := s.value.Get(g); ok {
		value = s.reduce(before, value)
	}
	s.value.Update(g, value)
}

// Get returns the result, and whether any value was added.
func (s *ReducingState[T]) Get(g *Group) (T, bool) { return s.value.Get(g) }

// Clear starts anew.
func (s *ReducingState[T]) Clear(g *Group) { s.value.Clear(g) }

// FoldingState is ReducingState with a result R of another type than the values T.
type FoldingState[T, R any] struct {
	value   ValueState[R]
	initial R
	fold    func(result R, value T) R
}

// NewFoldingState declares a FoldingState. Each key starts from its own copy of initial.
func NewFoldingState[T, R any](name string, ttl time.Duration, initial R, fold func(result R, value T) R) *FoldingState[T, R] {
	return &FoldingState[T, R]{*NewValueState[R](name, ttl), initial, fold}
}

// Add folds a value into the state.
func (s *FoldingState[T, R]) Add(g *Group, value T) {
	result, _ := s.Get(g)
	s.value.Update(g, s.fold(result, value))
}

// Get returns the result, and whether any value was added. If none was, the result is the initial one.
func (s *FoldingState[T, R]) Get(g *Group) (R, bool) {
	if result, ok := s.value.Get(g); ok {
		return result, true
	}
	return s.value.of.coder().Decode(s.value.of.encode(&g.value, s.initial)), false
}

// Clear starts anew.
func (s *FoldingState[T, R]) Clear(g *Group) { s.value.Clear(g) }
