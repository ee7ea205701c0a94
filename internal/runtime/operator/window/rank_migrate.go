package window

import (
	"encoding/binary"

	"github.com/mbatch-engine/mbatch/internal/runtime/operator"
	"github.com/mbatch-engine/mbatch/internal/state"
)

func (o *top) Migrate(m *operator.Migration, tables []operator.Inheritance) {
	if m.Rows[0].IsIdentity() {
		return
	}
	recode := func(dst, list []byte) []byte {
		for len(list) > 0 {
			var stored []byte
			_, list = state.CutBytes(list)
			stored, list = state.CutBytes(list)
			row, _ := m.Rows[0].Decode(stored)
			dst = state.AppendBytes(state.AppendBytes(dst, o.appendOrdering(nil, row, 0)), row.Encode(nil, 0))
		}
		return dst
	}
	tables[0].Values[0].Recode, tables[0].Values[1].Recode = recode, recode
}

func (o *rank) Migrate(m *operator.Migration, tables []operator.Inheritance) {
	if recode := operator.Recoder(m.Rows[0]); recode != nil {
		tables[0].Values[1].Recode = func(dst, list []byte) []byte {
			for len(list) > 0 {
				var row []byte
				row, list = state.CutBytes(list)
				dst = state.AppendBytes(dst, recode(nil, row))
			}
			return dst
		}
	}
}

func (o *rank) Rewrite(m *operator.Migration) error {
	if m.Rows[0].IsIdentity() {
		return nil
	}
	recode := func(dst, item []byte) []byte {
		stored := operator.PayloadOf(item)
		row, _ := m.Rows[0].Decode(stored)
		dst = append(o.appendOrdering(dst, row, 0), item[len(item)-4-len(stored)-tieBreakerSize:][:tieBreakerSize]...)
		return binary.BigEndian.AppendUint32(row.Encode(dst, 0), uint32(len(dst)))
	}
	return o.partitions.VisitAll(func(ids []uint32) error {
		for _, id := range ids {
			o.rows.Rewrite(o.partitions.OwnerOf(id), recode)
		}
		return nil
	})
}
