package json

import (
	"bytes"
	stdjson "encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/format"
	"github.com/mbatch-engine/mbatch/internal/frontend/sql"
	"github.com/mbatch-engine/mbatch/internal/options"
)

// decodeDrifting decodes as a source does, and returns the first of the chosen columns and the counts.
func decodeDrifting(t testing.TB, columns []int, records ...string) ([]any, map[string]int64) {
	schema, err := sql.ParseSchema("rest STRING, id INT, user_name STRING, at STRUCT<x: INT>, items ARRAY<STRUCT<n: INT>>, m MAP<STRING, STRUCT<n: INT>>")
	if err != nil {
		t.Fatal(err)
	}
	p := format.Projection{Fields: schema.Fields(), Columns: columns, Zone: time.UTC, Elsewhere: []string{"day"}}
	decoder, err := ReadFormat(options.New("", ReadOptions, map[string]string{format.RescueOption: "rest"}), false).NewDecoder(p)
	if err != nil {
		t.Fatal(err)
	}
	var padded [][]byte
	for _, record := range records {
		padded = append(padded, withSlack(record))
	}
	rows, counts := vec.NewBatch(p.Types()), map[string]int64{}
	for i := 0; i < len(padded); i++ {
		if i += decoder.(format.BulkDecoder).DecodeMany(padded[i:], rows.Columns); i < len(padded) {
			_ = decoder.Decode(padded[i], rows.Columns)
		}
	}
	decoder.(format.Tallier).TakeUndeclared(func(name string, count int64) { counts[name] += count })
	return rows.Columns[0].Boxed(), counts
}

var rescues = map[string]any{
	`{"ID":1,"at":{"x":2},"items":[{"n":1}],"day":3}`:      nil,
	`{"id":1, "new" : [1.50, {"a":"\u00e9"}],"q\"":null}`:  `{"new":[1.50, {"a":"\u00e9"}],"q\"":null}`,
	`{"at":{"y":1,"x":2},"rest":"r"}`:                      `{"at":{"y":1},"rest":"r"}`,
	`{"items":[{"n":1},null,{"n":2,"o":3}],"id":1}`:        `{"items":[{},null,{"o":3}]}`,
	`{"m":{"a":{"n":1},"b":{"o":1}}}`:                      `{"m":{"b":{"o":1}}}`,
	`{"userName":"a"}`:                                     `{"userName":"a"}`,
	`{"id":"one","items":[{"n":[]}],"at":{"x":1},"z":1e9}`: `{"id":"one","items":[{"n":[]}],"z":1e9}`,
	`{"z":1,`: nil,
}

func TestRescuedData(t *testing.T) {
	for record, want := range rescues {
		for _, columns := range [][]int{{0}, {0, 1, 3}} {
			if got, _ := decodeDrifting(t, columns, record); got[0] != want {
				t.Errorf("%s leaves %v, want %v", record, got[0], want)
			}
		}
	}
}

func TestUndeclaredKeysAreCountedOnceOnEveryPath(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	shapes := []struct{ record, stray string }{
		{`{"id":1}`, ""}, {`{"id":1,"a":"x"}`, "a"}, {`{"id":"bad","a":"x"}`, "a"}, {`{"id":1,"at":{"x":1,"b":2}}`, "at.b"},
		{`{"items":[{"c":1}]}`, "items.c"}, {`{"a":1,`, ""}, {`{"id":1,"day":2}`, ""},
	}
	var records []string
	want := map[string]int64{}
	for range 200 {
		shape := shapes[random.IntN(len(shapes))]
		for range 1 + random.IntN(2)*random.IntN(200) {
			records = append(records, shape.record)
			want[shape.stray]++
		}
	}
	delete(want, "")
	for _, columns := range [][]int{{0}, {1, 3, 4}} {
		if rows, got := decodeDrifting(t, columns, records...); !maps.Equal(got, want) || len(rows) != len(records) {
			t.Errorf("got %d rows and %v, want %d and %v", len(rows), got, len(records), want)
		}
	}
}

func TestKeysThatNeverRepeatAreCountedTogether(t *testing.T) {
	var records []string
	for i := range 3 * maxKeys {
		records = append(records, fmt.Sprintf(`{"k%d":1}`, i))
	}
	if _, counts := decodeDrifting(t, []int{1}, records...); len(counts) != maxKeys+1 || counts[""] != 2*maxKeys {
		t.Errorf("%d names, and %d without", len(counts), counts[""])
	}
}

func FuzzRescue(f *testing.F) {
	for record := range rescues {
		f.Add([]byte(record))
	}
	f.Fuzz(func(t *testing.T, record []byte) {
		rows, counts := decodeDrifting(t, []int{0}, string(record))
		rescued, _ := rows[0].(string)
		if len(counts) > 0 && rescued == "" || rescued != "" && stdjson.Valid(record) && !stdjson.Valid([]byte(rescued)) {
			t.Errorf("%q leaves %q, with %v", bytes.TrimSpace(record), rescued, counts)
		}
	})
}
