package parquet

import (
	"errors"

	"github.com/parquet-go/parquet-go/encoding/thrift"
)

// maxThriftDepth is the default limit of Apache Thrift, and far more than Parquet's structures nest.
const maxThriftDepth = 64

var errThrift = errors.New("it nests too deeply, or has a value of no known type")

// decodeThrift reads the struct at the start of data, and returns its size.
// The library follows unknown fields to any depth, and a stack overflow cannot be recovered, so the depth is checked first.
func decodeThrift(data []byte, into any) (int, error) {
	if err := walkThrift(new(thrift.CompactProtocol).NewReaderFromBytes(data), thrift.STRUCT, 0); err != nil {
		return 0, err
	}
	reader := new(thrift.CompactProtocol).NewReaderFromBytes(data)
	err := thrift.NewDecoder(reader).Decode(into)
	return reader.BytesRead(), err
}

// walkThrift passes over a value. Each takes at least a byte, which bounds the loops.
func walkThrift(r thrift.Reader, t thrift.Type, depth int) (err error) {
	if depth > maxThriftDepth {
		return errThrift
	}
	switch t {
	case thrift.TRUE, thrift.FALSE, thrift.I8:
		_, err = r.ReadInt8()
	case thrift.I16, thrift.I32, thrift.I64:
		_, err = r.ReadInt64()
	case thrift.DOUBLE:
		_, err = r.ReadFloat64()
	case thrift.UUID:
		err = walkItems(r, 2, depth, thrift.DOUBLE)
	case thrift.BINARY:
		_, err = r.ReadBytes()
	case thrift.LIST, thrift.SET:
		var list thrift.List
		if list, err = r.ReadList(); err == nil {
			err = walkItems(r, list.Size, depth, list.Type)
		}
	case thrift.MAP:
		var entries thrift.Map
		if entries, err = r.ReadMap(); err == nil {
			err = walkItems(r, entries.Size, depth, entries.Key, entries.Value)
		}
	case thrift.STRUCT:
		err = walkFields(r, depth)
	default:
		err = errThrift
	}
	return err
}

func walkItems(r thrift.Reader, count int32, depth int, parts ...thrift.Type) error {
	for range count {
		for _, t := range parts {
			if err := walkThrift(r, t, depth+1); err != nil {
				return err
			}
		}
	}
	return nil
}

func walkFields(r thrift.Reader, depth int) error {
	for {
		field, err := r.ReadField()
		if err != nil || field.Type == thrift.STOP {
			return err
		}
		if field.Type == thrift.TRUE || field.Type == thrift.FALSE { // the value is in the field's type
			continue
		}
		if err := walkThrift(r, field.Type, depth+1); err != nil {
			return err
		}
	}
}
