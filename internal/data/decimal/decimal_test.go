package decimal

import (
	"errors"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/mbatch-engine/mbatch/internal/data/types"
)

// randomNum favours runs of nines and zeros and the edges of a word, where carries and ties are.
func randomNum(r *rand.Rand) Num {
	alphabet := []string{"0123456789", "9", "05", "09", "45"}[r.IntN(5)]
	digits := make([]byte, 1+r.IntN(maxDigits))
	for i := range digits {
		digits[i] = alphabet[r.IntN(len(alphabet))]
	}
	n, _ := new(big.Int).SetString(string(digits), 10)
	if r.IntN(8) == 0 {
		n.Add(n.Lsh(big.NewInt(1), uint(63+r.IntN(2))), big.NewInt(int64(r.IntN(3)-1)))
	}
	if r.IntN(2) == 0 {
		n.Neg(n)
	}
	return decimal128.FromBigInt(n)
}

func tenTo(n int) *big.Rat {
	power := new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(max(n, -n))), nil))
	if n < 0 {
		power.Inv(power)
	}
	return power
}

func exact(n Num, scale int) *big.Rat {
	return new(big.Rat).Mul(new(big.Rat).SetInt(n.BigInt()), tenTo(-scale))
}

func rounded(value *big.Rat, scale int, mode Rounding) *big.Int {
	value = new(big.Rat).Mul(value, tenTo(scale))
	q, r := new(big.Int).QuoRem(value.Num(), value.Denom(), new(big.Int))
	half := new(big.Int).Lsh(r, 1).CmpAbs(value.Denom())
	away := map[Rounding]bool{
		HalfUp: half >= 0, HalfEven: half > 0 || half == 0 && q.Bit(0) == 1, Floor: r.Sign() < 0, Ceiling: r.Sign() > 0,
	}
	if away[mode] {
		q.Add(q, big.NewInt(int64(r.Sign())))
	}
	return q
}

func TestArithmeticMatchesBigNumbers(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 10000 {
		a, b, aScale, bScale, scale := randomNum(r), randomNum(r), r.IntN(39), r.IntN(39), r.IntN(39)
		x, y := exact(a, aScale), exact(b, bScale)
		expect := func(what string, want *big.Int) func(Num, bool) {
			return func(got Num, ok bool) {
				if fits := want.CmpAbs(powers[maxDigits].BigInt()) < 0; ok != fits || ok && got.BigInt().Cmp(want) != 0 {
					t.Fatalf("%s of %v and %v at scale %d: got %v, %v; want %v", what, x, y, scale, got.BigInt(), ok, want)
				}
			}
		}
		mode := Rounding(r.IntN(5))
		expect("rescale", rounded(x, scale-10, mode))(Rescale(a, aScale, scale-10, mode))
		expect("sum", rounded(new(big.Rat).Add(x, y), scale, HalfUp))(AddScaled(a, aScale, b, bScale, scale))
		expect("plain sum", new(big.Int).Add(a.BigInt(), b.BigInt()))(Add(a, b))
		drop := r.IntN(2) * scale
		expect("product", rounded(new(big.Rat).Mul(x, y), aScale+bScale-drop, HalfUp))(Mul(a, b, drop))
		if b.Sign() != 0 {
			quotient := new(big.Rat).Quo(x, y)
			expect("quotient", rounded(quotient, scale, HalfUp))(Div(a, b, scale-aScale+bScale, HalfUp))
			rest := new(big.Rat).Sub(x, new(big.Rat).Mul(y, new(big.Rat).SetInt(rounded(quotient, 0, Down))))
			expect("remainder", rounded(rest, max(aScale, bScale), Down))(Rem(a, aScale, b, bScale), true)
		}
		if want, _ := x.Float64(); Float(a, aScale) != want {
			t.Fatalf("%v as a double is %v, want %v", x, Float(a, aScale), want)
		}
		spelled := string(Append(nil, a, aScale))
		if spelled != x.FloatString(aScale) {
			t.Fatalf("%v is spelled %s", x, spelled)
		}
		parsed, err := Parse(spelled, types.Decimal(maxDigits, scale))
		expect("parse", rounded(x, scale, HalfUp))(parsed, err == nil)
	}
}

func TestParseRefuses(t *testing.T) {
	for text, want := range map[string]error{
		"": ErrSyntax, ".": ErrSyntax, "-": ErrSyntax, "1e": ErrSyntax, "1.2.3": ErrSyntax, "e5": ErrSyntax, "1 ": ErrSyntax,
		"999.995": ErrRange, "1e2000000000": ErrRange, strings.Repeat("9", 500): ErrRange,
		"1e-2000000000": nil, "0e2000000000": nil, strings.Repeat("0", 500) + "1." + strings.Repeat("9", 500): nil,
	} {
		if _, err := Parse(text, types.Decimal(5, 2)); !errors.Is(err, want) {
			t.Errorf("%.20s: got %v, want %v", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("-12.345e2")
	f.Fuzz(func(t *testing.T, text string) {
		got, err := Parse(text, types.Decimal(20, 5))
		if _, exponent, _ := strings.Cut(strings.ToLower(text), "e"); err != nil || len(exponent) > 4 {
			return
		}
		if want, ok := new(big.Rat).SetString(text); !ok || rounded(want, 5, HalfUp).Cmp(got.BigInt()) != 0 {
			t.Fatalf("%q gives %v", text, got.BigInt())
		}
	})
}
