package codec

import (
	"encoding/hex"
	"math"
	"math/big"
	"math/rand"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"testing/quick"
	"time"

	"github.com/mbatch-engine/mbatch/internal/fault"
)

// convert stores a value and reads it as another type.
func convert[To, From any](value From) (result To, err error) {
	defer fault.Recover(&err, "converting")
	from, err := New[From]()
	if err != nil {
		return result, err
	}
	to, err := New[To]()
	if err != nil {
		return result, err
	}
	return to.Decode(from.Append(nil, value)), nil
}

type assorted struct {
	A int8
	B uint16
	C int32
	D uint64
	E float32
	F float64
	G bool
	H string
	I []byte
	J **int
	K [2][]string
	L map[struct{ X, Y int8 }]*struct{ Z []bool }
	Z int
}

func TestRandomValuesComeBackAndAreSkipped(t *testing.T) {
	err := quick.Check(func(want assorted) bool {
		got, err := convert[assorted](want)
		few, skipErr := convert[struct{ Z, A int }](want)
		return err == nil && skipErr == nil && reflect.DeepEqual(got, want) && few.Z == want.Z && few.A == int(want.A)
	}, &quick.Config{Rand: rand.New(rand.NewSource(1))})
	if err != nil {
		t.Error(err)
	}
}

type node struct {
	time.Time
	big     big.Int
	address netip.Addr
	next    *node
}

func TestOpaqueAndRecursiveValues(t *testing.T) {
	want := node{time.Unix(-5, 7).UTC(), *big.NewInt(math.MinInt64), netip.MustParseAddr("192.0.2.1"), &node{}}
	if got, err := convert[node](want); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v and %v", got, err)
	}
	if got, err := convert[struct{ Next *struct{} }](want); err != nil || got.Next == nil {
		t.Errorf("got %v and %v", got, err)
	}
	want.next.next = want.next
	if _, err := convert[node](want); err == nil || !strings.Contains(err.Error(), "contains itself") {
		t.Errorf("got %v", err)
	}
}

func TestNumbersWidenAndNeverWrap(t *testing.T) {
	if got, err := convert[*float64](int8(-3)); err != nil || *got != -3 {
		t.Errorf("got %v and %v", got, err)
	}
	if got, err := convert[uint8](new(255)); err != nil || got != 255 {
		t.Errorf("got %v and %v", got, err)
	}
	errorOf := func(_ any, err error) error { return err }
	for want, err := range map[string]error{
		"has 128,": errorOf(convert[int8](128)), "has -1,": errorOf(convert[uint64](-1)), "kind float": errorOf(convert[int](1.5)),
		"has 9223372036854775808,": errorOf(convert[int64](uint64(1 << 63))), "3 elements": errorOf(convert[[2]int]([]int{1, 2, 3})),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want one with %q", err, want)
		}
	}
}

func TestTheStoredFormStays(t *testing.T) {
	type stored struct {
		A int
		B []any `mbatch:"-"`
		C map[string]*float64
		D []uint
		E time.Time
		F bool
	}
	c, _ := New[stored]()
	got := hex.EncodeToString(c.Append(nil, stored{-2, nil, map[string]*float64{"k": new(1.0)}, []uint{0, 3}, time.Unix(1, 2), true}))
	if want := "0a05e0220ce006020273240ce1080200030399270ce3012c290ce40203522c0ce6090105016b0704000000000000f03f"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
