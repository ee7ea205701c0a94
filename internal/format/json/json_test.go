package json

import (
	"bytes"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/format"
	"github.com/mbatch-engine/mbatch/internal/format/formattest"
	"github.com/mbatch-engine/mbatch/internal/options"
)

// standard reads only RFC 8259.
func standard(strict bool) *Format {
	return ReadFormat(options.New("", ReadOptions, map[string]string{"allowSingleQuotes": "false", "allowNonNumericNumbers": "false"}), strict)
}

func newDecoder(t formattest.T, f *Format, fields []types.Field, columns []int) (format.RecordDecoder, *vec.Batch) {
	p := format.Projection{Fields: fields, Columns: columns, Zone: time.UTC}
	decoder, err := f.NewDecoder(p)
	if err != nil {
		t.Fatal(err)
	}
	return decoder, vec.NewBatch(p.Types())
}

func TestWrittenRowsReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		fields := formattest.Fields(t, 2)
		rows := formattest.Rows(t, fields)
		columns := rapid.SliceOfN(rapid.Bool(), len(fields), len(fields)).Draw(t, "read")
		var read []int
		for i := range columns {
			if columns[i] {
				read = append(read, i)
			}
		}
		decoder, got := newDecoder(t, ReadFormat(options.New("", ReadOptions, nil), false), fields, read)
		for i := range rows.Len {
			style := rapid.SampledFrom([]Style{Sink, Display}).Draw(t, "style")
			line := style.NewWriter(types.Struct(fields...), time.UTC).AppendRow(nil, rows, i)
			var spaced bytes.Buffer
			if err := stdjson.Indent(&spaced, line, "", " "); err != nil {
				t.Fatalf("%s: %v", line, err)
			}
			line = rapid.SampledFrom([][]byte{line, spaced.Bytes()}).Draw(t, "spacing")
			if err := decoder.Decode(line, got.Columns); err != nil {
				t.Fatalf("%s: %v", line, err)
			}
		}
		for i, field := range read {
			formattest.Same(t, got.Columns[i], rows.Columns[field])
		}
	})
}

var fuzzFields = []types.Field{
	{Name: "i", Type: types.BigInt}, {Name: "s", Type: types.String}, {Name: "d", Type: types.Double},
	{Name: "a", Type: types.Array(types.Struct(types.Field{Name: "n", Type: types.Int}))},
	{Name: "m", Type: types.Map(types.String, types.Boolean)}, {Name: "t", Type: types.Timestamp},
	{Name: "a rather long name for a key", Type: types.Decimal(10, 2)}, {Name: "day", Type: types.Date},
}

// Past these, the two parsers are meant to differ.
var beyondLimits = regexp.MustCompile(`(?i)\\ud[89a-f]|[\d.e+-]{900}|\x{feff}`)

// FuzzDecode shows one decoder two records, so that the second meets the guesses that the first left.
func FuzzDecode(f *testing.F) {
	for _, seed := range []string{
		`{"i":-12345678901,"s":"a\u00e9\n","d":1e-3,"a":[{"n":1},null],"m":{"k":true},"t":"2024-02-29T01:02:03Z"}`,
		` { "s" : [1, {"x": null}] , "i" : 0 , "i": 12345678, "a rather long name for a key": "1,000.5" } `,
		`{"x":"\"","t":17e8,"day":"1 Feb 2024","a":[1]}`, `{"i":01}`, `{"i":1,}`, `[{'s':NaN/**/}]`, "",
	} {
		f.Add([]byte(seed), []byte(seed))
	}
	readings := []*Format{standard(false), standard(true), {dialect: dialect{true, true, true, true, true, true, true}}}
	f.Fuzz(func(t *testing.T, first, record []byte) {
		for _, reading := range readings {
			warm, rows := newDecoder(t, reading, fuzzFields, format.All(fuzzFields))
			cold, alone := newDecoder(t, reading, fuzzFields, format.All(fuzzFields))
			_ = warm.Decode(first, rows.Columns)
			warmErr, coldErr := warm.Decode(record, rows.Columns), cold.Decode(record, alone.Columns)
			if fmt.Sprint(warmErr) != fmt.Sprint(coldErr) {
				t.Fatalf("after another record: %v; alone: %v", warmErr, coldErr)
			}
			for i, column := range rows.Columns {
				formattest.Same(t, column.Slice(1, column.Len), alone.Columns[i])
			}
			if !reading.dialect.comments && utf8.Valid(record) && !beyondLimits.Match(record) && len(record) < 2*format.MaxDepth {
				compareWithStandard(t, record, cold.(*Decoder), alone)
			}
		}
	})
}

func compareWithStandard(t *testing.T, record []byte, d *Decoder, rows *vec.Batch) {
	var members map[string]stdjson.RawMessage
	valid := stdjson.Unmarshal(record, &members) == nil && members != nil
	if valid && d.syntax != nil || !valid && d.syntax == nil && !d.Strict {
		t.Fatalf("encoding/json finds it valid: %v; we say %v", valid, d.syntax)
	}
	if !valid || !d.Strict {
		return
	}
	var want [3]any
	if n, err := strconv.ParseInt(string(members["i"]), 10, 64); err == nil {
		want[0] = n
	}
	if want[1] = rows.Columns[1].Get(0); bytes.HasPrefix(members["s"], []byte(`"`)) {
		_ = stdjson.Unmarshal(members["s"], &want[1])
	}
	if f, err := strconv.ParseFloat(string(members["d"]), 64); !errors.Is(err, strconv.ErrSyntax) {
		want[2] = f
	}
	for i := range want {
		if got := rows.Columns[i].Get(0); got != want[i] {
			t.Fatalf("field %s is %v, want %v", fuzzFields[i].Name, got, want[i])
		}
	}
}

// FuzzFile checks that where a file is cut changes nothing, and that what reads texts with no schema keeps their value.
func FuzzFile(f *testing.F) {
	for _, seed := range []string{"[{\"a\":\"]\\\"\"},\n{\"b\":[1.5,{}]}]", "{\n\"a\":1\n}{'b':2}\n3", "{\"a\":1}\r\n\n[{},{}]"} {
		f.Add([]byte(seed), uint(5))
	}
	f.Fuzz(func(t *testing.T, text []byte, cut uint) {
		reading := ReadFormat(options.New("", ReadOptions, map[string]string{"allowComments": "true"}), false)
		inferrer := reading.NewInferrer(time.UTC)
		for _, record := range formattest.Frame(t, reading, text, nil, cut) {
			_ = inferrer.Add(record)
		}
		if _, err := inferrer.Fields(); err != nil {
			t.Skip(err)
		}
		var in Inspector
		path, _ := CompilePath("$[*].a[0][*][*]")
		in.Extract(nil, text, path)
		var want, got any
		if stdjson.Unmarshal(text, &want) != nil || !utf8.Valid(text) || beyondLimits.Match(text) || len(text) > format.MaxDepth {
			return
		}
		copied, _ := in.Extract(nil, text, nil)
		if _, isString := want.(string); isString {
			got = string(copied)
		} else if err := stdjson.Unmarshal(copied, &got); err != nil {
			t.Fatalf("%s: %v", copied, err)
		}
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("copied as %s", copied)
		}
	})
}

func TestIntegersOfEveryLength(t *testing.T) {
	decoder, rows := newDecoder(t, standard(true), fuzzFields, []int{0})
	for n := int64(math.MinInt64); n != 0; n /= 7 {
		for _, want := range []int64{n, -(n + 1)} {
			rows.Reset()
			if err := decoder.Decode(fmt.Appendf(nil, `{"i":%d}`, want), rows.Columns); err != nil || rows.Columns[0].Get(0) != want {
				t.Fatalf("%d is read as %v, %v", want, rows.Columns[0].Get(0), err)
			}
		}
	}
}

func TestFractionsAreRoundedCorrectly(t *testing.T) {
	decoder, rows := newDecoder(t, standard(true), fuzzFields, []int{2})
	rapid.Check(t, func(t *rapid.T) {
		number := rapid.StringMatching(`-?(0|[1-9]\d{0,9})\.\d{1,16}`).Draw(t, "number")
		want, _ := strconv.ParseFloat(number, 64)
		rows.Reset()
		err := decoder.Decode([]byte(`{"d":`+number+"}"), rows.Columns)
		if got := rows.Columns[0].Get(0); err != nil || math.Float64bits(got.(float64)) != math.Float64bits(want) {
			t.Fatalf("got %v, %v", got, err)
		}
	})
}

func TestLimits(t *testing.T) {
	nested := func(depth int) string { return `{"x":` + strings.Repeat("[", depth) + strings.Repeat("]", depth) + "}" }
	decoder, rows := newDecoder(t, standard(false), fuzzFields, []int{0})
	for record, want := range map[string]string{
		nested(format.MaxDepth - 1):               "<nil>",
		nested(1_000_000):                         "nested more than 500 deep",
		`{"i":` + strings.Repeat("9", 1001) + "}": "more than 1000 digits",
	} {
		if err := decoder.Decode([]byte(record), rows.Columns); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	for i := range 3 * maxKeys {
		rows.Reset()
		if err := decoder.Decode(fmt.Appendf(nil, `{"k%d":1,"i":7}`, i), rows.Columns); err != nil || rows.Columns[0].Get(0) != int64(7) {
			t.Fatal(i, err)
		}
	}
	if remembered := len(decoder.(*Decoder).root.object.keys); remembered > maxKeys+len(fuzzFields) {
		t.Errorf("%d keys are remembered", remembered)
	}
}
