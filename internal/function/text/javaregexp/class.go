package javaregexp

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// class is a set of characters as ranges, which are in order and apart.
type class [][2]rune

// spans returns the class of the ranges that each two characters of bounds give.
func spans(bounds string) class {
	var c class
	for pair := range slices.Chunk([]rune(bounds), 2) {
		c = append(c, [2]rune(pair))
	}
	return union(c)
}

func fromTables(tables ...*unicode.RangeTable) class {
	var c class
	add := func(low, high, stride rune) {
		for ; stride > 1 && low < high; low += stride {
			c = append(c, [2]rune{low, low})
		}
		c = append(c, [2]rune{low, high})
	}
	for _, table := range tables {
		for _, r := range table.R16 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
		for _, r := range table.R32 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
	}
	return union(c)
}

func union(classes ...class) class {
	all := slices.Concat(classes...)
	slices.SortFunc(all, func(a, b [2]rune) int { return cmp.Compare(a[0], b[0]) })
	var merged class
	for _, r := range all {
		if last := len(merged) - 1; last >= 0 && r[0] <= merged[last][1]+1 {
			merged[last][1] = max(merged[last][1], r[1])
		} else {
			merged = append(merged, r)
		}
	}
	return merged
}

func (c class) negated() class {
	var others class
	next := rune(0)
	for _, r := range c {
		if r[0] > next {
			others = append(others, [2]rune{next, r[0] - 1})
		}
		next = r[1] + 1
	}
	if next <= unicode.MaxRune {
		others = append(others, [2]rune{next, unicode.MaxRune})
	}
	return others
}

func (c class) intersected(other class) class { return union(c.negated(), other.negated()).negated() }

// folded adds the other letter cases of c's ASCII letters or, if anyScript is set, of all its letters.
func (c class) folded(anyScript bool) class {
	last := 'z'
	if anyScript {
		last = rune(unicode.CaseRanges[len(unicode.CaseRanges)-1].Hi)
	}
	var others class
	for _, span := range c {
		for r := span[0]; r <= min(span[1], last); r++ {
			for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
				if other <= last {
					others = append(others, [2]rune{other, other})
				}
			}
		}
	}
	return union(c, others)
}

// String spells c so that both engines read it alike.
func (c class) String() string {
	if len(c) == 0 {
		return `[^\x{0}-\x{10ffff}]`
	} else if len(c) == 1 && c[0][0] == c[0][1] {
		return fmt.Sprintf(`\x{%x}`, c[0][0])
	}
	spelled := []byte{'['}
	for _, r := range c {
		spelled = fmt.Appendf(spelled, `\x{%x}-\x{%x}`, r[0], r[1])
	}
	return string(spelled) + "]"
}

var (
	anything    = class{{0, unicode.MaxRune}}
	terminators = spans("\n\n\r\r\u0085\u0085\u2028\u2029")
	vertical    = spans("\n\r\u0085\u0085\u2028\u2029")
	horizontal  = spans("\t\t  \u00a0\u00a0\u1680\u1680\u180e\u180e\u2000\u200a\u202f\u202f\u205f\u205f\u3000\u3000")
)

// posix has the ASCII classes, and those that the escapes \d, \s and \w stand for.
var posix = map[string]string{
	"Lower": "az", "Upper": "AZ", "ASCII": "\x00\x7f", "Alpha": "azAZ", "Digit": "09", "Alnum": "azAZ09",
	"Punct": "!/:@[`{~", "Graph": "!~", "Print": " ~", "Blank": "  \t\t", "Cntrl": "\x00\x1f\x7f\x7f",
	"XDigit": "09afAF", "Space": "  \t\r", "Word": "azAZ09__",
}

// binaryProperty returns the class of a name such as Alphabetic, or of a POSIX name in its Unicode meaning.
func binaryProperty(name string) (class, bool) {
	alphabetic := []*unicode.RangeTable{unicode.L, unicode.Nl, unicode.Other_Alphabetic}
	tables, known := map[string][]*unicode.RangeTable{
		"ALPHABETIC": alphabetic, "ALPHA": alphabetic, "LETTER": {unicode.L}, "DIGIT": {unicode.Nd},
		"ALNUM": append(alphabetic[:3:3], unicode.Nd), "LETTERORDIGIT": {unicode.L, unicode.Nd},
		"WORD":      append(alphabetic[:3:3], unicode.M, unicode.Nd, unicode.Pc, unicode.Join_Control),
		"LOWERCASE": {unicode.Ll, unicode.Other_Lowercase}, "LOWER": {unicode.Ll, unicode.Other_Lowercase},
		"UPPERCASE": {unicode.Lu, unicode.Other_Uppercase}, "UPPER": {unicode.Lu, unicode.Other_Uppercase},
		"TITLECASE": {unicode.Lt}, "IDEOGRAPHIC": {unicode.Ideographic}, "CONTROL": {unicode.Cc}, "CNTRL": {unicode.Cc},
		"PUNCTUATION": {unicode.P}, "PUNCT": {unicode.P}, "WHITESPACE": {unicode.White_Space}, "SPACE": {unicode.White_Space},
		"HEXDIGIT": {unicode.Nd, unicode.Hex_Digit}, "XDIGIT": {unicode.Nd, unicode.Hex_Digit},
	}[strings.ToUpper(strings.ReplaceAll(name, "_", ""))]
	return fromTables(tables...), known
}

// blocks has the Unicode blocks that patterns commonly name.
var blocks = map[string]string{
	"BASICLATIN": "\x00\x7f", "LATIN1SUPPLEMENT": "\u0080\u00ff", "COMBININGDIACRITICALMARKS": "\u0300\u036f",
	"GREEK": "\u0370\u03ff", "CYRILLIC": "\u0400\u04ff", "HEBREW": "\u0590\u05ff", "ARABIC": "\u0600\u06ff",
	"HIRAGANA": "\u3040\u309f", "KATAKANA": "\u30a0\u30ff", "CJKUNIFIEDIDEOGRAPHS": "\u4e00\u9fff",
	"EMOTICONS": "\U0001f600\U0001f64f",
}

// property returns the class of \p{name}.
func property(name string, unicodeClasses bool) (class, bool) {
	if key, value, ok := strings.Cut(name, "="); ok {
		prefix := map[string]string{"sc": "Is", "script": "Is", "blk": "In", "block": "In"}[strings.ToLower(key)]
		return property(prefix+value, unicodeClasses)
	}
	if block, ok := strings.CutPrefix(name, "In"); ok {
		bounds, known := blocks[strings.ToUpper(strings.NewReplacer("_", "", " ", "", "-", "").Replace(block))]
		return spans(bounds), known
	}
	if name == "javaWhitespace" {
		return spans("\t\r\x1c \u1680\u1680\u2000\u2006\u2008\u200a\u2028\u2029\u205f\u205f\u3000\u3000"), true
	} else if method, ok := strings.CutPrefix(name, "java"); ok {
		return binaryProperty(method)
	}
	name, prefixed := strings.CutPrefix(name, "Is")
	if c, known := binaryProperty(name); known && (prefixed || unicodeClasses) {
		return c, true
	}
	if table := unicode.Categories[name]; table != nil {
		return fromTables(table), true
	}
	for script, table := range unicode.Scripts {
		if prefixed && strings.EqualFold(script, name) {
			return fromTables(table), true
		}
	}
	bounds, known := posix[name]
	return spans(bounds), known
}
