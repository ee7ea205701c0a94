package variant

import (
	"github.com/mbatch-engine/mbatch/internal/data/decimal"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/fault"
)

// Join appends to dst the stored form of a value that another program encoded, once it has checked every part.
func Join(dst, metadata, value []byte) ([]byte, error) {
	keys, size := checkMetadata(metadata)
	room := len(value) // parts that overlap would make the work on a value exponential
	if size == 0 || len(metadata)+len(value) > MaxBytes || !(Value{metadata, value}).check(keys, 0, &room) {
		return dst, malformed()
	}
	return append(append(dst, metadata[:size]...), value...), nil
}

func malformed() error {
	return fault.Data("MALFORMED_VARIANT", "a VARIANT is damaged, over %d MiB or %d levels deep, or holds a type that SQL lacks",
		MaxBytes>>20, MaxDepth)
}

// checkMetadata returns a size of 0 if the metadata is malformed.
func checkMetadata(m []byte) (keys, size int) {
	if len(m) == 0 || m[0]&15 != version {
		return 0, 0
	}
	width := int(m[0]>>6) + 1
	if len(m) < 1+width {
		return 0, 0
	}
	keys = unsigned(m[1:], width)
	texts, end := 1+width*(keys+2), 0
	if texts > len(m) {
		return 0, 0
	}
	for i := range keys + 1 {
		next := unsigned(m[1+width*(i+1):], width)
		if next < end || texts+next > len(m) {
			return 0, 0
		}
		end = next
	}
	return keys, texts + end
}

func (v Value) check(keys, depth int, room *int) bool {
	if len(v.Data) == 0 || depth > MaxDepth || v.Data[0]&3 == primitive && primitives[v.Data[0]>>2].t == nil {
		return false
	}
	if v.Data[0]&3 < object {
		if *room -= v.scalarSize(); *room < 0 || v.scalarSize() > len(v.Data) {
			return false
		} else if v.Kind() != types.KindDecimal {
			return true
		}
		n, scale := v.unscaled()
		return scale <= types.MaxPrecision && decimal.Fits(n, types.MaxPrecision)
	}
	l := v.layout()
	if *room -= l.values; *room < 0 || l.values > len(v.Data) {
		return false
	}
	for i := range l.n {
		if l.values+unsigned(v.Data[l.offsets+i*l.offsetWidth:], l.offsetWidth) >= len(v.Data) ||
			l.idWidth > 0 && unsigned(v.Data[l.ids+i*l.idWidth:], l.idWidth) >= keys || !v.At(i).check(keys, depth+1, room) {
			return false
		}
	}
	return true
}
