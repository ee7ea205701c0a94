package format

import (
	"bytes"
	"slices"
	"strings"
	"testing"
)

func FuzzFrameLines(f *testing.F) {
	for _, seed := range []string{"\n", "\r\n", "a\r", "one\ntwo\r\n\nthree", strings.Repeat("x", 70) + "\n", "no end"} {
		f.Add([]byte(seed), true)
		f.Add([]byte(seed), false)
	}
	f.Fuzz(func(t *testing.T, part []byte, last bool) {
		text := bytes.Repeat(part, 1+2*newlineBlock/(len(part)+1)*2)
		var want []Span
		at := 0
		for line := range bytes.Lines(text) {
			if content, whole := bytes.CutSuffix(line, []byte("\n")); whole || last {
				want = append(want, Span{int32(at), int32(at + len(bytes.TrimSuffix(content, []byte("\r"))))})
				at += len(line)
			}
		}
		if got, framed := FrameLines(nil, text, last); framed != at || !slices.Equal(got, want) {
			t.Fatalf("%d lines in %d bytes, want %d in %d", len(got), framed, len(want), at)
		}
	})
}
