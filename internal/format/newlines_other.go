//go:build !amd64 || purego

package format

func findNewlines(found []uint16, text []byte) int { return findNewlinesPortably(found, text) }
