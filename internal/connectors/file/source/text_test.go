package source

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/format"
)

// TestSavedFiles runs the cases in testdata, whose first lines say how they are written.
func TestSavedFiles(t *testing.T) {
	for _, name := range []string{"json", "csv"} {
		for _, block := range strings.Split(string(must(os.ReadFile("testdata/"+name+".txt"))), "\n\n")[1:] {
			title, rest, _ := strings.Cut(block, "\n")
			parts := map[string][]string{}
			for line := range strings.Lines(rest) {
				key, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
				parts[key] = append(parts[key], value)
			}
			t.Run(name+"/"+title, func(t *testing.T) { checkSavedFile(t, name, parts) })
		}
	}
}

func checkSavedFile(t *testing.T, formatName string, parts map[string][]string) {
	if len(parts["file"]) == 0 || len(parts["row"])+len(parts["error"])+len(parts["type"]) == 0 {
		t.Fatal("the case checks nothing")
	}
	for _, quoted := range parts["file"] {
		content := must(strconv.Unquote(`"` + strings.ReplaceAll(quoted, `"`, `\"`) + `"`))
		path := put(t, filepath.Join(t.TempDir(), "f"), content, 1)
		q, err := start(t, path, strings.Join(parts["columns"], ""), append(parts["option"], "format="+formatName))
		if err == nil {
			err = q.next()
		}
		if expectError(t, err, parts["error"]...); parts["error"] != nil {
			continue
		}
		if err != nil || parts["row"] != nil && !slices.Equal(q.rows, parts["row"]) {
			t.Errorf("%s\ngives %v, %v\nwant  %v", quoted, q.rows, err, parts["row"])
		}
		if got := types.Struct(q.fields...).String(); parts["type"] != nil && got != parts["type"][0] {
			t.Errorf("%s\nhas type %s", quoted, got)
		}
		for _, warning := range parts["warning"] {
			q.expectWarning(warning)
		}
	}
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := must(gzip.NewWriterLevel(&packed, gzip.BestSpeed))
	must(w.Write([]byte(text)))
	must(0, w.Close())
	return packed.String()
}

var wrappers = map[string]func(string) string{
	"plain": func(text string) string { return text },
	"bom":   func(text string) string { return "\ufeff" + text },
	"gzip":  func(text string) string { return gzipped(text[:len(text)/2]) + gzipped(text[len(text)/2:]) },
	"zstd":  func(text string) string { return string(must(zstd.NewWriter(nil)).EncodeAll([]byte(text), nil)) },
	"utf16": func(text string) string {
		return must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text))
	},
}

// Files of several chunks, with one record longer than a chunk and one bad one, give every row once and in order.
func TestLargeFiles(t *testing.T) {
	const count, badRow = 3000, 2900
	for _, c := range []struct{ name, options, head, record, between, tail string }{
		{"lines", "format=json", "", `{"n":%s,"s":"%s"}`, "\r\n", ""},
		{"array", "format=json", "[", "{\"n\":%s,\n\"s\":\"%s\"}", ",", "]"},
		{"csv", "format=csv header=true", "n,skipped,s\n", "%s,\"a\n\"\"b\"\"\",%s", "\n", "\n"},
		{"csvlines", "format=csv header=true multiLine=false", "n,s\n", "%s,%s", "\n", "\n"},
	} {
		random := rand.New(rand.NewPCG(1, 2))
		var records, want []string
		for n := range count {
			number, s := strconv.Itoa(n), "é"+strings.Repeat("x", random.IntN(600))
			if n == 1000 {
				s += strings.Repeat("y", chunkSize*3/2)
			}
			if n == badRow {
				number = "0.5"
			} else {
				want = append(want, fmt.Sprintf(`{"n":%d,"s":"%s"}`, n, s))
			}
			records = append(records, fmt.Sprintf(c.record, number, s))
		}
		text := c.head + strings.Join(records, c.between) + c.tail
		badAt := strings.Index(text, records[badRow])
		for wrapper, wrap := range wrappers {
			t.Run(c.name+"/"+wrapper, func(t *testing.T) {
				path := put(t, filepath.Join(t.TempDir(), "f"), wrap(text), 1)
				q := must(start(t, path, "n INT, s STRING", strings.Fields(c.options+" mode=dropMalformed")))
				if err := q.next(); err != nil || !slices.Equal(q.rows, want) || len(q.rejected) != 1 {
					t.Fatalf("%d rows, %d rejected, %v", len(q.rows), len(q.rejected), err)
				}
				if bad := q.rejected[0]; string(bad.Raw) != records[badRow] || wrapper == "plain" && bad.Offset != int64(badAt) {
					t.Errorf("rejected %s at %d", bad.Raw, bad.Offset)
				}
				expectError(t, must(start(t, path, "n INT", strings.Fields(c.options+" allowMissingColumns=true"))).next(),
					fmt.Sprintf("line %d of %s: field n", strings.Count(text[:badAt], "\n")+1, path))
			})
		}
	}
}

func TestLinesThatEndAtTheEdgeOfAChunk(t *testing.T) {
	for length := chunkSize - 9; length <= chunkSize-4; length++ {
		lines := []string{"a", "b", "", strings.Repeat("x", length), "c", "d"}
		q := must(start(t, put(t, filepath.Join(t.TempDir(), "f"), strings.Join(lines, "\n"), 1), "", []string{"format=raw"}))
		q.expect(`{"value":"` + strings.Join(lines, `"} {"value":"`) + `"}`)
	}
}

func TestRecordPastTheLimit(t *testing.T) {
	text := "{\"n\":1}\n\n\n{\"s\":\"" + strings.Repeat("x", format.MaxRecordSize+2*chunkSize) + "\"}\n{\"n\":2}\n"
	for _, wrapper := range []string{"plain", "gzip"} {
		path := put(t, filepath.Join(t.TempDir(), "f"), wrappers[wrapper](text), 1)
		q := must(start(t, path, "n INT", []string{"format=json", "mode=DROPMALFORMED"}))
		if q.expect(`{"n":1} {"n":2}`); len(q.rejected) != 1 || !strings.Contains(q.rejected[0].Reason, "64 MiB") {
			t.Errorf("%s: %d rejected", wrapper, len(q.rejected))
		}
	}
}

func TestDamagedArchive(t *testing.T) {
	whole := gzipped(strings.Repeat("{\"n\":1}\n", 1000))
	path := put(t, filepath.Join(t.TempDir(), "f.gz"), whole[:len(whole)-12], 1)
	expectError(t, must(start(t, path, "n INT", []string{"format=json", "mode=PERMISSIVE"})).next(), path, "damaged")
}
