// Package words puts together the texts that describe plans.
package words

import (
	"strings"

	"github.com/mbatch-engine/mbatch/internal/data/each"
)

func List[T any](items []T, spell func(T) string) string {
	return strings.Join(each.Map(items, spell), ", ")
}

func If(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func Shorten(text string, longest int) string {
	if runes := []rune(text); len(runes) > longest {
		return string(runes[:longest]) + "..."
	}
	return text
}
