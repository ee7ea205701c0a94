package gotype

import (
	"math"
	"math/big"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/mbatch-engine/mbatch/internal/data/types"
)

type base struct{ ID uint16 }

type everything struct {
	base
	Small   int8
	Large   uint64
	Ratio   float32
	Ok      bool
	Name    *string `mbatch:"label"`
	Raw     []byte
	At      time.Time
	Day     time.Time `mbatch:",DATE"`
	Day32   arrow.Date32
	Took    time.Duration
	Price   string   `mbatch:",DECIMAL(10,2)"`
	Exact   *big.Rat `mbatch:",DECIMAL(30,3)"`
	Nested  [][]*base
	Counts  map[string][]int
	Skipped chan int `mbatch:"-"`
}

// convert writes values as rows and reads those as another type.
func convert[To, From any](values ...From) ([]To, error) {
	writer, err := NewRowWriter[From]()
	if err != nil {
		return nil, err
	}
	b := writer.NewBatch()
	if err := writer.Append(b, values); err != nil {
		return nil, err
	}
	reader, err := NewRowReader[To](writer.Fields)
	if err != nil {
		return nil, err
	}
	return reader.AppendAll(nil, b)
}

func TestValuesComeBack(t *testing.T) {
	want := []everything{{Price: "0.00"}, {
		base: base{65535}, Small: -128, Large: math.MaxInt64, Ratio: 0.5, Ok: true, Name: new("n"), Raw: []byte{},
		At: time.UnixMicro(-1).UTC(), Day: time.Date(1969, 12, 31, 0, 0, 0, 0, time.UTC), Day32: 3, Took: -time.Hour,
		Price: "-12.30", Exact: big.NewRat(1, 8), Nested: [][]*base{nil, {}, {nil, {7}}}, Counts: map[string][]int{"b": {1}, "a": nil},
	}}
	got, err := convert[everything](want...)
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v and %v, want %+v", got, err, want)
	}
	writer, _ := NewRowWriter[everything]()
	const spelled = "struct<ID:int,Small:tinyint,Large:bigint,Ratio:float,Ok:boolean,label:string,Raw:binary,At:timestamp," +
		"Day:date,Day32:date,Took:interval day to second,Price:decimal(10,2),Exact:decimal(30,3)," +
		"Nested:array<array<struct<ID:int>>>,Counts:map<string,array<bigint>>>"
	if got := types.Struct(writer.Fields...).String(); got != spelled {
		t.Errorf("got %s", got)
	}
}

type tree struct{ Children []tree }

func errorOf[T any](_ T, err error) error { return err }

func TestRefusals(t *testing.T) {
	type tagged struct {
		N string `mbatch:",DECIMAL(2,0)"`
	}
	type mistagged struct {
		N bool `mbatch:",DATE"`
	}
	for want, err := range map[string]error{
		"-1 of uint32 does not fit":               errorOf(convert[uint32](-1)),
		"128 of int8 does not fit":                errorOf(convert[int8](128)),
		"does not fit in BIGINT":                  errorOf(convert[uint64](uint64(math.MaxInt64 + 1))),
		"int cannot hold a NULL":                  errorOf(convert[int]((*int)(nil))),
		"an element of []string cannot hold":      errorOf(convert[[]string]([]*string{nil})),
		"cannot take a value of type DOUBLE":      errorOf(convert[int](1.5)),
		"cannot take a value of type BIGINT":      errorOf(convert[time.Duration](1)),
		"no column `ID` for base.ID":              errorOf(convert[base](tagged{"1"})),
		`"100" of tagged.N is not a DECIMAL(2,0)`: errorOf(convert[tagged](tagged{"100"})),
		"its tag says DATE":                       errorOf(convert[base](mistagged{})),
		"contains itself":                         errorOf(convert[tree](tree{})),
		"has no exported field":                   errorOf(convert[base](struct{ id int }{1})),
		"two fields are named Id":                 errorOf(convert[base](struct{ ID, Id int }{})), //nolint:revive // the mistake
		"takes one column, not (A, B)":            errorOf(convert[int](struct{ A, B int }{})),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want one with %q", err, want)
		}
	}
}

func TestPlainRowsAllocateNothing(t *testing.T) {
	type row struct {
		N  int
		X  float64
		At time.Time
	}
	writer, _ := NewRowWriter[row]()
	reader, _ := NewRowReader[row](writer.Fields)
	b, rows := writer.NewBatch(), make([]row, 1)
	if n := testing.AllocsPerRun(100, func() {
		if b.Reset(); writer.Append(b, rows) != nil || reader.Read(b.Columns, 0, &rows[0]) != nil {
			t.Fail()
		}
	}); n > 0 {
		t.Errorf("%v allocations", n)
	}
}
