package decimal

import (
	"errors"
	"strconv"

	"github.com/mbatch-engine/mbatch/internal/data/types"
)

// The reasons why text gives no decimal.
var (
	ErrSyntax = errors.New("not a decimal number")
	ErrRange  = errors.New("too many digits for the decimal type")
)

// number is text read as digits times ten to the power of -scale.
type number struct {
	digits   wide
	count    int // of digits, from the first that is not zero
	scale    int
	negative bool
}

// mostDigitsRead is more than rounding half up to 38 digits looks at, and fewer than a wide holds.
const mostDigitsRead = 60

// scan reads [+-]digits[.digits][e[+-]digits].
func scan(s string) (n number, ok bool) {
	if s != "" && (s[0] == '-' || s[0] == '+') {
		n.negative, s = s[0] == '-', s[1:]
	}
	point := 0
	for i := range len(s) {
		switch c := s[i]; {
		case c-'0' <= 9:
			ok = true
			n.scale += point
			n.push(uint64(c - '0'))
		case c == '.' && point == 0:
			point = 1
		case c|0x20 == 'e':
			exponent, err := strconv.ParseInt(s[i+1:], 10, 32)
			n.scale -= int(exponent)
			return n, ok && err == nil
		default:
			return n, false
		}
	}
	return n, ok
}

func (n *number) push(digit uint64) {
	switch {
	case n.count < mostWordDigits:
		if n.digits[0] = n.digits[0]*10 + digit; n.digits[0] == 0 {
			return
		}
	case n.count < mostDigitsRead:
		n.digits.mulAdd(10, digit)
	default:
		n.scale--
		return
	}
	n.count++
}

// Parse reads a number, with no space around it, as a value of the decimal type t, rounded half up.
func Parse(s string, t *types.Type) (Num, error) {
	n, ok := scan(s)
	if !ok {
		return Num{}, ErrSyntax
	}
	fits := n.digits.shift(t.Scale-n.scale, HalfUp, n.negative)
	value, ok := n.digits.signed(n.negative)
	if !ok || !fits || !Fits(value, t.Precision) {
		return Num{}, ErrRange
	}
	return value, nil
}

// TypeOf returns the narrowest decimal type that keeps every digit of a number's text.
func TypeOf(s string) (*types.Type, error) {
	n, ok := scan(s)
	if !ok {
		return nil, ErrSyntax
	}
	scale := max(n.scale, 0)
	precision := max(max(n.count, 1)+scale-n.scale, scale)
	if precision > maxDigits {
		return nil, ErrRange
	}
	return types.Decimal(precision, scale), nil
}

// Append writes n with all the digits of its scale, and no exponent.
func Append(dst []byte, n Num, scale int) []byte {
	w, negative := magnitude(n)
	if negative {
		dst = append(dst, '-')
	}
	var buffer [maxDigits + 2]byte
	at := len(buffer)
	for w[1] != 0 {
		low := w.divWord(powers[mostWordDigits].LowBits())
		for range mostWordDigits {
			at--
			buffer[at], low = byte('0'+low%10), low/10
		}
	}
	for rest := w[0]; rest != 0 || len(buffer)-at <= scale; rest /= 10 {
		at--
		buffer[at] = byte('0' + rest%10)
	}
	point := len(buffer) - scale
	if dst = append(dst, buffer[at:point]...); scale > 0 {
		dst = append(append(dst, '.'), buffer[point:]...)
	}
	return dst
}
