package codec

import (
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
	"time"
	"unsafe"

	"github.com/mbatch-engine/mbatch/internal/data/gotype"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/state"
)

// decode sets the zero value that p points to from the start of src, and returns the rest of src.
func (c *coder) decode(src []byte, p unsafe.Pointer) []byte { return c.decodeField(src, p, "") }

// decodeField is decode for a value that errors name as a field.
func (c *coder) decodeField(src []byte, p unsafe.Pointer, name string) []byte {
	tag, rest := src[0], src[1:]
	switch {
	case tag == tagZero:
		return rest
	case c.kind == reflect.Pointer:
		target := reflect.New(c.elem.goType).UnsafePointer()
		if *(*unsafe.Pointer)(p) = target; tag == tagPointer {
			src = rest
		}
		return c.elem.decodeField(src, target, name)
	case tag == tagPointer:
		return c.decodeField(rest, p, name)
	case (tag == tagInt || tag == tagUint) && (c.isInt() || c.isUint() || c.isFloat()):
		return c.decodeInteger(tag, rest, p, name)
	case tag == tagFloat && c.isFloat():
		c.storeFloat(p, math.Float64frombits(binary.LittleEndian.Uint64(rest)))
		return rest[8:]
	case tag == tagTrue && c.kind == reflect.Bool:
		*(*bool)(p) = true
		return rest
	case tag == tagTime && c.form == asTime:
		seconds, size := binary.Varint(rest)
		nanos, rest := cutCount(rest[size:])
		*(*time.Time)(p) = time.Unix(seconds, int64(nanos)).UTC()
		return rest
	case tag == tagBytes && (c.kind == reflect.String || c.form > asTime):
		return c.decodeBytes(rest, p, name)
	case c.form != byKind:
	case tag == tagStruct && c.kind == reflect.Struct:
		return c.decodeStruct(rest, p)
	case tag == tagList && (c.kind == reflect.Slice || c.kind == reflect.Array):
		return c.decodeList(rest, p, name)
	case tag == tagMap && c.kind == reflect.Map:
		return c.decodeMap(rest, p, name)
	}
	panic(c.misfit(name, "a value of the kind "+tagNames[tag]))
}

func (c *coder) misfit(name, stored string) *fault.Error {
	if name != "" {
		name = " in the field " + name
	}
	return fault.Script("STATE_STORE_VALUE_SCHEMA_NOT_COMPATIBLE",
		"the stored state has %s%s, which a %s cannot hold", stored, name, c.goType).
		WithHint("Go back to the old type, or give the field or the variable a new name, under which it starts empty.")
}

func cutCount(src []byte) (int, []byte) {
	n, size := binary.Uvarint(src)
	return int(n), src[size:]
}

func (c *coder) decodeInteger(tag byte, src []byte, p unsafe.Pointer, name string) []byte {
	bits, size := binary.Uvarint(src)
	negative := tag == tagInt && bits&1 == 1
	if tag == tagInt {
		n, _ := binary.Varint(src)
		bits = uint64(n)
	}
	spare := 64 - 8*c.size
	switch n := int64(bits); {
	case c.isFloat() && negative:
		c.storeFloat(p, float64(n))
	case c.isFloat():
		c.storeFloat(p, float64(bits))
	case c.isInt() && (n < 0) == negative && n<<spare>>spare == n, c.isUint() && !negative && bits<<spare>>spare == bits:
		storeInt(p, c.size, n)
	case negative:
		panic(c.misfit(name, fmt.Sprint(n)))
	default:
		panic(c.misfit(name, fmt.Sprint(bits)))
	}
	return src[size:]
}

func storeInt(p unsafe.Pointer, size int, n int64) {
	switch size {
	case 1:
		*(*int8)(p) = int8(n)
	case 2:
		*(*int16)(p) = int16(n)
	case 4:
		*(*int32)(p) = int32(n)
	default:
		*(*int64)(p) = n
	}
}

func (c *coder) storeFloat(p unsafe.Pointer, f float64) {
	if c.kind == reflect.Float32 {
		*(*float32)(p) = float32(f)
	} else {
		*(*float64)(p) = f
	}
}

func (c *coder) decodeBytes(src []byte, p unsafe.Pointer, name string) []byte {
	value, rest := state.CutBytes(src)
	var err error
	switch c.form {
	case asByteSlice:
		*(*[]byte)(p) = append([]byte{}, value...)
	case asBinary:
		err = c.at(p).Addr().Interface().(binaryForm).UnmarshalBinary(value)
	case asText:
		err = c.at(p).Addr().Interface().(textForm).UnmarshalText(value)
	default:
		*(*string)(p) = string(value)
	}
	if err != nil {
		panic(c.misfit(name, fmt.Sprintf("other bytes (%v)", err)))
	}
	return rest
}

func (c *coder) decodeStruct(src []byte, p unsafe.Pointer) []byte {
	count, src := cutCount(src)
	fields := c.fields
	for range count {
		id := binary.LittleEndian.Uint32(src)
		for len(fields) > 0 && fields[0].id < id {
			fields = fields[1:]
		}
		if len(fields) > 0 && fields[0].id == id {
			src = fields[0].decodeField(src[4:], unsafe.Add(p, fields[0].offset), fields[0].name)
		} else {
			src = skip(src[4:])
		}
	}
	return src
}

func (c *coder) decodeList(src []byte, p unsafe.Pointer, name string) []byte {
	count, src := cutCount(src)
	if c.kind == reflect.Slice {
		p = gotype.MakeSlice(c.goType, p, count)
	} else if count > c.goType.Len() {
		panic(c.misfit(name, fmt.Sprint(count, " elements")))
	}
	for i := range count {
		src = c.elem.decodeField(src, unsafe.Add(p, i*c.elem.size), name)
	}
	return src
}

func (c *coder) decodeMap(src []byte, p unsafe.Pointer, name string) []byte {
	count, src := cutCount(src)
	m, key, value := reflect.MakeMapWithSize(c.goType, count), reflect.New(c.key.goType), reflect.New(c.elem.goType)
	for range count {
		key.Elem().SetZero()
		value.Elem().SetZero()
		src = c.elem.decodeField(c.key.decodeField(src, key.UnsafePointer(), name), value.UnsafePointer(), name)
		m.SetMapIndex(key.Elem(), value.Elem())
	}
	c.at(p).Set(m)
	return src
}

// skip returns what follows the value at the start of src.
func skip(src []byte) []byte {
	tag, src := src[0], src[1:]
	switch tag {
	case tagZero, tagTrue:
		return src
	case tagFloat:
		return src[8:]
	case tagPointer:
		return skip(src)
	}
	count, src := cutCount(src)
	switch tag {
	case tagBytes:
		return src[count:]
	case tagTime:
		_, src = cutCount(src)
	case tagList, tagMap, tagStruct:
		for range count {
			switch tag {
			case tagMap:
				src = skip(src)
			case tagStruct:
				src = src[4:]
			}
			src = skip(src)
		}
	}
	return src
}
