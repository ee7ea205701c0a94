package expr

import (
	"errors"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/fault"
)

// Problem is why a row has no value. It costs nothing to return: the frame adds the row's values if it is reported.
type Problem struct{ Class, What string }

// NewProblem returns the problem of an error class. The words continue a message that starts with the call.
func NewProblem(class, what string) *Problem { return &Problem{class, what} }

func (p *Problem) Error() string { return p.What }

// ErrNull makes a row NULL.
var ErrNull = errors.New("the result is NULL")

// The problems of arithmetic.
var (
	ErrOverflow         = &Problem{"ARITHMETIC_OVERFLOW", "the result is out of its type's range"}
	errSmallOverflow    = &Problem{"BINARY_ARITHMETIC_OVERFLOW", ErrOverflow.What}
	ErrIntervalOverflow = &Problem{"INTERVAL_ARITHMETIC_OVERFLOW", ErrOverflow.What}
	ErrDatetimeOverflow = &Problem{"DATETIME_OVERFLOW", ErrOverflow.What}
	errDecimalRange     = &Problem{"NUMERIC_VALUE_OUT_OF_RANGE", "the result has too many digits for its decimal type"}
	errDivideByZero     = &Problem{"DIVIDE_BY_ZERO", "division by zero"}
	errRemainderByZero  = &Problem{"REMAINDER_BY_ZERO", errDivideByZero.What}
)

// Unless returns p if ok is false.
func Unless(ok bool, p error) error {
	if ok {
		return nil
	}
	return p
}

// Reject handles the error of row i. It makes the row NULL and returns nil, or returns the error to report.
func (f *Frame) Reject(i int, err error) error {
	p, isProblem := err.(*Problem) //nolint:errorlint // problems are never wrapped, and this runs for each bad row
	if isProblem && f.Site.try || errors.Is(err, ErrNull) {
		f.Out.Nulls.Set(i)
		return nil
	}
	if !isProblem {
		return err
	}
	return f.Report(i, p)
}

// Report returns the error of a problem with row i.
func (f *Frame) Report(i int, p *Problem) error {
	values := make([]string, len(f.Args))
	for k, arg := range f.Args {
		values[k] = Shorten(spellValue(arg, i, f.Site.Location))
	}
	reported := fault.Data(p.Class, "%s: %s", spellCall(f.Site.Name, f.Site.Result, values), p.What)
	if twin := tryTwin(f.Site.Name); twin != "" && p != ErrIndexZero {
		return reported.WithHint("Use %s to get NULL for such a row.", twin)
	}
	return reported.WithHint("Correct the value, or keep such rows from the call with WHERE or CASE.")
}

var operatorTwins = map[string]string{
	"+": "try_add", "-": "try_subtract", "*": "try_multiply", "/": "try_divide", "%": "try_mod",
	"cast": "try_cast", "[]": "get",
}

// tryTwin names the function that gives NULL where the named one fails, if there is one.
func tryTwin(name string) string {
	if Has("try_" + name) {
		return "try_" + name
	}
	return operatorTwins[name]
}

// Shorten keeps a message readable when a value or an expression is long.
func Shorten(text string) string {
	const longest = 200
	if len(text) <= longest {
		return text
	}
	return strings.ToValidUTF8(text[:longest], "") + "..."
}
