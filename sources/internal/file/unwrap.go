package file

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"context"
	"io"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/format"
)

// headSize is how much of a file's start tells its layout. A longer first line is read whole, up to longestHead.
const (
	headSize    = 32 << 10
	longestHead = 4 << 20
)

// textFile is an open file, seen as UTF-8 text with lines that end in \n.
type textFile struct {
	in      *input
	reader  io.Reader
	closers []io.Closer
	plain   bool // the text is the file's own bytes, so it can be read from any place
	layout  *format.Layout
	offset  int64 // of the first record

	ahead *chunk // text that is read and not yet cut; at first, the head
	lines int64  // how many end before ahead
	ended bool   // nothing follows ahead
}

func (t *textFile) close() {
	for _, closer := range t.closers {
		closer.Close()
	}
	chunks.Put(t.ahead)
}

func (f *textFormat) openText(ctx context.Context, in *input) (*textFile, error) {
	file, err := in.open(ctx)
	if err != nil {
		return nil, err
	}
	t := &textFile{
		in: in, reader: io.NewSectionReader(file, 0, file.Size()), closers: []io.Closer{file},
		plain: true, ahead: chunks.Get().(*chunk),
	}
	if err := t.unwrap(f.encoding); err != nil {
		t.close()
		return nil, in.readFailure(err)
	}
	layout, bad := f.Begin(format.Head{
		Text: t.ahead.text, Whole: t.ended, Fields: in.projection.Fields,
		Warn: func(message string) { in.once(message, "%s: %s", in.path, message) },
		Tail: func() []byte { return t.tail(file) },
	})
	if bad != nil {
		t.close()
		return nil, fault.Data("MALFORMED_RECORD_IN_PARSING", "cannot read %s: %w", in.path, bad).WithHint("%s", bad.Hint)
	}
	t.layout, t.lines = layout, int64(bytes.Count(t.ahead.text[:layout.Skip], newline))
	t.ahead.drop(layout.Skip)
	t.offset = t.ahead.offset
	return t, nil
}

// tail returns the end of the text, or nothing if that would take reading all of it.
func (t *textFile) tail(file io.ReaderAt) []byte {
	if !t.plain {
		return nil
	}
	end := make([]byte, min(t.in.to, 4<<10))
	n, _ := file.ReadAt(end, t.in.to-int64(len(end))) // reading the records reports any failure
	return end[:n]
}

// unwrap reads the head, and takes off each layer that its first bytes show.
func (t *textFile) unwrap(charset encoding.Encoding) error {
	if err := t.readHead(); err != nil {
		return err
	}
	if err := t.through(t.decompressor()); err != nil {
		return err
	}
	if err := t.refuseBinary(); err != nil {
		return err
	}
	if charset = encodingOf(t.ahead.text, charset); charset != unicode.UTF8 {
		decoder := strictDecoder{charset.NewDecoder()}
		if err := t.through(func(r io.Reader) (io.Reader, error) { return transform.NewReader(r, decoder), nil }); err != nil {
			return err
		}
	}
	if text := t.ahead.text; !bytes.Contains(text, newline) && bytes.Contains(bytes.TrimSuffix(text, []byte("\r")), []byte("\r")) {
		if err := t.through(func(r io.Reader) (io.Reader, error) { return returnsAsNewlines{r}, nil }); err != nil {
			return err
		}
	}
	if bytes.HasPrefix(t.ahead.text, format.ByteOrderMark) {
		t.ahead.drop(len(format.ByteOrderMark))
	}
	return nil
}

func (t *textFile) readHead() error {
	t.ahead.reset(0)
	t.ended = false
	for size := headSize; ; size *= 2 {
		if err := t.fill(size); err != nil || t.ended || size >= longestHead || bytes.Count(t.ahead.text, newline) > 2 {
			return err
		}
	}
}

// through starts again, reading through a layer, unless that is nil.
func (t *textFile) through(layer func(io.Reader) (io.Reader, error)) (err error) {
	if layer == nil {
		return nil
	}
	whole := io.MultiReader(bytes.NewReader(bytes.Clone(t.ahead.text)), t.reader)
	if t.reader, err = layer(bufio.NewReaderSize(whole, 2*headSize)); err != nil {
		return err
	}
	t.plain = false
	return t.readHead()
}

// maxZstdWindow is what the zstd program allows by default, and bounds the memory that a file can ask for.
const maxZstdWindow = 128 << 20

func (t *textFile) decompressor() func(io.Reader) (io.Reader, error) {
	switch start := format.View(t.ahead.text); {
	case strings.HasPrefix(start, "\x1f\x8b"):
		return func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) }
	case strings.HasPrefix(start, "\x28\xb5\x2f\xfd"), strings.HasPrefix(start, "\x50\x2a\x4d\x18"):
		return func(r io.Reader) (io.Reader, error) {
			decoder, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
			if err == nil {
				t.closers = append(t.closers, decoder.IOReadCloser())
			}
			return decoder, err
		}
	case strings.HasPrefix(start, "BZh") && strings.HasPrefix(start[min(4, len(start)):], "1AY&SY"):
		return func(r io.Reader) (io.Reader, error) { return bzip2.NewReader(r), nil }
	}
	return nil
}

var binaryFiles = []struct{ magic, kind, remedy string }{
	{"PAR1\x15", "a Parquet file", "Set 'format' = 'parquet'."},
	{"Obj\x01", "an Avro file", "Set 'format' = 'avro'."},
	{"PK\x03\x04", "a zip archive or an Excel workbook", "Unpack it, or save it as CSV."},
	{"\xd0\xcf\x11\xe0", "an Excel workbook", "Save it as CSV."},
	{"\xfd7zXZ\x00", "compressed with xz", "Use gzip, zstd or bzip2."},
	{"\x04\x22\x4d\x18", "compressed with lz4", "Use gzip, zstd or bzip2."},
}

func (t *textFile) refuseBinary() error {
	for _, binary := range binaryFiles {
		if bytes.HasPrefix(t.ahead.text, []byte(binary.magic)) {
			return fault.Data("FAILED_READ_FILE", "cannot read %s as text: it is %s", t.in.path, binary.kind).
				WithHint("%s To leave such files out, set 'pathGlobFilter'.", binary.remedy)
		}
	}
	return nil
}

// returnsAsNewlines reads a file whose lines end in \r alone.
type returnsAsNewlines struct{ io.Reader }

func (r returnsAsNewlines) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	for i, c := range p[:n] {
		if c == '\r' {
			p[i] = '\n'
		}
	}
	return n, err
}
