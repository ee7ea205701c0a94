package source

import (
	"bytes"
	"fmt"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"

	"github.com/mbatch-engine/mbatch/internal/format"
)

func findEncoding(name string) (encoding.Encoding, error) {
	if found, err := ianaindex.IANA.Encoding(name); err == nil && found != nil {
		return found, nil
	}
	if found, err := htmlindex.Get(name); err == nil {
		return found, nil
	}
	switch strings.ToUpper(name) { // which neither index has
	case "UTF-32", "UTF-32BE":
		return utf32.UTF32(utf32.BigEndian, utf32.UseBOM), nil
	case "UTF-32LE":
		return utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), nil
	}
	return nil, fmt.Errorf("'%s' is not a character set such as UTF-8, UTF-16LE, windows-1252 or Shift_JIS", name)
}

// encodingOf returns what a file's byte-order mark names, or else the option.
func encodingOf(head []byte, option encoding.Encoding) encoding.Encoding {
	switch start := format.View(head); {
	case bytes.HasPrefix(head, format.ByteOrderMark):
		return unicode.UTF8
	case strings.HasPrefix(start, "\xff\xfe\x00\x00"), strings.HasPrefix(start, "\x00\x00\xfe\xff"):
		return utf32.UTF32(utf32.BigEndian, utf32.UseBOM)
	case strings.HasPrefix(start, "\xff\xfe"), strings.HasPrefix(start, "\xfe\xff"):
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	}
	return option
}

// strictDecoder leaves bytes that are not UTF-8 where its decoder could only put U+FFFD,
// so that the record is a bad one, as it is in a file that needs no decoder.
type strictDecoder struct{ transform.Transformer }

var replacement = []byte("\ufffd")

func (d strictDecoder) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	written, read, err = d.Transformer.Transform(dst, src, atEOF)
	text := dst[:written]
	// UTF-16 and UTF-32 can spell that character itself.
	if n := bytes.Count(text, replacement); n > 0 && n > bytes.Count(src[:read], []byte("\xfd\xff"))+bytes.Count(src[:read], []byte("\xff\xfd")) {
		copy(text, bytes.ReplaceAll(text, replacement, []byte("\xff\xff\xff")))
	}
	return written, read, err
}
