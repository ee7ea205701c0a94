package json

import (
	"unsafe"

	"github.com/mbatch-engine/mbatch/internal/data/datetime"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
)

// minute is the last ISO timestamp at one place but for its seconds. The next one mostly differs only in those.
type minute struct {
	known  bool
	words  [2]uint64 // its first sixteen bytes
	micros int64
	// Its zone is nothing, a Z or an offset. As the last bytes of a word, that is zone under zoneMask.
	zone, zoneMask uint64
	zoneLength     int
}

const minuteLength = len("2024-02-29T23:59")

// readTime appends a date or a timestamp, and reports whether the text is one. Two words can be loaded from any place in it.
func (d *Decoder) readTime(n *node, v *vec.Vector, text []byte) bool {
	start := unsafe.Pointer(unsafe.SliceData(text))
	if micros, ok := n.minute.read(start, len(text)); ok {
		vec.Append(v, micros)
		return true
	}
	if n.parse(v, text) != nil {
		return false
	}
	m := &n.minute
	if m.known = false; n.typ.Kind == types.KindDate || len(text) <= minuteLength || v.IsNull(v.Len-1) || !d.ReadsISO(text) {
		return true
	}
	*m = minute{known: true, words: [2]uint64{word(text, 0), word(text, 8)}}
	if offset := text[len(text)-len("+01:00"):]; text[len(text)-1] == 'Z' {
		m.zoneLength = 1
	} else if (offset[0] == '+' || offset[0] == '-') && offset[3] == ':' {
		m.zoneLength = len(offset)
	}
	m.zoneMask = ^(1<<(64-8*m.zoneLength) - 1)
	m.zone = word(text, len(text)-8) & m.zoneMask
	// The offset of a named zone may change within a minute.
	seconds, ok := m.read(start, len(text))
	m.known, m.micros = ok && (m.zoneLength > 0 || n.fixedZone), vec.Values[int64](v)[v.Len-1]-seconds
	return true
}

// read returns the value of a timestamp in this minute and zone, whose seconds have up to six decimals.
func (m *minute) read(text unsafe.Pointer, size int) (micros int64, ok bool) {
	decimals := size - m.zoneLength - minuteLength - len(":59.") // -1 if there is no point
	if uint(decimals+1) > 7 || !m.known {
		return 0, false
	}
	// Less their zeros, digits are their values.
	seconds := uint32(wordAt(text, minuteLength)) ^ (':' | '0'<<8 | '0'<<16 | '.'<<24)
	tens, units := byte(seconds>>8), byte(seconds>>16)
	if (wordAt(text, 0)^m.words[0])|(wordAt(text, 8)^m.words[1])|(wordAt(text, size-8)&m.zoneMask^m.zone)|uint64(byte(seconds)) != 0 || tens > 5 || units > 9 {
		return 0, false
	}
	if micros = m.micros + int64(tens*10+units)*datetime.Second; decimals < 0 {
		return micros, true
	}
	// As eight digits that start with two zeros, the decimals are microseconds.
	fraction := ((wordAt(text, minuteLength+4) ^ '0'*ones) & (1<<(8*decimals&63) - 1)) << 16
	return micros + int64(eightDigits(fraction, 8)), seconds>>24 == 0 && decimals > 0 && (fraction|(fraction+(0x7f-9)*ones))&highs == 0
}
