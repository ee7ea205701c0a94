package operator

import (
	"encoding/binary"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
)

// Changes gathers rows to take back and rows to add. Those to take back were emitted in an earlier epoch, so they go first.
type Changes struct {
	out              Output
	Deletes, Inserts *vec.Batch
}

// NewChanges returns empty changes of rows with the given columns.
func NewChanges(out Output, columns []*types.Type) Changes {
	return Changes{out, vec.NewBatch(columns), vec.NewBatch(columns)}
}

// FlushIfFull flushes once there is a chunk of rows.
func (c *Changes) FlushIfFull() error {
	if c.Deletes.Len+c.Inserts.Len < vec.ChunkRows {
		return nil
	}
	return c.Flush()
}

func (c *Changes) Flush() error {
	c.Deletes.Deletes = true
	for _, b := range []*vec.Batch{c.Deletes, c.Inserts} {
		if b.Len > 0 {
			if err := c.out.Push(b); err != nil {
				return err
			}
		}
		b.Reset()
	}
	return nil
}

// SignOf is what each row of b adds to a count.
func SignOf(b *vec.Batch) int64 {
	if b.Deletes {
		return -1
	}
	return 1
}

// PayloadOf returns what follows the ordering in an item that ends with the ordering's length.
func PayloadOf(item []byte) []byte {
	end := len(item) - 4
	return item[binary.BigEndian.Uint32(item[end:]):end]
}
