package javaregexp

import (
	"regexp/syntax"
	"strings"
	"unicode/utf8"
)

// landmark is a fixed text that every match has within reach bytes of its start. A search begins just before it.
type landmark struct {
	text  string
	reach int
}

// unbounded is a length beyond which a landmark would not help.
const unbounded = 1 << 16

func landmarkOf(tree *syntax.Regexp) (best landmark) {
	if tree.Op != syntax.OpConcat {
		return best
	}
	reach := 0
	for _, part := range tree.Sub {
		if text := fixedText(part); len(text) > len(best.text) && reach < unbounded {
			best = landmark{text, reach}
		}
		reach += longestMatch(part)
	}
	return best
}

// longestMatch bounds the bytes that a pattern matches.
func longestMatch(tree *syntax.Regexp) (length int) {
	switch tree.Op {
	case syntax.OpStar, syntax.OpPlus, syntax.OpRepeat:
		return unbounded
	case syntax.OpCharClass, syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return utf8.UTFMax
	case syntax.OpLiteral:
		return utf8.UTFMax * len(tree.Rune)
	}
	for _, part := range tree.Sub {
		length += longestMatch(part)
	}
	return length
}

// skip returns how many bytes of text no match starts in.
func (l landmark) skip(text string) int {
	at := max(strings.Index(text, l.text)-l.reach, 0)
	for at > 0 && !utf8.RuneStart(text[at]) {
		at--
	}
	return at
}
