package records

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// maxInflated bounds one batch after decompression.
const maxInflated = 128 << 20

// keptBuffer is the largest buffer that is kept for the next batch.
const keptBuffer = 16 << 20

var errTooLarge = fmt.Errorf("it is larger than the limit of %d MiB", maxInflated>>20)

// The codecs, by their number in a batch's attributes.
const (
	codecNone = iota
	codecGzip
	codecSnappy
	codecLZ4
	codecZstd
)

// inflater decompresses batches into one buffer, with decoders that it makes when first needed.
type inflater struct {
	limit int // the same in every call
	out   []byte
	input bytes.Reader
	gzip  *gzip.Reader
	lz4   *lz4.Reader
	zstd  *zstd.Decoder
}

func (f *inflater) inflate(codec byte, data []byte, limit int) ([]byte, error) {
	if f.out, f.limit = f.out[:0], limit; cap(f.out) > keptBuffer {
		f.out = nil
	}
	var err error
	switch codec {
	case codecNone:
		return data, nil
	case codecGzip:
		err = f.inflateGzip(data)
	case codecSnappy:
		err = f.inflateSnappy(data)
	case codecLZ4:
		err = f.inflateLZ4(data)
	case codecZstd:
		err = f.inflateZstd(data)
	default:
		err = fmt.Errorf("codec %d is unknown", codec)
	}
	if err != nil {
		return nil, fmt.Errorf("it cannot be decompressed: %w", err)
	}
	return f.out, nil
}

func (f *inflater) inflateGzip(data []byte) error {
	if f.gzip == nil {
		f.gzip = new(gzip.Reader)
	}
	f.input.Reset(data)
	if err := f.gzip.Reset(&f.input); err != nil {
		return err
	}
	return f.readAll(f.gzip)
}

func (f *inflater) inflateLZ4(data []byte) error {
	if f.lz4 == nil {
		f.lz4 = lz4.NewReader(nil)
	}
	f.input.Reset(data)
	f.lz4.Reset(&f.input)
	return f.readAll(f.lz4)
}

func (f *inflater) readAll(r io.Reader) error {
	for {
		if size := len(f.out); size == cap(f.out) {
			f.out = append(make([]byte, 0, min(max(2*size, 64<<10), f.limit+1)), f.out...)
		}
		n, err := r.Read(f.out[len(f.out):cap(f.out)])
		f.out = f.out[:len(f.out)+n]
		switch {
		case len(f.out) > f.limit:
			return errTooLarge
		case err == io.EOF:
			return nil
		case err != nil:
			return err
		}
	}
}

func (f *inflater) inflateZstd(data []byte) (err error) {
	if f.zstd == nil {
		// With a concurrency of one it starts no goroutine, and so needs no Close.
		f.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(uint64(f.limit)))
		if err != nil {
			return err
		}
	}
	if f.out, err = f.zstd.DecodeAll(data, f.out); errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		return errTooLarge
	}
	return err
}

// Java's client frames Snappy as the xerial library does: this magic, two versions, then blocks with their lengths.
// Other clients write one bare block.
const (
	xerialMagic      = "\x82SNAPPY\x00"
	xerialHeaderSize = 16
)

func (f *inflater) inflateSnappy(data []byte) error {
	if len(data) < xerialHeaderSize || string(data[:len(xerialMagic)]) != xerialMagic {
		return f.appendSnappyBlock(data)
	}
	for data = data[xerialHeaderSize:]; len(data) > 0; {
		if len(data) < 4 || int64(binary.BigEndian.Uint32(data)) > int64(len(data)-4) {
			return io.ErrUnexpectedEOF
		}
		end := 4 + int(binary.BigEndian.Uint32(data))
		if err := f.appendSnappyBlock(data[4:end]); err != nil {
			return err
		}
		data = data[end:]
	}
	return nil
}

func (f *inflater) appendSnappyBlock(block []byte) error {
	size, err := s2.DecodedLen(block)
	if err != nil {
		return err
	}
	at := len(f.out)
	if size > f.limit-at {
		return errTooLarge
	}
	f.out = slices.Grow(f.out, size)[:at+size]
	_, err = s2.Decode(f.out[at:], block)
	return err
}
