package udf

import "reflect"

// caller returns what calls a function with the current values of args, and stores the result where result points.
// Common signatures are called directly, because reflect.Value.Call allocates.
func caller(function reflect.Value, args []reflect.Value, result reflect.Value) func() error {
	for _, direct := range directCallers {
		if call := direct(function.Interface(), args, result.Interface()); call != nil {
			return call
		}
	}
	return func() error {
		results := function.Call(args)
		if len(results) == 2 && !results[1].IsNil() {
			return results[1].Interface().(error)
		}
		result.Elem().Set(results[0])
		return nil
	}
}

// directCaller returns nil for a function that has none of its signatures.
type directCaller func(function any, args []reflect.Value, result any) func() error

var directCallers = []directCaller{taking[string], taking[int], taking[int64], taking[float64]}

func taking[A any](function any, args []reflect.Value, result any) func() error {
	switch result := result.(type) {
	case *string:
		return direct[A](function, args, result)
	case *int:
		return direct[A](function, args, result)
	case *int64:
		return direct[A](function, args, result)
	case *float64:
		return direct[A](function, args, result)
	case *bool:
		return direct[A](function, args, result)
	default:
		return nil
	}
}

func direct[A, R any](function any, args []reflect.Value, result *R) func() error {
	arg := func(i int) *A { return args[i].Addr().Interface().(*A) }
	switch f := function.(type) {
	case func(A) R:
		a := arg(0)
		return func() error { *result = f(*a); return nil }
	case func(A) (R, error):
		a := arg(0)
		return func() (err error) { *result, err = f(*a); return err }
	case func(A, A) R:
		a, b := arg(0), arg(1)
		return func() error { *result = f(*a, *b); return nil }
	case func(A, A) (R, error):
		a, b := arg(0), arg(1)
		return func() (err error) { *result, err = f(*a, *b); return err }
	default:
		return nil
	}
}
