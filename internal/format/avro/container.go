package avro

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/format"
)

const (
	magic    = "Obj\x01"
	syncSize = 16
)

var errCutShort = errors.New("the file ends in it, so it was cut short or is still being written")

// File walks over the blocks of a container file.
//
// An error from reading a file is the fault of its contents, unless it came from the io.ReaderAt.
type File struct {
	Schema *Schema
	codec  Codec
	sync   []byte
	source *io.SectionReader
	in     *bufio.Reader
	size   int64
}

// Open reads the header of a file, and stops at its first block.
func Open(in io.ReaderAt, size int64) (*File, error) {
	f := &File{source: io.NewSectionReader(in, 0, size), size: size, codec: codecNull}
	f.in = bufio.NewReaderSize(f.source, int(min(size, 256<<10)))
	if start, err := f.take(nil, int64(len(magic))); fault.As(err) != nil {
		return nil, err
	} else if string(start) != magic {
		return nil, errors.New("it is not an Avro container file")
	}
	schema, err := f.readMetadata()
	if err == nil {
		f.sync, err = f.take(nil, syncSize)
	}
	if err != nil {
		return nil, fmt.Errorf("its header: %w", err)
	}
	if !slices.Contains(readableCodecs, f.codec) {
		return nil, fmt.Errorf("its codec '%s' is not one of %v", format.Excerpt([]byte(f.codec), 30), readableCodecs)
	}
	if f.Schema, err = ParseSchema(schema); err != nil {
		return nil, fmt.Errorf("its schema: %s", err.Error())
	}
	return f, nil
}

func (f *File) readMetadata() (schema string, err error) {
	var key, value []byte
	for {
		count, err := f.long()
		if count < 0 && err == nil {
			count = -count
			_, err = f.long()
		}
		if count == 0 || err != nil {
			return schema, err
		}
		for range count { // each turn takes bytes of the file
			if key, err = f.bytes(key[:0]); err == nil {
				value, err = f.bytes(value[:0])
			}
			switch {
			case err != nil:
				return "", err
			case string(key) == "avro.schema":
				schema = string(value)
			case string(key) == "avro.codec":
				f.codec = Codec(value)
			}
		}
	}
}

// Offset is the byte at which the next block starts.
func (f *File) Offset() int64 {
	read, _ := f.source.Seek(0, io.SeekCurrent) // cannot fail
	return read - int64(f.in.Buffered())
}

func cutShort(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errCutShort
	}
	return err
}

func (f *File) long() (int64, error) {
	n, err := binary.ReadVarint(f.in)
	return n, cutShort(err)
}

func (f *File) bytes(dst []byte) ([]byte, error) {
	n, err := f.long()
	if err != nil {
		return dst, err
	}
	return f.take(dst, n)
}

// take appends the next n bytes to dst.
func (f *File) take(dst []byte, n int64) ([]byte, error) {
	switch {
	case n < 0:
		return dst, fmt.Errorf("it claims %d bytes", n)
	case n > f.size-f.Offset():
		return dst, errCutShort
	case n > maxBlockSize:
		return dst, errLargeBlock
	}
	dst = slices.Grow(dst, int(n))[:len(dst)+int(n)]
	_, err := io.ReadFull(f.in, dst[len(dst)-int(n):])
	return dst, cutShort(err)
}

// Block is some records as a file stores them.
type Block struct {
	Offset   int64 // in the file
	Count    int64
	codec    Codec
	from, to int // in the buffer that it was read into
}

// Next appends the next block's data to buffer. After an error, SkipTo finds the block after it.
func (f *File) Next(buffer []byte) (block Block, _ []byte, err error) {
	block = Block{Offset: f.Offset(), codec: f.codec, from: len(buffer)}
	if block.Count, err = f.long(); err == nil {
		buffer, err = f.bytes(buffer)
	}
	if block.to = len(buffer); err == nil {
		buffer, err = f.take(buffer, syncSize)
	}
	if err == nil && (block.Count < 0 || !bytes.Equal(buffer[block.to:], f.sync)) {
		err = errors.New("it is damaged")
	}
	if err != nil {
		return block, buffer[:block.from], err
	}
	return block, buffer[:block.to], nil
}

// SkipTo moves to the first block that starts at offset or later, or to the end of the file.
func (f *File) SkipTo(offset int64) error {
	if _, err := f.source.Seek(max(0, offset-syncSize), io.SeekStart); err != nil {
		return err
	}
	f.in.Reset(f.source)
	for {
		window, err := f.in.Peek(f.in.Size())
		pass := len(window) - syncSize + 1
		switch at := bytes.Index(window, f.sync); {
		case at >= 0:
			_, err = f.in.Discard(at + syncSize)
			return err
		case errors.Is(err, io.EOF):
			_, err = f.in.Discard(len(window))
			return err
		case err != nil:
			return err
		}
		if _, err := f.in.Discard(pass); err != nil {
			return err
		}
	}
}

// BlockReader decodes blocks, one at a time. It serves one goroutine.
type BlockReader struct {
	inflater
	cursor cursor
	plan   *Plan
	start  int // of the last record
}

// Start begins a block that was read into buffer.
func (r *BlockReader) Start(plan *Plan, block Block, buffer []byte) error {
	data, err := r.inflate(block.codec, buffer[block.from:block.to])
	if err == nil && block.Count > max(int64(len(data)), format.MaxRecordSize/emptyCost) {
		err = fmt.Errorf("it claims %d records in %d bytes", block.Count, len(data))
	}
	r.plan, r.cursor = plan, cursor{data: data}
	return err
}

// Read appends one value to each of out, and returns the record's size. With bad, a value did not fit its column.
// With an error, the rest of the block cannot be read.
func (r *BlockReader) Read(out []*vec.Vector) (size int, bad *format.RecordError, err error) {
	r.start = r.cursor.at
	if r.plan.decode(&r.cursor, out); r.cursor.broken != nil {
		return 0, nil, r.cursor.broken
	}
	return r.cursor.extra, r.cursor.bad, nil
}

// Record returns the bytes of the last record.
func (r *BlockReader) Record() []byte { return r.cursor.data[r.start:r.cursor.at] }

// Finish checks that the block's records took all its bytes.
func (r *BlockReader) Finish() error {
	if left := r.cursor.left(); left > 0 {
		return fmt.Errorf("%d bytes follow its last record", left)
	}
	return nil
}
