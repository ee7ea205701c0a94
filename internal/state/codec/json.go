package codec

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"strconv"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/mbatch-engine/mbatch/internal/state"
)

// A stored value has only the ids of its fields. Their names are kept once for all codecs, and go into the checkpoint.
var (
	namesMutex sync.Mutex
	fieldNames = map[uint32]string{}
)

func rememberName(id uint32, name string) {
	namesMutex.Lock()
	defer namesMutex.Unlock()
	fieldNames[id] = name
}

// FieldNames returns the names of the fields of all codecs made so far, by id.
func FieldNames() map[uint32]string {
	namesMutex.Lock()
	defer namesMutex.Unlock()
	return maps.Clone(fieldNames)
}

// JSON returns a stored value as JSON, without its Go type. So a zero value is null, and a zero field is left out.
func JSON(stored []byte, names map[uint32]string) []byte {
	value, _ := untyped(stored, names)
	text, _ := json.Marshal(value) // untyped makes nothing that it refuses
	return text
}

func untyped(src []byte, names map[uint32]string) (value any, rest []byte) {
	switch tag, rest := src[0], src[1:]; tag {
	case tagZero:
		return nil, rest
	case tagTrue:
		return true, rest
	case tagInt:
		n, size := binary.Varint(rest)
		return n, rest[size:]
	case tagUint:
		n, size := binary.Uvarint(rest)
		return n, rest[size:]
	case tagFloat:
		f := math.Float64frombits(binary.LittleEndian.Uint64(rest))
		if math.IsNaN(f) || math.IsInf(f, 0) {
			return strconv.FormatFloat(f, 'g', -1, 64), rest[8:]
		}
		return f, rest[8:]
	case tagBytes:
		text, rest := state.CutBytes(rest)
		if utf8.Valid(text) {
			return string(text), rest
		}
		return text, rest
	case tagTime:
		seconds, size := binary.Varint(rest)
		nanos, rest := cutCount(rest[size:])
		return time.Unix(seconds, int64(nanos)).UTC().Format(time.RFC3339Nano), rest
	case tagPointer:
		return untyped(rest, names)
	default:
		return untypedCollection(tag, rest, names)
	}
}

func untypedCollection(tag byte, src []byte, names map[uint32]string) (any, []byte) {
	count, src := cutCount(src)
	list, object := make([]any, 0, count), map[string]any{}
	for range count {
		var key, value any
		switch tag {
		case tagMap:
			key, src = untyped(src, names)
		case tagStruct:
			id := binary.LittleEndian.Uint32(src)
			if key, src = names[id], src[4:]; key == "" {
				key = id
			}
		}
		value, src = untyped(src, names)
		list, object[fmt.Sprint(key)] = append(list, value), value
	}
	if tag == tagList {
		return list, src
	}
	return object, src
}
