package csv

import (
	"bytes"
	"regexp"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/format"
)

// A guard is the ' that keeps a spreadsheet from running text. Text that only looks guarded gets one too,
// so a reader can always take the first away.
const guard = '\''

// harmless is what starts with a sign and is no formula: a number, a phone number, or nothing but signs.
var harmless = regexp.MustCompile(`^(?:[-+]+|[-+][\d.,' ]+(?:[eE][-+]?\d+|%)?|\+[\d ()./-]+(?i:(?:x|ext\.?) ?\d+)?)$`)

// needsGuard reports whether a spreadsheet could run a text, once any guards are off it.
func needsGuard(text []byte) bool {
	if len(text) == 0 || text[0] < 0x80 && (text[0] > '@' || '0' <= text[0] && text[0] <= '9') {
		return false
	}
	text = bytes.TrimLeft(text, string(guard))
	if len(text) > 0 && (text[0] == '\t' || text[0] == '\r') {
		return true
	}
	trimmed := format.Trim(text)
	return strings.IndexAny(trimmed, "=+-@＝＋－＠") == 0 && !harmless.MatchString(trimmed)
}

func unguard(text []byte) []byte {
	if len(text) > 1 && text[0] == guard && needsGuard(text) {
		return text[1:]
	}
	return text
}

// hidesFormula reports whether a spreadsheet that assumes another separator would find a formula inside a cell.
func hidesFormula(cell []byte) bool {
	for i, c := range cell {
		if (c == ',' || c == ';' || c == '\t') && needsGuard(cell[i+1:min(len(cell), i+64)]) {
			return true
		}
	}
	return false
}
