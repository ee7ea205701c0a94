package expr

import (
	"errors"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/fault"
)

// problem is why a row has no value. It costs nothing to return: the frame adds the row's values if it is reported.
type problem struct{ class, what string }

func (p *problem) Error() string { return p.what }

// errNull makes a row NULL.
var errNull = errors.New("the result is NULL")

var (
	errOverflow         = &problem{"ARITHMETIC_OVERFLOW", "the result is out of its type's range"}
	errSmallOverflow    = &problem{"BINARY_ARITHMETIC_OVERFLOW", errOverflow.what}
	errIntervalOverflow = &problem{"INTERVAL_ARITHMETIC_OVERFLOW", errOverflow.what}
	errDatetimeOverflow = &problem{"DATETIME_OVERFLOW", errOverflow.what}
	errDecimalRange     = &problem{"NUMERIC_VALUE_OUT_OF_RANGE", "the result has too many digits for its decimal type"}
	errDivideByZero     = &problem{"DIVIDE_BY_ZERO", "division by zero"}
	errRemainderByZero  = &problem{"REMAINDER_BY_ZERO", errDivideByZero.what}
)

// unless returns p if ok is false.
func unless(ok bool, p error) error {
	if ok {
		return nil
	}
	return p
}

// reject handles the error of row i. It makes the row NULL and returns nil, or returns the error to report.
func (f *frame) reject(i int, err error) error {
	p, isProblem := err.(*problem) //nolint:errorlint // problems are never wrapped, and this runs for each bad row
	if isProblem && f.site.try || errors.Is(err, errNull) {
		f.out.Nulls.Set(i)
		return nil
	}
	if !isProblem {
		return err
	}
	return f.report(i, p)
}

// report returns the error of a problem with row i.
func (f *frame) report(i int, p *problem) error {
	values := make([]string, len(f.args))
	for k, arg := range f.args {
		values[k] = shorten(spellValue(arg, i, f.site.zone))
	}
	reported := fault.Data(p.class, "%s: %s", spellCall(f.site.name, f.site.result, values), p.what)
	if twin := tryTwin(f.site.name); twin != "" && p != errIndexZero {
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

// shorten keeps a message readable when a value or an expression is long.
func shorten(text string) string {
	const longest = 200
	if len(text) <= longest {
		return text
	}
	return strings.ToValidUTF8(text[:longest], "") + "..."
}
