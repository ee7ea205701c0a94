package avro

import (
	"context"
	"io"
	"time"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/format"
	"github.com/mbatch-engine/mbatch/internal/options"
)

// Declaration is that of Avro.
var Declaration = &format.Declaration{
	Name: "avro", Suffixes: []string{"avro"},
	ReadValues: readMessages("avroSchema", "values"), ReadKeys: readMessages("keyAvroSchema", "keys"),
	WriteValues: writeMessages("avroSchema", "values"), WriteKeys: writeMessages("keyAvroSchema", "keys"),
	ReadFiles: &format.Use[format.TextFormat]{Options: format.MissingOptions},
	WriteFiles: &format.Use[format.FileFormat]{New: readFileFormat, Options: options.List{
		{
			Name: "compression", Default: "snappy", Choices: []string{"snappy", "deflate", "zstandard", "zstd", "none", "uncompressed"},
			Help: "How blocks are compressed",
		},
	}},
}

func messageOptions(schemaOption, parts string) options.List {
	return options.List{
		{
			Name: urlOption,
			Help: "A registry with Confluent's API, such as `https://user:password@host:8081`. Each record starts with a zero byte and its schema's id, which may change at any record.",
		},
		{Name: authOption, Secret: true, Help: "`user:password`, in place of those in the URL. Messages show neither."},
		{Name: schemaOption, Help: "For reading " + parts + " with nothing before them: the writer's schema, as JSON"},
	}
}

func readMessages(schemaOption, parts string) *format.Use[format.RecordFormat] {
	return &format.Use[format.RecordFormat]{
		Options: options.Join(messageOptions(schemaOption, parts), format.MissingOptions),
		New:     func(set *options.Set) format.RecordFormat { return ReadFormat(set, schemaOption) },
	}
}

func writeMessages(schemaOption, parts string) *format.Use[format.MessageFormat] {
	return &format.Use[format.MessageFormat]{Options: messageOptions(schemaOption, parts), New: func(set *options.Set) format.MessageFormat {
		publisher := ReadPublisher(set, schemaOption)
		return format.MessageFormat{
			Name: "avro", Named: true,
			Check: func(fields []types.Field) error { return Check(types.Struct(fields...)) },
			Bind: func(ctx context.Context, subject string, fields []types.Field, _ *time.Location) (format.AppendRow, error) {
				return publisher.Register(ctx, subject, fields)
			},
		}
	}}
}

func readFileFormat(set *options.Set) format.FileFormat {
	codec := ReadCodec(set)
	return format.FileFormat{
		Name: "avro", Suffix: ".avro", Check: Check, CheckName: CheckName,
		Bind: func(fields []types.Field, _ *time.Location) format.Encoding {
			return fileEncoding{NewLayout(fields, codec)}
		},
	}
}

type fileEncoding struct{ *Layout }

func (e fileEncoding) NewSegment() format.Segment { return e.NewEncoder() }

func (e fileEncoding) NewContainer(out io.Writer) (format.Container, error) {
	_, err := out.Write(e.Header)
	return fileContainer{out}, err
}

type fileContainer struct{ out io.Writer }

func (c fileContainer) Append(s format.Segment) error {
	_, err := c.out.Write(s.(*Encoder).Bytes())
	return err
}

func (fileContainer) Close() error { return nil }
