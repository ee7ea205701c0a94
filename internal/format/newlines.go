package format

import "bytes"

// FrameLines is the Framer of one record on each line, empty ones included.
func FrameLines(records []Span, text []byte, last bool) ([]Span, int) {
	var found [newlineBlock + 2]uint16
	at := 0
	add := func(end, next int) {
		if end > at && text[end-1] == '\r' {
			end--
		}
		records, at = append(records, Span{int32(at), int32(end)}), next
	}
	for from := 0; from < len(text); from += newlineBlock {
		for _, place := range found[:findNewlines(found[:], text[from:min(from+newlineBlock, len(text))])] {
			add(from+int(place), from+int(place)+1)
		}
	}
	if last && at < len(text) {
		add(len(text), len(text))
	}
	return records, at
}

const newlineBlock = 4 << 10

// findNewlinesPortably lists their places in a block, and returns how many there are.
func findNewlinesPortably(found []uint16, text []byte) int {
	for n, at := 0, 0; ; n++ {
		next := bytes.IndexByte(text[at:], '\n')
		if next < 0 {
			return n
		}
		found[n], at = uint16(at+next), at+next+1
	}
}
