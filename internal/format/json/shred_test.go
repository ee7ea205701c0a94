package json

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/format"
	"github.com/mbatch-engine/mbatch/internal/format/formattest"
)

var nestedFields = slices.Concat(bulkFields, []types.Field{
	{Name: "items", Type: types.Array(types.Struct(
		types.Field{Name: "a_long_name_of_a_field", Type: types.String}, types.Field{Name: "é", Type: types.Array(types.Array(types.Double))},
	))},
	{Name: "props", Type: types.Map(types.String, types.String)},
	{Name: "counts", Type: types.Map(types.Int, types.Struct(types.Field{Name: "at", Type: types.Timestamp}))},
	{Name: "v", Type: types.Variant}, {Name: "bytes", Type: types.Binary}, {Name: "day", Type: types.Date},
})

// producer writes values of a type with keys in any order. One in oddity is something else.
type producer struct {
	*rand.Rand
	oddity int
	space  string
}

func (p producer) pick(texts ...string) string { return texts[p.IntN(len(texts))] }

func (p producer) list(open string, items []string, closer string) string {
	p.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return open + strings.Join(items, ","+p.space) + closer
}

func (p producer) value(t *types.Type) string {
	var items []string
	switch {
	case p.IntN(p.oddity) == 0:
		return p.pick(oddValues...)
	case p.IntN(12) == 0:
		return "null"
	case t.Kind == types.KindStruct:
		return p.object(t.Fields)
	case t.Kind == types.KindArray:
		for range p.IntN(4) {
			items = append(items, p.value(t.Elem))
		}
		return p.list("[", items, "]")
	case t.Kind == types.KindMap:
		for range p.IntN(4) {
			items = append(items, p.pick(`"1"`, `"22"`, `"\u0033"`)+":"+p.space+p.value(t.Elem))
		}
		return p.list("{", items, "}")
	case t.Kind == types.KindString, t.Kind == types.KindVariant:
		return p.pick(`""`, `"plain"`, `"né"`, `"a \"b\" \\"`, `"\u00e9\n"`, `"`+strings.Repeat("{[:,", p.IntN(30))+`"`, "12", `{"a": [1,"]"]}`)
	case t.IsTimestamp():
		return fmt.Sprintf(`"2024-03-10T01:%02d:%02d.5"`, p.IntN(2), p.IntN(60))
	}
	return p.pick(map[types.Kind][]string{
		types.KindBigInt: {"0", "-7", "123456789012", "1234567890123456789"}, types.KindInt: {"0", "-7", "2147483647"},
		types.KindDouble: {"1", "-0.25", "0.30000000000000004", "1E+3"}, types.KindBoolean: {"true", "false"},
		types.KindBinary: {`"YWJj"`}, types.KindDate: {`"2024-02-29"`},
	}[t.Kind]...)
}

func (p producer) object(fields []types.Field) string {
	var members []string
	for _, field := range append(slices.Clip(fields), types.Field{Name: p.pick("extra", "more"), Type: types.Array(types.String)}) {
		for range min(p.IntN(4), 1) + 1/(1+p.IntN(p.oddity)) {
			name := field.Name
			if p.IntN(p.oddity) == 0 {
				name = p.pick(strings.ToUpper(name), name+"_", `\u0069`, "")
			}
			members = append(members, `"`+name+`":`+p.space+p.value(field.Type))
		}
	}
	return p.list("{", members, "}")
}

// compareShredded checks that a shredder gives what Decode does, and returns how many of the records it took.
func compareShredded(t *testing.T, reading *Format, p format.Projection, records [][]byte) (shredded int) {
	single, s := reading.recordDecoder(p), newShredder(reading.recordDecoder(p))
	want, got := vec.NewBatch(p.Types()), vec.NewBatch(p.Types())
	for len(records) > 0 {
		s.resting = 0
		n, more := s.shred(records, got.Columns)
		for _, record := range records[:n] {
			if err := single.Decode(record, want.Columns); err != nil {
				t.Fatalf("%q was taken, but %v", record, err)
			}
		}
		if records, shredded = records[n:], shredded+n; !more {
			if got, want := s.Decode(records[0], got.Columns), single.Decode(records[0], want.Columns); fmt.Sprint(got) != fmt.Sprint(want) {
				t.Fatalf("%q gave %v, want %v", records[0], got, want)
			}
			records = records[1:]
		}
	}
	for i, column := range want.Columns {
		formattest.Same(t, got.Columns[i], column)
	}
	report := func(d *Decoder) string {
		var counts []string
		for _, o := range newShredder(d).objects {
			for _, k := range o.known {
				counts = append(counts, fmt.Sprint(*k.tally, k.seen))
			}
		}
		return strings.Join(counts, "\n")
	}
	if got, want := report(s.Decoder), report(single); got != want {
		t.Fatalf("the keys are\n%s\nwant\n%s", got, want)
	}
	return shredded
}

func TestShredderAgreesWithDecode(t *testing.T) {
	shredded, total := 0, 0
	for seed := range uint64(120) {
		random := rand.New(rand.NewPCG(seed, 0))
		p := producer{random, 20 << random.IntN(12), []string{"", " "}[random.IntN(2)]}
		columns := slices.DeleteFunc(format.All(nestedFields), func(int) bool { return random.IntN(3) == 0 })
		var lines []byte
		for range 200 {
			record := p.object(nestedFields)
			if p.IntN(p.oddity) == 0 {
				record = record[:p.IntN(len(record))]
			}
			lines = append(lines, record+p.pick("\n", "\n", "\r\n")...)
		}
		records := linesOf(lines)
		projection := format.Projection{Fields: nestedFields, Columns: columns, Zone: time.UTC}
		shredded, total = shredded+compareShredded(t, standard(seed%3 == 0), projection, records), total+len(records)
		compareBulk(t, standard(false), projection, records)
	}
	if shredded < total/2 {
		t.Errorf("only %d of %d records were shredded", shredded, total)
	}
}

func TestShredderTakesRecordsUpToTheRoomOfABlock(t *testing.T) {
	p := format.Projection{Fields: nestedFields, Columns: format.All(nestedFields), Zone: time.UTC}
	for size := blockRoom - 4; size < blockRoom+2; size++ {
		for _, filling := range []string{"xx", `\\`} {
			large := []byte(`{"s":"` + strings.Repeat("x", size%2) + strings.Repeat(filling, size/2-4) + `"}`)
			want := 2
			if blockStart+size >= blockRoom {
				want = 0
			}
			if got := compareShredded(t, standard(false), p, [][]byte{large, large, large}); got != want {
				t.Errorf("%d records of %d bytes were shredded, want %d", got, size, want)
			}
		}
	}
}

func TestShredderRestsOnlyWhereBadRecordsAreFrequent(t *testing.T) {
	const total = 20000
	p := format.Projection{Fields: nestedFields, Columns: format.All(nestedFields), Zone: time.UTC}
	for _, c := range []struct{ oneIn, least, most int }{{9, 0, total / 20}, {200, total * 9 / 10, total}} {
		records := slices.Repeat([][]byte{[]byte(`{"day":"2024-02-29"}`)}, total)
		for i := 0; i < total; i += c.oneIn {
			records[i] = []byte(`{"day":"never"}`)
		}
		s, out, shredded := newShredder(standard(false).recordDecoder(p)), vec.NewBatch(p.Types()), 0
		for len(records) > 0 {
			n, more := s.shred(records, out.Columns)
			if records, shredded = records[n:], shredded+n; !more {
				_ = s.Decode(records[0], out.Columns)
				records = records[1:]
			}
		}
		if shredded < c.least || shredded > c.most {
			t.Errorf("with one bad record in %d, %d were shredded; want %d to %d", c.oneIn, shredded, c.least, c.most)
		}
	}
}

func FuzzShredder(f *testing.F) {
	p := producer{rand.New(rand.NewPCG(1, 2)), 30, ""}
	for range 20 {
		f.Add([]byte(p.object(nestedFields)), []byte(p.object(nestedFields)), uint16(p.IntN(1<<16)))
	}
	readings := []*Format{standard(false), standard(true), {dialect: dialect{true, true, true, true, true, true, true}}}
	f.Fuzz(func(t *testing.T, first, second []byte, unread uint16) {
		columns := slices.DeleteFunc(format.All(nestedFields), func(i int) bool { return unread>>i&1 != 0 })
		for _, reading := range readings {
			p := format.Projection{Fields: nestedFields, Columns: columns, Zone: time.UTC}
			compareShredded(t, reading, p, [][]byte{first, first, first, second, second, first, first, first, second, first})
		}
	})
}

func FuzzIndexers(f *testing.F) {
	all := make([]byte, 256)
	for i := range all {
		all[i] = byte(i)
	}
	f.Add(all)
	f.Add(all[:128])
	f.Add(slices.Concat([]byte("abc"), all, []byte(strings.Repeat(`"\`, 70))))
	f.Fuzz(func(t *testing.T, text []byte) {
		text = slices.Concat(text[:min(len(text), blockRoom-1)], make([]byte, indexStep))
		text = text[:len(text)&-indexStep]
		var want []uint16
		for i, c := range text {
			if c == '"' || c == '\\' || c < ' ' {
				want = append(want, uint16(i))
			}
		}
		for i, indexer := range indexers {
			index := make([]uint16, len(text))
			if ascii := indexer(index, text); !slices.Equal(index[:len(want)], want) || ascii != (slices.Max(text) < 0x80) {
				t.Fatalf("indexer %d gives %v and %v, want %v", i, ascii, index[:len(want)], want)
			}
		}
	})
}
