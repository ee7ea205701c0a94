package javaregexp

import (
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"
)

// simple is a pattern that needs no engine: a fixed text, or one or more characters of a class.
// Any groups stand around the whole of it.
type simple struct {
	text    string
	ranges  []rune // the bounds of the class, in order
	ascii   [utf8.RuneSelf]bool
	repeats bool
}

func fixedText(tree *syntax.Regexp) string {
	if tree.Op != syntax.OpLiteral || tree.Flags&syntax.FoldCase != 0 || slices.ContainsFunc(tree.Rune, isUnsearchable) {
		return ""
	}
	return string(tree.Rune)
}

func isUnsearchable(r rune) bool { return r == utf8.RuneError || !utf8.ValidRune(r) }

// simplify returns nil unless the pattern is simple.
func simplify(tree *syntax.Regexp) *simple {
	for tree.Op == syntax.OpCapture {
		tree = tree.Sub[0]
	}
	s := &simple{text: fixedText(tree), repeats: tree.Op == syntax.OpPlus && tree.Flags&syntax.NonGreedy == 0}
	if s.repeats {
		tree = tree.Sub[0]
	}
	switch {
	case s.text != "":
		return s
	case tree.Op == syntax.OpCharClass:
		s.ranges = tree.Rune
	case len(tree.Rune) == 1 && fixedText(tree) != "":
		s.ranges = []rune{tree.Rune[0], tree.Rune[0]}
	default:
		return nil
	}
	for r := range s.ascii {
		s.ascii[r] = s.inRanges(rune(r))
	}
	return s
}

func (s *simple) inRanges(r rune) bool {
	i, found := slices.BinarySearch(s.ranges, r)
	return found || i%2 == 1
}

// find returns the bounds of the first match, or -1.
func (s *simple) find(text string) (from, to int) {
	if s.text != "" {
		from = strings.Index(text, s.text)
		return from, from + len(s.text)
	}
	from = -1
	for at, r := range text {
		member := r < utf8.RuneSelf && s.ascii[r] || r >= utf8.RuneSelf && s.inRanges(r)
		if from >= 0 && (!member || !s.repeats) {
			return from, at
		} else if from < 0 && member {
			from = at
		}
	}
	return from, len(text)
}

// requiredText returns the longest fixed text that is plainly in every match.
func requiredText(tree *syntax.Regexp) string {
	longest := fixedText(tree)
	if tree.Op == syntax.OpConcat || tree.Op == syntax.OpCapture || tree.Op == syntax.OpPlus {
		for _, part := range tree.Sub {
			if text := requiredText(part); len(text) > len(longest) {
				longest = text
			}
		}
	}
	return longest
}

// repeatsEmpty reports whether a loop's body can match the empty text. Java then ends the loop, and Go tries on.
func repeatsEmpty(tree *syntax.Regexp) bool {
	isLoop := tree.Op == syntax.OpStar || tree.Op == syntax.OpPlus || tree.Op == syntax.OpRepeat
	return isLoop && mayBeEmpty(tree.Sub[0]) || slices.ContainsFunc(tree.Sub, repeatsEmpty)
}

func mayBeEmpty(tree *syntax.Regexp) bool {
	switch tree.Op {
	case syntax.OpLiteral, syntax.OpCharClass, syntax.OpAnyChar, syntax.OpAnyCharNotNL, syntax.OpNoMatch:
		return false
	case syntax.OpStar, syntax.OpQuest:
		return true
	case syntax.OpRepeat:
		return tree.Min == 0 || mayBeEmpty(tree.Sub[0])
	case syntax.OpAlternate:
		return slices.ContainsFunc(tree.Sub, mayBeEmpty)
	default:
		return !slices.ContainsFunc(tree.Sub, func(part *syntax.Regexp) bool { return !mayBeEmpty(part) })
	}
}
