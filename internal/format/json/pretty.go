package json

import "strings"

// AppendPretty appends what a Writer wrote as Spark's option 'pretty' lays it out:
// a line for each field, and arrays in line.
func AppendPretty(dst, compact []byte) []byte {
	var open []byte
	depth := 0
	// gap appends what comes between two tokens of the innermost array or object.
	gap := func(empty bool) {
		if empty || open[len(open)-1] == '[' {
			dst = append(dst, ' ')
		} else {
			dst = append(append(dst, '\n'), strings.Repeat("  ", depth)...)
		}
	}
	for i := 0; i < len(compact); i++ {
		switch c := compact[i]; c {
		case '"':
			start := i
			for i++; compact[i] != '"'; i++ {
				if compact[i] == '\\' {
					i++
				}
			}
			dst = append(dst, compact[start:i+1]...)
		case '{', '[':
			if dst, open = append(dst, c), append(open, c); c == '{' {
				depth++
			}
			if compact[i+1] != c+2 {
				gap(false)
			}
		case '}', ']':
			if c == '}' {
				depth--
			}
			gap(compact[i-1] == c-2)
			dst, open = append(dst, c), open[:len(open)-1]
		case ',':
			dst = append(dst, c)
			gap(false)
		case ':':
			dst = append(dst, " : "...)
		default:
			dst = append(dst, c)
		}
	}
	return dst
}
