package source

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
)

type oldOrder struct {
	ID int32 `parquet:"id"`
}

type newOrder struct {
	Note string `parquet:"note"`
	ID   int64  `parquet:"ID"`
}

// parquetOf returns a file with a row group for each row.
func parquetOf[T any](rows ...T) string {
	var file strings.Builder
	return must(&file, parquet.Write(&file, rows, parquet.MaxRowsPerRowGroup(1))).String()
}

func TestParquetFilesWhoseColumnsDiffer(t *testing.T) {
	root := t.TempDir()
	put(t, filepath.Join(root, "day=1", "a"), parquetOf(oldOrder{1}, oldOrder{2}), 1)
	put(t, filepath.Join(root, "day=2", "b"), parquetOf(newOrder{"x", 3}), 2)
	must(start(t, root, "", []string{"format=parquet", "static=true"})).
		expect(`{"id":1,"day":1} {"id":2,"day":1} {"id":3,"note":"x","day":2}`)

	// The first batch lacks a column that only a later file has.
	q := must(start(t, root, "id BIGINT, note STRING", []string{"format=parquet", "maxFilesPerTrigger=1"}))
	q.expect(`{"id":1} {"id":2}`)
	q.expect(`{"id":3,"note":"x"}`)

	expectError(t, must(start(t, root, "id BIGINT, nite STRING", []string{"format=parquet"})).next(),
		"nor any other file of the table has the column `nite`", "allowMissingColumns")
	must(start(t, root, "nite STRING", []string{"format=parquet", "allowMissingColumns=true"})).expect("{} {} {}")
	expectError(t, must(start(t, root, "id INT", []string{"format=parquet"})).next(),
		filepath.Join("day=2", "b"), "column `ID` is BIGINT in the file", "Declare it as BIGINT")
}

func TestUnreadableParquet(t *testing.T) {
	whole := parquetOf(newOrder{"first", 1}, newOrder{"second", 2})
	for _, c := range []struct{ content, reason, rows string }{
		{whole[:len(whole)-9], "cut short", `{"id":9}`},
		{`{"id": 1, "note": "text"}`, "not a Parquet file", `{"id":9}`},
		{strings.ReplaceAll(whole, "first", "FIRST"), "row group 0: column `note`", `{"note":"second","id":2} {"id":9}`},
	} {
		root := t.TempDir()
		bad := put(t, filepath.Join(root, "a"), c.content, 1)
		put(t, filepath.Join(root, "b"), parquetOf(oldOrder{9}), 2)
		options := []string{"format=parquet", "allowMissingColumns=true"}
		expectError(t, must(start(t, root, "note STRING, id BIGINT", options)).next(), bad, c.reason, "deadLetter")

		q := must(start(t, root, "note STRING, id BIGINT", append(options, "mode=PERMISSIVE")))
		q.expect(c.rows)
		q.expectWarning(c.reason)
		if len(q.rejected) != 1 || q.rejected[0].Partition != bad || !strings.Contains(q.rejected[0].Reason, c.reason) {
			t.Errorf("the rejected records are %+v", q.rejected)
		}
	}
}

func TestParquetThatWasPlannedHalfWritten(t *testing.T) {
	whole, path := parquetOf(oldOrder{1}), filepath.Join(t.TempDir(), "a")
	q := must(start(t, put(t, path, whole[:20], 1), "id INT", []string{"format=parquet"}))
	expectError(t, q.next(), "still being written")
	put(t, path, whole, 2)
	q.expect("") // the same plan again
	q.expect(`{"id":1}`)
	q.expect("")
}
