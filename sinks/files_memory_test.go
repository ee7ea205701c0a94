package sinks

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/data/memory"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/format/parquet"
)

func TestFilesWriteSmallerRowGroupsWhenThePoolIsFull(t *testing.T) {
	const chunks = 256
	schema := types.ArrowSchema([]types.Field{{Name: "n", Type: types.BigInt}})
	rowGroups := func(pool *memory.Pool) int {
		root, ctx, random := t.TempDir(), t.Context(), rand.New(rand.NewPCG(1, 2))
		output := must(Parquet{Path: root}.Open(ctx, connector.WriteSpec{
			Pipeline: "p", Schema: schema, Mode: connector.Append, Workers: 1, Reservation: pool.Reserve("the sink"),
		})).(connector.TransactionalOutput)
		defer output.Close()
		must(output.Fence(ctx))
		write := func(attempt string) (connector.Transaction, connector.Writer) {
			transaction := must(output.Begin(ctx, connector.Epoch{Attempt: attempt}))
			w := must(transaction.NewWriter())
			for range chunks {
				rows := vec.NewBatch([]*types.Type{types.BigInt})
				for ; rows.Len < vec.ChunkRows; rows.Len++ {
					vec.Append(rows.Columns[0], random.Int64())
				}
				if err := w.Write(rows.Record(schema), false); err != nil {
					t.Fatal(err)
				}
			}
			if held := pool.Reserved(); held == 0 || held > pool.Capacity() {
				t.Errorf("the sink holds %d bytes of %d", held, pool.Capacity())
			}
			return transaction, w
		}
		aborted, _ := write("a")
		if aborted.Abort(); pool.Reserved() != 0 {
			t.Errorf("an aborted epoch holds %d bytes", pool.Reserved())
		}
		transaction, w := write("b")
		if err := w.Close(); err != nil {
			t.Fatal(err)
		}
		if err := output.Commit(ctx, connector.Marker{Pipeline: "p", Attempt: "b"}, must(transaction.Prepare(ctx))); err != nil {
			t.Fatal(err)
		}
		file := must(os.Open(must(filepath.Glob(filepath.Join(root, "*.parquet")))[0]))
		defer file.Close()
		footer := must(parquet.Open(file, must(file.Stat()).Size()))
		if footer.Rows() != chunks*vec.ChunkRows {
			t.Errorf("the file has %d rows", footer.Rows())
		}
		return footer.RowGroups()
	}
	if roomy, tight := rowGroups(memory.NewPool(1<<30)), rowGroups(memory.NewPool(2<<20)); roomy != 1 || tight < 4 {
		t.Errorf("there are %d row groups with room, and %d without", roomy, tight)
	}
}
