package sink

import (
	"io"
	"time"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/format/avro"
	"github.com/mbatch-engine/mbatch/internal/options"
)

func avroFormat(set *options.Set) Format {
	codec := avro.ReadCodec(set)
	return Format{
		Name: "avro", Suffix: ".avro", Check: avro.Check, CheckName: avro.CheckName,
		Bind: func(fields []types.Field, _ *time.Location) Encoding {
			return avroEncoding{avro.NewLayout(fields, codec)}
		},
	}
}

type avroEncoding struct{ *avro.Layout }

func (a avroEncoding) NewSegment() Segment { return a.NewEncoder() }

func (a avroEncoding) NewContainer(out io.Writer) (Container, error) {
	_, err := out.Write(a.Header)
	return avroContainer{out}, err
}

type avroContainer struct{ out io.Writer }

func (c avroContainer) Append(s Segment) error {
	_, err := c.out.Write(s.(*avro.Encoder).Bytes())
	return err
}

func (avroContainer) Close() error { return nil }
