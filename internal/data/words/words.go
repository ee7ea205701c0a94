// Package words puts together the texts that describe plans.
package words

import (
	"strings"

	"github.com/mbatch-engine/mbatch/internal/data/each"
)

// List spells each item, with commas between them.
func List[T any](items []T, spell func(T) string) string {
	return strings.Join(each.Map(items, spell), ", ")
}

// If returns text if the condition holds, and else "".
func If(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

// Shorten cuts a text off after so many characters, and marks that with dots.
func Shorten(text string, longest int) string {
	if runes := []rune(text); len(runes) > longest {
		return string(runes[:longest]) + "..."
	}
	return text
}
