package json

import "math/bits"

// stopBlock is how many bytes of text markStops takes at a time.
const stopBlock = 32

// markStopsPortably sets a bit for each byte of text that ends a plain run: a double quote, a backslash,
// and all but printable ASCII. The text has stopBlock bytes for each 4 of stops.
func markStopsPortably(stops, text []byte) {
	for i := range stops {
		w := word(text, 8*i)
		stops[i] = byte((specialBytes(w) | w&highs) * 0x02040810204081 >> 56)
	}
}

// specialBytes marks, exactly and in their high bit, the double quotes, backslashes and control characters of w.
func specialBytes(w uint64) uint64 {
	const lows = ^uint64(highs)
	low := w & lows
	return ^((low+(0x80-' ')*ones)&((low^'"'*ones)+lows)&((low^'\\'*ones)+lows) | w) & highs
}

// plainRun returns the end of the run of printable ASCII from i on that has no double quote or backslash.
// A string's end is thus found with no loop over its bytes, whose length the processor could not guess.
func (l *lexer) plainRun(i int) int {
	for ; ; i += 56 {
		if marks := word(l.stops, i>>3) >> (i & 7); marks != 0 {
			return i + bits.TrailingZeros64(marks)
		}
	}
}
