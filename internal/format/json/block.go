package json

import "unsafe"

const (
	// blockBytes is about how much text is shredded at once: it is still cached, with its index, when its columns are read.
	blockBytes = 16 << 10
	// blockRoom bounds a block, whose places are 16 bits.
	blockRoom = 1 << 16
	// blockStart means that no value is at place 0.
	blockStart = 1
	// nowhere is the place after what cannot be walked. Nothing that may follow a value is there, so the failure passes itself on.
	nowhere = 0
)

// block is the text of some records, each followed by a zero byte, and its index. The index gives the end of each string
// without a search, so that the processor can work on many members at once.
//
// Its methods take the place i where something starts and the first entry k of the index from there on. They return
// both for the place after it, or nowhere. They accept only standard JSON, and of white space little more than that before a key or a value.
type block struct {
	text  [blockRoom + padding]byte
	index [blockRoom + padding]uint16
	ends  []int // of the records
	ascii bool
}

// fill takes as many of the first records as there is room for.
func (b *block) fill(records [][]byte) {
	at, ends := blockStart, b.ends[:0]
	var run []byte // records that are one byte apart, as the lines of a file are, and so take one copy
	for _, record := range records {
		if at > blockBytes || at+len(record) >= blockRoom || len(record) == 0 {
			break
		}
		if n := len(run) + 1; n+len(record) <= cap(run) && &run[:n+1][n] == &record[0] {
			run = run[:n+len(record)]
		} else {
			copy(b.text[at-n:], run)
			run = record
		}
		ends = append(ends, at+len(record))
		at += len(record) + 1
	}
	copy(b.text[at-len(run)-1:], run)
	for _, end := range ends {
		b.text[end] = 0
	}
	b.ends = ends
	clear(b.text[at:][:indexStep])
	b.ascii = indexers[0](b.index[:], b.text[:(at+indexStep-1)&-indexStep])
}

func newBlock() *block {
	b := new(block)
	copy(b.text[:blockStart], "#") // which has no entry in the index
	return b
}

// The loads below need no bounds: every walk ends at the zero after its record, and both arrays go on past the last.

func (b *block) at(i int) byte { return *(*byte)(unsafe.Add(unsafe.Pointer(&b.text), i)) }

func (b *block) word(i int) uint64 { return wordAt(unsafe.Pointer(&b.text), i) }

func (b *block) entry(k int) int { return int(*(*uint16)(unsafe.Add(unsafe.Pointer(&b.index), 2*k))) }

// space steps over one, if it is there.
func (b *block) space(i int) int {
	if b.at(i) == ' ' {
		return i + 1
	}
	return i
}

// endsKey reports whether a quote and a colon are at i.
func (b *block) endsKey(i int) bool {
	return *(*uint16)(unsafe.Add(unsafe.Pointer(&b.text), i)) == '"'|':'<<8
}

// skip checks any value and steps over it.
func (b *block) skip(i, k int) (int, int) {
	inObject := uint64(1) // a bit for each bracket that is open, below a leading 1
value:
	switch c := b.at(i); {
	case c == '"':
		for k++; b.at(b.entry(k)) != '"'; k++ {
			switch i = b.entry(k); {
			case b.at(i) != '\\':
				return nowhere, 0
			case b.at(i+1) == '"' || b.at(i+1) == '\\':
				k++
			case b.at(i+1) == 'u' && codeOf(b.word(i+2)) >= 0:
			case escapes[b.at(i+1)] == 0:
				return nowhere, 0
			}
		}
		i, k = b.entry(k)+1, k+1
	case c|0x20 == '{': // or '['
		if i++; b.at(i) == c+2 {
			i++
			break
		}
		if inObject = inObject<<1 | uint64(c>>5&1); inObject>>32 != 0 {
			return nowhere, 0
		}
		goto item
	case isDigit(c) || c == '-':
		if n := b.digits(i); uint(n-1) < 7 && c != '0' && b.at(i+n) == ',' { // the commonest number spares a call
			i += n
		} else if i, _ = skipNumber(b.text[:], i); i == nowhere {
			return nowhere, 0
		}
	case uint32(b.word(i)) == nullWord || uint32(b.word(i)) == trueWord:
		i += 4
	case c == 'f' && uint32(b.word(i+1)) == falseWord:
		i += 5
	case c == ' ':
		i++
		goto value
	default:
		return nowhere, 0
	}
	for ; inObject > 1; i, inObject = i+1, inObject>>1 {
		if c := b.at(i); c == ',' {
			i = b.space(i + 1)
			goto item
		} else if c != ']'|byte(inObject&1)<<5 {
			return nowhere, 0
		}
	}
	return i, k
item:
	if inObject&1 != 0 {
		if end := b.entry(k + 1); b.at(i) == '"' && b.endsKey(end) {
			i, k = end+2, k+2
		} else if i, k = b.escapedKey(i, k); i == nowhere {
			return nowhere, 0
		}
	}
	goto value
}

// escapedKey steps over any key and its colon.
func (b *block) escapedKey(i, k int) (int, int) {
	if b.at(i) == '"' {
		if i, k = b.skip(i, k); b.at(i) == ':' {
			return i + 1, k
		}
	}
	return nowhere, 0
}

// digits counts those from i on, up to eight.
func (b *block) digits(i int) int { return firstMarked(notDigits(b.word(i))) }
