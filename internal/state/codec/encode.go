package codec

import (
	"encoding/binary"
	"math"
	"reflect"
	"slices"
	"time"
	"unsafe"

	"github.com/mbatch-engine/mbatch/internal/data/gotype"
	"github.com/mbatch-engine/mbatch/internal/fault"
)

// deepest is far past any real value, and stops one that contains itself before the stack ends.
const deepest = 10_000

func (c *coder) encode(dst []byte, p unsafe.Pointer, depth int) []byte {
	if depth > deepest {
		panic(fault.Data("EXPRESSION_ENCODING_FAILED", "a %s in the state is nested more than %d deep, or contains itself", c.goType, deepest))
	}
	switch {
	case c.form != byKind:
		return c.encodeForm(dst, p)
	case c.isInt():
		if n := loadInt(p, c.size); n != 0 {
			return binary.AppendVarint(append(dst, tagInt), n)
		}
	case c.isUint():
		if n := uint64(loadInt(p, c.size)) & (math.MaxUint64 >> (64 - 8*c.size)); n != 0 {
			return binary.AppendUvarint(append(dst, tagUint), n)
		}
	case c.kind == reflect.Struct:
		return c.encodeStruct(dst, p, depth+1)
	case c.kind == reflect.String && *(*string)(p) != "":
		return appendBytes(dst, *(*string)(p))
	case c.kind == reflect.Bool && *(*bool)(p):
		return append(dst, tagTrue)
	case c.kind == reflect.Float32 && *(*float32)(p) != 0:
		return binary.LittleEndian.AppendUint64(append(dst, tagFloat), math.Float64bits(float64(*(*float32)(p))))
	case c.kind == reflect.Float64 && *(*float64)(p) != 0:
		return binary.LittleEndian.AppendUint64(append(dst, tagFloat), *(*uint64)(p))
	case c.kind == reflect.Pointer && *(*unsafe.Pointer)(p) != nil:
		return c.elem.encode(append(dst, tagPointer), *(*unsafe.Pointer)(p), depth+1)
	case c.kind == reflect.Array:
		return c.encodeList(dst, p, c.goType.Len(), depth+1)
	case c.kind == reflect.Slice:
		if first, n := gotype.Slice(p); first != nil {
			return c.encodeList(dst, first, n, depth+1)
		}
	case c.kind == reflect.Map && !c.at(p).IsNil():
		return c.encodeMap(dst, c.at(p), depth+1)
	}
	return append(dst, tagZero)
}

func loadInt(p unsafe.Pointer, size int) int64 {
	switch size {
	case 1:
		return int64(*(*int8)(p))
	case 2:
		return int64(*(*int16)(p))
	case 4:
		return int64(*(*int32)(p))
	default:
		return *(*int64)(p)
	}
}

func appendBytes[T string | []byte](dst []byte, value T) []byte {
	return append(binary.AppendUvarint(append(dst, tagBytes), uint64(len(value))), value...)
}

func (c *coder) encodeForm(dst []byte, p unsafe.Pointer) []byte {
	var value []byte
	var err error
	switch {
	case c.form == asTime:
		if at := (*time.Time)(p); !at.IsZero() {
			return binary.AppendUvarint(binary.AppendVarint(append(dst, tagTime), at.Unix()), uint64(at.Nanosecond()))
		}
	case c.form == asByteSlice:
		value = *(*[]byte)(p)
	case c.at(p).IsZero():
	case c.form == asBinary:
		value, err = c.at(p).Addr().Interface().(binaryForm).MarshalBinary()
	default:
		value, err = c.at(p).Addr().Interface().(textForm).MarshalText()
	}
	if err != nil {
		panic(fault.Data("EXPRESSION_ENCODING_FAILED", "a %s in the state cannot be stored: %w", c.goType, err))
	}
	if value == nil {
		return append(dst, tagZero)
	}
	return appendBytes(dst, value)
}

func (c *coder) encodeList(dst []byte, first unsafe.Pointer, n, depth int) []byte {
	dst = binary.AppendUvarint(append(dst, tagList), uint64(n))
	for i := range n {
		dst = c.elem.encode(dst, unsafe.Add(first, i*c.elem.size), depth)
	}
	return dst
}

func (c *coder) encodeMap(dst []byte, m reflect.Value, depth int) []byte {
	dst = binary.AppendUvarint(append(dst, tagMap), uint64(m.Len()))
	key, value := reflect.New(c.key.goType), reflect.New(c.elem.goType)
	for entries := m.MapRange(); entries.Next(); {
		key.Elem().SetIterKey(entries)
		value.Elem().SetIterValue(entries)
		dst = c.elem.encode(c.key.encode(dst, key.UnsafePointer(), depth), value.UnsafePointer(), depth)
	}
	return dst
}

// encodeStruct leaves out the fields that are zero, so a struct that has gained a field is still the same key of a map.
func (c *coder) encodeStruct(dst []byte, p unsafe.Pointer, depth int) []byte {
	start, count := len(dst), 0
	dst = append(dst, tagStruct, 0)
	for i := range c.fields {
		f, at := &c.fields[i], len(dst)
		if dst = f.encode(binary.LittleEndian.AppendUint32(dst, f.id), unsafe.Add(p, f.offset), depth); dst[at+4] == tagZero {
			dst = dst[:at]
		} else {
			count++
		}
	}
	switch {
	case count == 0:
		return append(dst[:start], tagZero)
	case count < 0x80:
		dst[start+1] = byte(count)
		return dst
	default:
		return slices.Replace(dst, start+1, start+2, binary.AppendUvarint(nil, uint64(count))...)
	}
}
