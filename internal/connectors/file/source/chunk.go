package source

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/format"
)

// chunkSize is how much text one worker takes at a time: some thousands of records, which still fit in its cache.
const chunkSize = 768 << 10

var newline = []byte("\n")

// chunk is whole records from one place in a file.
type chunk struct {
	text    []byte
	records []format.Span
	offset  int64 // where text starts in the file, after any decompression
	first   bool  // it has the file's first records
	// linesBefore counts the lines that end before text, which may take reading them.
	linesBefore func() (int64, error)
}

var chunks = sync.Pool{New: func() any { return &chunk{} }}

// reset lets go of a buffer that one huge record has stretched.
func (c *chunk) reset(offset int64) {
	if cap(c.text) > 4*chunkSize {
		c.text, c.records = nil, nil
	}
	*c = chunk{text: c.text[:0], records: c.records[:0], offset: offset}
}

// fill reads until text has the given size, and reports whether the end came first.
func (c *chunk) fill(r io.Reader, size int) (ended bool, err error) {
	c.text = slices.Grow(c.text, max(0, size-len(c.text)))
	for len(c.text) < size && err == nil {
		var n int
		n, err = r.Read(c.text[len(c.text):size])
		c.text = c.text[:len(c.text)+n]
	}
	if errors.Is(err, io.EOF) {
		return true, nil
	}
	return false, err
}

func (c *chunk) place(in *input, span format.Span) string {
	lines, err := c.linesBefore()
	if err != nil {
		return fmt.Sprintf("the record at byte %d of %s", c.offset+int64(span.From), in.path())
	}
	return fmt.Sprintf("line %d of %s", lines+int64(bytes.Count(c.text[:span.From], newline))+1, in.path())
}

// readLines makes c the lines of a plain file that start from byte from up to byte to.
func (c *chunk) readLines(ctx context.Context, in *input, text *textFile, from, to int64) error {
	file, err := in.open(ctx)
	if err != nil {
		return err
	}
	defer file.Close()
	first := from == text.offset
	if !first {
		from-- // a line starts at from if the byte before ends one
	}
	// The read starts with its page. On AMD's processors the kernel copies at a third of its speed to a place that is
	// just past the source's within a page, as the start of a buffer is for the byte before a page.
	const page = 4 << 10
	start := int(from % page)
	from -= int64(start)
	c.reset(from)
	c.first = first
	c.linesBefore = func() (int64, error) { return in.countLines(ctx, c.offset) }
	const usualLine = 4 << 10
	r, size := io.NewSectionReader(file, from, in.limit(file)-from), int(to-from)
	ended, err := c.fill(r, size+usualLine)
	if err != nil || len(c.text) < size {
		return in.readFailure(cmp.Or(err, io.ErrUnexpectedEOF))
	}
	if !first {
		skipped := bytes.IndexByte(c.text[start:size-1], '\n') + 1
		if start += skipped; skipped == 0 {
			return nil
		}
	}
	// A line past the limit is cut there, and the decoder refuses it.
	end := bytes.IndexByte(c.text[size-1:], '\n')
	for limit := size + format.MaxRecordSize + 2; end < 0 && !ended && len(c.text) < limit; {
		if ended, err = c.fill(r, min(2*len(c.text), limit)); err != nil {
			return err
		}
		end = bytes.IndexByte(c.text[size-1:], '\n')
	}
	if end >= 0 {
		c.text = c.text[:size+end]
	}
	c.records, _ = text.layout.Frame(c.records, c.text[start:], true)
	for i, span := range c.records {
		c.records[i] = format.Span{From: span.From + int32(start), To: span.To + int32(start)}
	}
	return nil
}

// countLines returns how many lines end in the first size bytes of the file.
func (in *input) countLines(ctx context.Context, size int64) (int64, error) {
	file, err := in.open(ctx)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	var c chunk
	lines, r := int64(0), io.NewSectionReader(file, 0, size)
	for ended := false; !ended && err == nil; c.reset(0) {
		ended, err = c.fill(r, chunkSize)
		lines += int64(bytes.Count(c.text, newline))
	}
	return lines, err
}

// readFailure names the file in an error that does not, such as a decompressor's.
func (in *input) readFailure(err error) error {
	if fault.As(err) != nil {
		return err
	}
	return fault.Data("FAILED_READ_FILE", "cannot read %s, which is damaged or incomplete: %w", in.path(), err).
		WithHint("Write files under a name that starts with . or _, and rename them once they are whole.")
}

// drop takes n bytes off the start of a chunk that has no records yet.
func (c *chunk) drop(n int) {
	c.text, c.offset = slices.Delete(c.text, 0, n), c.offset+int64(n)
}
