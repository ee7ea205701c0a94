package source

import (
	"path"
	"strings"
	"unicode"
)

// family returns a name without the suffixes that writers and rotation add: a.log.2.gz, a.log-20240229 and a.tmp are all a.
// A number that follows no other suffix stays, as it tells files apart.
func family(name string) string {
	for {
		rest := trimNumber(name)
		suffix := path.Ext(rest)
		if len(suffix) < 2 || !unicode.IsLetter(rune(suffix[1])) || suffix == path.Base(rest) {
			return name
		}
		name = strings.TrimSuffix(rest, suffix)
	}
}

func trimNumber(name string) string { return strings.TrimRight(name, "0123456789.-_") }

func trimSuffix(name string) string { return strings.TrimSuffix(name, path.Ext(name)) }

// areRelated reports whether one name looks like the temporary, rotated or compressed form of another.
func areRelated(a, b string) bool {
	return a != b && family(a) == family(b) && (trimSuffix(a) == trimSuffix(b) ||
		strings.HasPrefix(a, trimNumber(trimCompression(b))) || strings.HasPrefix(b, trimNumber(trimCompression(a))))
}

func trimCompression(name string) string {
	switch path.Ext(name) {
	case ".gz", ".zst", ".bz2":
		return trimSuffix(name)
	}
	return name
}
