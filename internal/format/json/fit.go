package json

import "bytes"

// slack is the capacity that a record needs past its end, since it is read in blocks.
const slack = 32

// fitPortably returns how many of the first records fit the pieces, and puts their values in cells, record by record.
// A string that is not ASCII is odd.
func fitPortably(records [][]byte, pieces []piece, cells []cell) int {
	for n, record := range records {
		if cap(record)-len(record) < slack || len(record) > longestFit {
			return n
		}
		at := 0
		for i := range pieces {
			s := &pieces[i]
			if !bytes.HasPrefix(record[at:], s.text[:s.length]) {
				return n
			}
			if at += int(s.length); s.hasValue == 0 {
				continue
			}
			end, flag := endOfScalar(record, at)
			if end >= len(record) {
				return n
			}
			cells[0], cells, at = cell{uint32(at), uint32(end) | flag}, cells[1:], end
		}
		if at != len(record) {
			return n
		}
	}
	return len(records)
}

// endOfScalar returns len(record) or more for a value that has no end, or is bare and long.
func endOfScalar(record []byte, at int) (end int, flag uint32) {
	if at < len(record) && record[at] == '"' {
		return endOfString(record, at+1)
	}
	for end = at; end < len(record); end++ {
		if c := record[end]; end-at == pieceWidth {
			return len(record), 0
		} else if c == ',' || c == '}' || int8(c) <= ' ' {
			break
		} else if !isDigit(c) {
			flag = odd
		}
	}
	if end == at || record[at] == '0' && end-at > 1 {
		flag = odd
	}
	return end, flag
}

func endOfString(record []byte, i int) (end int, flag uint32) {
	for i < len(record) {
		w := word(record, i)
		marks := (stops(w, '"'*ones) | w) & highs
		if i += firstMarked(marks); marks == 0 || i >= len(record) {
			continue
		}
		if record[i] == '"' {
			return i + 1, flag
		}
		if flag = odd; record[i] == '\\' {
			i++
		}
		i++
	}
	return i, flag
}
