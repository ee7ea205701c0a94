package groupstate

import (
	"time"

	"github.com/mbatch-engine/mbatch/internal/data/gotype"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/plan/unresolved"
	"github.com/mbatch-engine/mbatch/internal/runtime/operator/group"
	"github.com/mbatch-engine/mbatch/internal/state/codec"
)

// FlatMap is Spark's flatMapGroupsWithState. In each batch the function is called for every key that has rows,
// and then, with no rows, for every key whose timeout has passed. It returns any number of rows.
func FlatMap[K, In, S, Out any](
	function func(key K, rows []In, state *State[S]) ([]Out, error), options Options,
) Function[K, In, Out] {
	return withState(gotype.NameOf(function), group.OneState, options, func() stateFunction[K, In, S, Out] { return function })
}

// Map is Spark's mapGroupsWithState: FlatMap for a function that returns one row in each call.
func Map[K, In, S, Out any](
	function func(key K, rows []In, state *State[S]) (Out, error), options Options,
) Function[K, In, Out] {
	return withState(gotype.NameOf(function), group.OneState, options, func() stateFunction[K, In, S, Out] {
		one := make([]Out, 1)
		return func(key K, rows []In, state *State[S]) (_ []Out, err error) {
			one[0], err = function(key, rows, state)
			return one, err
		}
	})
}

// KeyState is a row that UpdateByKey emits.
type KeyState[K, S any] struct {
	Key   K `mbatch:"key"`
	State S `mbatch:"state"`
}

// UpdateByKey is Spark's updateStateByKey. In every batch the function is called for every key that has rows or state.
// It gets the state, or nil if there is none, and returns the new one, or nil to forget the key. Each key that then
// has state is emitted, so the output mode complete suits it, and a batch costs as much as there are keys.
func UpdateByKey[K, In, S any](function func(key K, rows []In, state *S) (*S, error)) Function[K, In, KeyState[K, S]] {
	return withState(gotype.NameOf(function), group.EveryKey, Options{}, func() stateFunction[K, In, S, KeyState[K, S]] {
		one := make([]KeyState[K, S], 1)
		return func(key K, rows []In, state *State[S]) ([]KeyState[K, S], error) {
			var before *S
			if state.Exists() {
				one[0].State = state.Get()
				before = &one[0].State
			}
			after, err := function(key, rows, before)
			if after == nil {
				state.Remove()
				return nil, err
			}
			state.Update(*after)
			one[0] = KeyState[K, S]{key, *after}
			return one, err
		}
	})
}

type stateFunction[K, In, S, Out any] = func(key K, rows []In, state *State[S]) ([]Out, error)

// withState makes a Function with one state for each key. Each shard has its own instance.
func withState[K, In, S, Out any](
	name string, kind group.Kind, options Options, instance func() stateFunction[K, In, S, Out],
) Function[K, In, Out] {
	coder, err := codec.New[S]()
	bind := func(initialColumns *unresolved.GroupColumns) (_ starter[K, In, Out], _ []int, err error) {
		var initial input[S]
		if initialColumns != nil {
			initial, err = newInput[S](*initialColumns)
		}
		return func(g *group.Group) func(K, []In) ([]Out, error) {
			function, state := instance(), &State[S]{group: g, mode: options.Time, codec: coder}
			return func(key K, rows []In) ([]Out, error) {
				if err := state.begin(initial); err != nil {
					return nil, err
				}
				emitted, err := function(key, rows, state)
				if err == nil {
					state.end()
				}
				return emitted, err
			}
		}, initial.columns, err
	}
	return Function[K, In, Out]{name: name, kind: kind, options: options, bind: bind, err: err}
}

// State is the state of the key at hand, and its timeout. It is Spark's GroupState.
type State[S any] struct {
	group *group.Group
	mode  TimeMode
	codec *codec.Codec[S]

	value                   S
	exists, loaded, changed bool
	encoded                 []byte
}

func (s *State[S]) begin(initial input[S]) error {
	g := s.group
	s.exists, s.loaded, s.changed = g.State != nil, false, false
	if g.Initial.Len == 0 || s.exists {
		return nil
	}
	values, err := initial.read(nil, g.Initial, 0, 1)
	if err == nil {
		s.Update(values[0])
	}
	return err
}

func (s *State[S]) end() {
	if !s.exists {
		s.group.State = nil
	} else if s.changed {
		s.encoded = s.codec.Append(s.encoded[:0], s.value)
		s.group.State = s.encoded
	}
}

// Exists reports whether the key has state.
func (s *State[S]) Exists() bool { return s.exists }

// Get returns the state, or the zero S if there is none. A change to it is only kept by Update.
func (s *State[S]) Get() (value S) {
	if !s.exists {
		return value
	}
	if !s.loaded {
		s.value, s.loaded = s.codec.Decode(s.group.State), true
	}
	return s.value
}

// Update replaces the state.
func (s *State[S]) Update(value S) { s.value, s.exists, s.loaded, s.changed = value, true, true, true }

// Remove forgets the state. Nothing else does, not even a timeout.
func (s *State[S]) Remove() { s.exists = false }

// HasTimedOut reports whether this call is for a timeout, and so has no rows.
func (s *State[S]) HasTimedOut() bool { return s.group.Fired }

// SetTimeoutDuration asks for a call once the clock is more than d past this batch's ProcessingTime. It needs the
// time mode ProcessingTime. Every call for a key clears its timeout, so set it in each.
func (s *State[S]) SetTimeoutDuration(d time.Duration) {
	if s.mode != ProcessingTime {
		panic(wrongMode("SetTimeoutDuration", "ProcessingTime"))
	}
	if d <= 0 {
		panic(fault.Data("INVALID_TIMEOUT", "a timeout has to be positive, not %s", d))
	}
	s.group.Timeout = s.group.Now + d.Microseconds()
}

// SetTimeoutTimestamp asks for a call once the watermark is past at, which must not be before it now. It needs the
// time mode EventTime. Every call for a key clears its timeout, so set it in each.
func (s *State[S]) SetTimeoutTimestamp(at time.Time) {
	if s.mode != EventTime {
		panic(wrongMode("SetTimeoutTimestamp", "EventTime"))
	}
	if at.Before(s.Watermark()) {
		panic(fault.Data("INVALID_TIMEOUT", "the timeout %s is before the watermark %s", at.UTC(), s.Watermark()).
			WithHint("Use the later of it and State.Watermark."))
	}
	s.group.Timeout = microsOf(at)
}

// Watermark returns the batch's watermark. That is the start of 1970 until the input has one.
func (s *State[S]) Watermark() time.Time { return timeOf(s.group.Watermark) }

// ProcessingTime returns the time at which the batch started. It is the same when the batch is run again.
func (s *State[S]) ProcessingTime() time.Time { return timeOf(s.group.Now) }

func wrongMode(method, needed string) *fault.Error {
	return fault.Script("INVALID_PARAMETER_VALUE", "%s needs Options.Time to be %s", method, needed)
}

func timeOf(micros int64) time.Time { return time.UnixMicro(micros).UTC() }

// microsOf is UnixMicro that does not wrap around for a time that stands for never.
func microsOf(at time.Time) int64 {
	const farthest = 1 << 42 // seconds, well past the year 100,000
	if seconds := at.Unix(); seconds > farthest || seconds < -farthest {
		return min(max(seconds, -farthest), farthest) * 1e6
	}
	return at.UnixMicro()
}
