package parquet

import (
	"encoding/binary"

	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/compress/gzip"
	"github.com/parquet-go/parquet-go/compress/lz4"
	"github.com/parquet-go/parquet-go/compress/snappy"
	"github.com/parquet-go/parquet-go/compress/uncompressed"
	"github.com/parquet-go/parquet-go/compress/zstd"
)

// Codec compresses pages. It is safe for concurrent use.
type Codec = compress.Codec

// Snappy is the default codec.
var Snappy Codec = &fastSnappy{}

var codecs = map[string]Codec{
	"snappy": Snappy, "zstd": &zstd.Codec{}, "gzip": &gzip.Codec{Level: gzip.DefaultCompression},
	"lz4": &lz4.Codec{Level: lz4.Fastest}, "none": &uncompressed.Codec{}, "uncompressed": &uncompressed.Codec{},
}

// fastSnappy writes the same format as the stock codec in less than half the time.
type fastSnappy struct{ snappy.Codec }

func (*fastSnappy) Encode(dst, src []byte) ([]byte, error) {
	return s2.EncodeSnappy(dst[:cap(dst)], src), nil
}

// appendSnappyLiteral appends a Snappy block that holds src, which is not empty, as it is.
func appendSnappyLiteral(dst, src []byte) []byte {
	const literalWithLongLength = 63 << 2
	dst = append(binary.AppendUvarint(dst, uint64(len(src))), literalWithLongLength)
	return append(binary.LittleEndian.AppendUint32(dst, uint32(len(src)-1)), src...)
}
