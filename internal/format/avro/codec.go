package avro

import (
	"bytes"
	"compress/bzip2"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"

	"github.com/mbatch-engine/mbatch/internal/format"
	"github.com/mbatch-engine/mbatch/internal/options"
)

// Codec is a compression, by the name that a file's header gives it.
type Codec string

const (
	codecNull    Codec = "null"
	codecDeflate Codec = "deflate"
	codecSnappy  Codec = "snappy"
	codecZstd    Codec = "zstandard"
	codecBzip2   Codec = "bzip2"
)

var readableCodecs = []Codec{codecNull, codecDeflate, codecSnappy, codecZstd, codecBzip2}

// maxBlockSize bounds a block, both as it is stored and decompressed.
const maxBlockSize = 2 * format.MaxRecordSize

var errLargeBlock = fmt.Errorf("it is larger than %d MiB", maxBlockSize>>20)

// ReadCodec returns the option 'compression', for writing.
func ReadCodec(set *options.Set) Codec {
	switch name := set.Choice("compression"); name {
	case "zstd":
		return codecZstd
	case "none", "uncompressed":
		return codecNull
	default:
		return Codec(name)
	}
}

// inflater decompresses blocks, and keeps its buffers from one to the next.
type inflater struct {
	in    bytes.Reader
	out   []byte
	flate io.ReadCloser
	zstd  *zstd.Decoder
}

func (f *inflater) inflate(codec Codec, data []byte) (_ []byte, err error) {
	switch f.in.Reset(data); codec {
	case codecSnappy:
		err = f.snappy(data)
	case codecZstd:
		if f.zstd == nil {
			f.zstd, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxBlockSize)) // valid options
		}
		f.out, err = f.zstd.DecodeAll(data, f.out[:0])
	case codecDeflate:
		if f.flate == nil {
			f.flate = flate.NewReader(&f.in)
		}
		if err = f.flate.(flate.Resetter).Reset(&f.in, nil); err == nil {
			err = f.drain(f.flate)
		}
	case codecBzip2:
		err = f.drain(bzip2.NewReader(&f.in))
	default:
		return data, nil
	}
	return f.out, err
}

func (f *inflater) drain(r io.Reader) error {
	out := bytes.NewBuffer(f.out[:0])
	_, err := out.ReadFrom(io.LimitReader(r, maxBlockSize+1))
	if f.out = out.Bytes(); len(f.out) > maxBlockSize {
		return errLargeBlock
	}
	return err
}

// snappy reads a Snappy block, which is followed by the CRC-32 of what it holds.
func (f *inflater) snappy(data []byte) error {
	const bestRatio = 22 // three bytes copy 64 at most
	end := max(0, len(data)-crc32.Size)
	size, err := s2.DecodedLen(data[:end])
	switch {
	case err != nil || size/bestRatio > end:
		return s2.ErrCorrupt
	case size > maxBlockSize:
		return errLargeBlock
	}
	f.out, err = s2.Decode(slices.Grow(f.out[:0], size)[:size], data[:end])
	if err == nil && crc32.ChecksumIEEE(f.out) != binary.BigEndian.Uint32(data[end:]) {
		return errors.New("its checksum is wrong")
	}
	return err
}

// deflater compresses blocks, and keeps its buffers from one to the next.
type deflater struct {
	out   []byte
	flate *flate.Writer
	zstd  *zstd.Encoder
}

func (f *deflater) deflate(codec Codec, data []byte) (_ []byte, err error) {
	switch codec {
	case codecSnappy:
		f.out = s2.EncodeSnappy(f.out[:cap(f.out)], data)
		f.out = binary.BigEndian.AppendUint32(f.out, crc32.ChecksumIEEE(data))
	case codecZstd:
		if f.zstd == nil {
			f.zstd, _ = zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20), zstd.WithZeroFrames(true))
		}
		f.out = f.zstd.EncodeAll(data, f.out[:0])
	case codecDeflate:
		if f.flate == nil {
			f.flate, _ = flate.NewWriter(nil, flate.DefaultCompression) // a valid level
		}
		out := bytes.NewBuffer(f.out[:0])
		f.flate.Reset(out)
		_, err = f.flate.Write(data)
		err = errors.Join(err, f.flate.Close())
		f.out = out.Bytes()
	default:
		return data, nil
	}
	return f.out, err
}
