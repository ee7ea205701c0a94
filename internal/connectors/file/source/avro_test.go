package source

import (
	"path/filepath"
	"testing"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/format/avro"
)

// avroParts returns a file's header, and a block for each value.
func avroParts(column string, t *types.Type, values ...any) (header string, blocks []string) {
	layout := avro.NewLayout([]types.Field{{Name: column, Type: t}}, "null")
	for _, value := range values {
		encoder := layout.NewEncoder()
		must(0, encoder.Write(&vec.Batch{Columns: []*vec.Vector{vec.Of(t, value)}, Len: 1}))
		must(encoder.Seal())
		blocks = append(blocks, string(encoder.Bytes()))
	}
	return string(layout.Header), blocks
}

func TestAvroSchemasDiffer(t *testing.T) {
	dir := t.TempDir()
	header, blocks := avroParts("n", types.Int, int32(1))
	put(t, filepath.Join(dir, "a.avro"), header+blocks[0], 1)
	header, blocks = avroParts("N", types.BigInt, int64(1<<40))
	put(t, filepath.Join(dir, "b.avro"), header+blocks[0], 2)
	must(start(t, dir, "", []string{"format=avro", "static=true"})).expect(`{"n":1} {"n":1099511627776}`)
	expectError(t, must(start(t, dir, "n INT", []string{"format=avro"})).next(), "record 1 of the block", "b.avro", "range of INT")
	expectError(t, must(start(t, dir, "x INT", []string{"format=avro"})).next(), "none of the table's columns")
}

func TestAvroDamage(t *testing.T) {
	header, blocks := avroParts("n", types.Int, int32(1), int32(2), int32(3), int32(4), int32(5))
	badLength, badUnion := "\x02\x06"+blocks[1][2:], "\x02\x04\x08"+blocks[3][3:]
	path := put(t, filepath.Join(t.TempDir(), "a.avro"), header+blocks[0]+badLength+blocks[2]+badUnion+blocks[4]+blocks[0][:5], 1)
	expectError(t, must(start(t, path, "n INT", []string{"format=avro"})).next(), "a.avro", "the block at byte", "damaged")
	q := must(start(t, path, "n INT", []string{"format=avro", "mode=DROPMALFORMED"}))
	if q.expect(`{"n":1} {"n":3} {"n":5}`); len(q.rejected) != 3 || q.rejected[0].Offset != int64(len(header+blocks[0])) {
		t.Errorf("rejected: %+v", q.rejected)
	}
}
