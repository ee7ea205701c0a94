package storage

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Within returns the names on the way down from folder to place, which are none if the two are one.
// It reports false if place lies elsewhere. Neither has to exist.
func Within(folder, place string) (names []string, ok bool) {
	rest, ok := strings.CutPrefix(Resolve(place)+"/", strings.TrimSuffix(Resolve(folder), "/")+"/")
	if !ok {
		return nil, false
	}
	return strings.FieldsFunc(rest, func(r rune) bool { return r == '/' }), true
}

// Resolve is Clean, with a local path made absolute and its links followed as far as it exists.
func Resolve(root string) string {
	root = Clean(root)
	whole, err := filepath.Abs(root)
	if err != nil || strings.Contains(root, "://") {
		return root
	}
	for above, below := whole, ""; above != filepath.Dir(above); {
		if target, err := filepath.EvalSymlinks(above); err == nil {
			return filepath.ToSlash(filepath.Join(target, below))
		}
		above, below = filepath.Dir(above), filepath.Join(filepath.Base(above), below)
	}
	return filepath.ToSlash(whole)
}

// IsGone reports whether an absolute, local path leads to nothing.
func IsGone(path string) bool {
	_, err := os.Stat(path)
	return filepath.IsAbs(path) && errors.Is(err, fs.ErrNotExist)
}
