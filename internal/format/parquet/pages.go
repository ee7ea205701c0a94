package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	meta "github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"

	"github.com/mbatch-engine/mbatch/internal/data/vec"
)

const (
	maxPageSize   = vec.MaxBytes
	maxPageValues = 1 << 26
	maxHeaderSize = 16 << 20
	usualHeader   = 1 << 10
	leastRead     = 64 << 10
)

// pageReader reads the pages of a column chunk, one at a time.
type pageReader struct {
	in       io.ReaderAt
	chunk    *meta.ColumnMetaData
	at, end  int64
	window   []byte // the file's bytes from windowAt on
	windowAt int64
	inflated []byte
}

func (p *pageReader) open(in io.ReaderAt, file *File, chunk *meta.ColumnChunk) error {
	p.in, p.chunk, p.window = in, &chunk.MetaData, p.window[:0]
	p.at = chunkStart(p.chunk)
	p.windowAt, p.end = p.at, p.at+p.chunk.TotalCompressedSize
	switch {
	case chunk.CryptoMetadata.Value != nil:
		return errEncrypted
	case chunk.FilePath != "":
		return errors.New("its data is in another file")
	case p.at < 0 || p.end < p.at || p.end > file.size:
		return errors.New("its data lies outside the file")
	default:
		p.end = min(p.end+file.slack, file.size)
		return nil
	}
}

// peek returns the next n bytes, or as many as the chunk has left.
func (p *pageReader) peek(n int64) ([]byte, error) {
	n = min(n, p.end-p.at)
	if p.at+n > p.windowAt+int64(len(p.window)) {
		p.windowAt = p.at
		if err := readAt(p.in, resize(&p.window, int(min(max(n+usualHeader, leastRead), p.end-p.at))), p.at); err != nil {
			return nil, err
		}
	}
	return p.window[p.at-p.windowAt:][:n], nil
}

func (p *pageReader) header() (*meta.PageHeader, error) {
	for size := int64(usualHeader); ; size *= 16 {
		data, err := p.peek(size)
		if err != nil {
			return nil, err
		}
		var header meta.PageHeader
		length, err := decodeThrift(data, &header)
		if err == nil {
			p.at += int64(length)
			return &header, nil
		}
		if int64(len(data)) < size || size >= maxHeaderSize {
			return nil, fmt.Errorf("the header of the page at byte %d is damaged: %w", p.at, err)
		}
	}
}

// next returns a page as it is stored. It lasts until the next call.
func (p *pageReader) next() (*meta.PageHeader, []byte, error) {
	start := p.at
	header, err := p.header()
	if err != nil {
		return nil, nil, err
	}
	stored, whole := int64(header.CompressedPageSize), int64(header.UncompressedPageSize)
	if min(stored, whole) < 0 || stored > p.end-p.at || whole > min(maxPageSize, p.chunk.TotalUncompressedSize) {
		return nil, nil, fmt.Errorf("the page at byte %d is damaged, or larger than %d MiB", start, maxPageSize>>20)
	}
	body, err := p.peek(stored)
	if err == nil && header.CRC != 0 && uint32(header.CRC) != crc32.ChecksumIEEE(body) {
		err = fmt.Errorf("the page at byte %d does not match its checksum", start)
	}
	p.at += stored
	return header, body, err
}

var zstdDecoder = sync.OnceValue(func() *zstd.Decoder {
	decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true)) // valid options
	return decoder
})

var errInflatedSize = errors.New("it has another size than its header says")

// inflate decompresses to exactly size bytes, and never to more.
func (p *pageReader) inflate(src []byte, size int) (out []byte, err error) {
	if p.chunk.Codec == meta.Uncompressed || size == 0 {
		return src[:min(size, len(src))], nil
	}
	out, n := resize(&p.inflated, size+usualHeader)[:size], 0 // decoders are faster with room to spare
	switch p.chunk.Codec {
	case meta.Snappy:
		if n, err = s2.DecodedLen(src); err == nil && n == size {
			_, err = s2.Decode(out, src)
		}
	case meta.Zstd:
		out, err = zstdDecoder().DecodeAll(src, out[:0])
		n = len(out)
	case meta.Gzip:
		var stream *gzip.Reader
		if stream, err = gzip.NewReader(bytes.NewReader(src)); err == nil {
			n, err = readWhole(stream, out)
		}
	case meta.Brotli:
		n, err = readWhole(brotli.NewReader(bytes.NewReader(src)), out)
	case meta.Lz4, meta.Lz4Raw:
		if n = size; p.chunk.Codec == meta.Lz4Raw || !inflateHadoopLZ4(src, out) {
			n, err = lz4.UncompressBlock(src, out)
		}
	default:
		return nil, fmt.Errorf("the codec %s is not supported", p.chunk.Codec)
	}
	if err == nil && n != size {
		err = errInflatedSize
	}
	if err != nil {
		return nil, fmt.Errorf("the page before byte %d cannot be decompressed: %w", p.at, err)
	}
	return out, nil
}

// readWhole reads on to the end of a stream, where its checksum is, or to one byte past out.
func readWhole(stream io.Reader, out []byte) (int, error) {
	n, err := io.ReadFull(stream, out)
	if err != nil {
		return n, err
	}
	more, err := io.Copy(io.Discard, io.LimitReader(stream, 1))
	return n + int(more), err
}

// inflateHadoopLZ4 reads blocks, each of which is its inflated size and then pieces that follow their own sizes.
// Other writers mean a bare block by the same codec.
func inflateHadoopLZ4(src, out []byte) bool {
	for left := 0; len(src) >= 4; {
		size := int(binary.BigEndian.Uint32(src))
		if src = src[4:]; left <= 0 {
			left = size
			continue
		}
		if size > len(src) {
			return false
		}
		n, err := lz4.UncompressBlock(src[:size], out)
		if err != nil {
			return false
		}
		src, out, left = src[size:], out[n:], left-n
	}
	return len(src) == 0 && len(out) == 0
}
