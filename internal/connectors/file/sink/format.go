package sink

import (
	"io"
	"time"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/format/parquet"
	"github.com/mbatch-engine/mbatch/internal/options"
)

// formats read their own options, by name.
var formats = map[string]func(*options.Set) Format{
	"parquet": Parquet, "json": jsonFormat, "csv": csvFormat, "avro": avroFormat,
}

// Format is a file format with its options read. A file of any format is a head, segments and a tail.
// Workers encode and compress segments on their own, and take turns only to append them.
type Format struct {
	Name   string
	Suffix string // of a file's name, with its dot
	// Check says why the format cannot hold a type, or returns nil.
	Check func(*types.Type) error
	// CheckName is Check for the name of a column. It is nil if any will do.
	CheckName func(string) error
	// Bind returns the encoding of rows with the given fields.
	Bind func(fields []types.Field, zone *time.Location) Encoding
	// Positional says that a file does not name its columns.
	Positional bool
}

// Encoding is a format for certain fields. It is safe for concurrent use.
type Encoding interface {
	NewSegment() Segment
	// NewContainer writes the head of a file.
	NewContainer(out io.Writer) (Container, error)
}

// Segment holds encoded rows in memory, such as a row group. It serves one goroutine.
type Segment interface {
	Write(b *vec.Batch) error
	// Size is the number of bytes held.
	Size() int
	// Seal ends the segment, and returns its size in a file.
	Seal() (int, error)
	// Reset empties the segment, and keeps its buffers.
	Reset()
}

// Container is a file being written.
type Container interface {
	// Append writes a sealed segment of the same Encoding.
	Append(Segment) error
	// Close writes the tail.
	Close() error
}

// Parquet reads the options of that format.
func Parquet(set *options.Set) Format { return parquetFormat(parquet.ReadCodec(set)) }

func parquetFormat(codec parquet.Codec) Format {
	return Format{Name: "parquet", Suffix: ".parquet", Check: parquet.Check, Bind: func(fields []types.Field, _ *time.Location) Encoding {
		return parquetEncoding{parquet.NewSchema(fields), codec}
	}}
}

type parquetEncoding struct {
	schema *parquet.Schema
	codec  parquet.Codec
}

func (p parquetEncoding) NewSegment() Segment { return parquet.NewEncoder(p.schema, p.codec) }

func (p parquetEncoding) NewContainer(out io.Writer) (Container, error) {
	file, err := parquet.NewFileWriter(out, p.schema)
	return parquetContainer{file}, err
}

type parquetContainer struct{ *parquet.FileWriter }

func (p parquetContainer) Append(s Segment) error { return p.FileWriter.Append(s.(*parquet.Encoder)) }
