package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"testing"
)

func TestDeepFooter(t *testing.T) {
	// The unknown field 15 holds structs in structs, or lists in lists.
	for _, nest := range [][2]byte{{0xfc, 0x1c}, {0xf9, 0x19}} {
		footer := append([]byte{nest[0]}, bytes.Repeat(nest[1:], 20<<20)...)
		file := append(binary.LittleEndian.AppendUint32(append([]byte(magic), footer...), uint32(len(footer))), magic...)
		if _, err := Open(bytes.NewReader(file), int64(len(file))); !errors.Is(err, errThrift) {
			t.Errorf("got %v", err)
		}
	}
}
