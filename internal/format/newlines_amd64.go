//go:build !purego

package format

import "golang.org/x/sys/cpu"

// A search for each line's end costs a wrong guess of the processor for each line, which one pass over the block does not.
func findNewlines(found []uint16, text []byte) int {
	if len(text) == newlineBlock && cpu.X86.HasAVX2 && cpu.X86.HasBMI1 {
		return findNewlinesAVX2(found, text)
	}
	return findNewlinesPortably(found, text)
}

// findNewlinesAVX2 is findNewlinesPortably for a whole block. It may write two places past the list.
//
//go:noescape
func findNewlinesAVX2(found []uint16, text []byte) int
