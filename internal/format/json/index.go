package json

import "math/bits"

// indexer lists the places of the double quotes, backslashes and control characters of a text, and reports whether it is
// all ASCII. The text is one or more whole steps. The index has room for all its places, and any numbers may follow the list.
type indexer func(index []uint16, text []byte) (ascii bool)

const indexStep = 64

// bitPlaces has, for each byte, the places of its set bits.
//
//nolint:unused // the assembly reads it
var bitPlaces = func() (table [256][8]uint16) {
	for b := range table {
		for n, rest := 0, uint8(b); rest != 0; n, rest = n+1, rest&(rest-1) {
			table[b][n] = uint16(bits.TrailingZeros8(rest))
		}
	}
	return table
}()

func indexTextPortably(index []uint16, text []byte) (ascii bool) {
	n, all := 0, uint64(0)
	for i := 0; i < len(text); i += 8 {
		w := word(text, i)
		for marks := specialBytes(w); marks != 0; marks &= marks - 1 {
			index[n] = uint16(i + firstMarked(marks))
			n++
		}
		all |= w
	}
	return all&highs == 0
}
