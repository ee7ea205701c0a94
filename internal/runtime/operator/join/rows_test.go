package join

import (
	"encoding/binary"
	"fmt"
	"math"
	"testing"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/state"
)

// BenchmarkRowStoreAgainstOrdered does a join's work in both: each row reads its key's last rows, and is added after them.
func BenchmarkRowStoreAgainstOrdered(b *testing.B) {
	const rows, reach = 1 << 18, 4
	for _, perKey := range []int{2, 1000} {
		keyCount := rows / perKey
		run := func(b *testing.B, table *state.Table, step func(key uint32, at int64, r storedRow) (found int)) {
			column, r, found := vec.New(types.BigInt), encodeRow(nil, []*vec.Vector{vec.Of(types.String, fmt.Sprintf("%040d", 0))}, 0), 0
			var keys state.Keys
			for first := 0; first < rows; first += vec.ChunkRows {
				column.Reset(types.BigInt)
				for row := range vec.ChunkRows {
					vec.Append(column, int64((first+row)%keyCount))
				}
				keys.Encode([]*vec.Vector{column}, column.Len)
				ids, _ := table.Intern(&keys)
				for row, id := range ids {
					found += step(id, reach+int64((first+row)/keyCount), r)
				}
			}
			if found < rows/2 {
				b.Fatalf("%d rows were found", found)
			}
		}
		b.Run(fmt.Sprintf("%d a key/rowStore", perKey), func(b *testing.B) {
			for b.Loop() {
				s := newRowStore(state.Layout{}, 9)
				run(b, s.keys, func(key uint32, at int64, r storedRow) (found int) {
					s.scan(key, at-reach, math.MaxInt64, func(rowRef, storedRow) bool { found++; return true })
					r.setOrder(at)
					s.insert(key, r)
					return found
				})
			}
		})
		b.Run(fmt.Sprintf("%d a key/Ordered", perKey), func(b *testing.B) {
			for b.Loop() {
				keys, o, item := state.NewTable(state.Layout{}, 9), state.NewOrdered(state.Layout{}), []byte(nil)
				run(b, keys, func(key uint32, at int64, r storedRow) (found int) {
					item = binary.BigEndian.AppendUint64(item[:0], uint64(at-reach))
					o.ScanFrom(keys.OwnerOf(key), item, func([]byte, int64) bool { found++; return true })
					item = append(binary.BigEndian.AppendUint64(item[:0], uint64(at)), r.values()...)
					o.Add(keys.OwnerOf(key), item, 1)
					return found
				})
			}
		})
	}
}
