package sink

import (
	"bytes"
	"encoding/hex"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/mbatch-engine/mbatch/internal/data/text"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/format"
	"github.com/mbatch-engine/mbatch/internal/format/json"
)

// shownBytes is how much of a refused value its reason has.
const shownBytes = 80

var (
	errNUL       = errors.New("a NUL byte")
	errNotUTF8   = errors.New("bytes that are not UTF-8")
	errNotJSON   = errors.New("text that is not JSON")
	errSurrogate = errors.New("JSON with half of a surrogate pair")
)

// checked returns an encoder that has check look at what encode wrote.
func checked(encode encoder, check func([]byte) error) encoder {
	return func(dst []byte, v *vec.Vector, row int) ([]byte, error) {
		start := len(dst)
		dst, err := encode(dst, v, row)
		if err != nil {
			return dst, err
		}
		return dst, check(dst[start:])
	}
}

func checkText(value []byte) error {
	switch {
	case bytes.IndexByte(value, 0) >= 0:
		return errNUL
	case !utf8.Valid(value):
		return errNotUTF8
	default:
		return nil
	}
}

func asJSON(t *types.Type, zone *time.Location) encoder {
	writer := json.Whole.NewWriter(t, zone)
	return func(dst []byte, v *vec.Vector, row int) ([]byte, error) { return writer.AppendValue(dst, v, row), nil }
}

// toText takes any type: a nested one as JSON, and any other as CAST spells it.
func toText(t *types.Type, c column, zone *time.Location) encoder {
	spell := func(dst []byte, v *vec.Vector, row int) ([]byte, error) { return text.Append(dst, v, row, zone), nil }
	if t.IsBytes() {
		spell = appendBytes
	} else if t.IsNested() {
		spell = asJSON(t, zone)
	}
	if c.Modifier < 0 {
		return checked(spell, checkText)
	}
	limit := int(c.Modifier - 4)
	return checked(spell, func(value []byte) error {
		if len(value) > limit {
			if n := utf8.RuneCount(bytes.TrimRight(value, " ")); n > limit { // the server drops spaces that do not fit
				return fmt.Errorf("%d characters, which are too many for %s", n, c.Declared)
			}
		}
		return checkText(value)
	})
}

// toJSON takes a STRING for a document, and makes one of any other type.
func toJSON(t *types.Type, c column, zone *time.Location) encoder {
	encode := checked(asJSON(t, zone), checkText)
	if t.Kind == types.KindString {
		encode = checked(appendBytes, func(value []byte) error {
			if !stdjson.Valid(value) {
				return errNotJSON
			}
			return checkText(value)
		})
	}
	if c.Type == "json" {
		return encode
	}
	const jsonbVersion = 1
	return checked(func(dst []byte, v *vec.Vector, row int) ([]byte, error) {
		return encode(append(dst, jsonbVersion), v, row)
	}, checkEscapes)
}

// checkEscapes finds the escapes of a valid document that stand for what text cannot hold, since jsonb resolves them.
func checkEscapes(document []byte) error {
	for {
		at := bytes.IndexByte(document, '\\')
		if at < 0 {
			return nil
		}
		unit, length := escapedUnit(document[at:]), 2
		if unit == 0 {
			return errNUL
		}
		if utf16.IsSurrogate(unit) {
			if utf16.DecodeRune(unit, escapedUnit(document[at+6:])) == utf8.RuneError {
				return errSurrogate
			}
			length = 12
		}
		document = document[at+length:]
	}
}

// escapedUnit returns the number in the \uXXXX at the start of escape, or -1.
func escapedUnit(escape []byte) rune {
	var unit [2]byte
	if !bytes.HasPrefix(escape, []byte(`\u`)) {
		return -1
	}
	_, _ = hex.Decode(unit[:], escape[2:6]) // the document is valid
	return rune(wire.Uint16(unit[:]))
}

func toUUID(t *types.Type, _ column, _ *time.Location) encoder {
	return when(t.Kind == types.KindString, func(dst []byte, v *vec.Vector, row int) ([]byte, error) {
		value := v.Bytes(row)
		id, err := uuid.ParseBytes(value)
		if inBraces := len(value) == 38; err != nil || inBraces && (value[0] != '{' || value[37] != '}') {
			return dst, fmt.Errorf("'%s', which is not a UUID", format.Excerpt(value, shownBytes))
		}
		return append(dst, id[:]...), nil
	})
}

func toEnum(c column) encoder {
	labels := map[string]bool{}
	for _, label := range c.Labels {
		labels[label] = true
	}
	return checked(appendBytes, func(value []byte) error {
		if !labels[string(value)] {
			return fmt.Errorf("'%s', which is not a label of %s", format.Excerpt(value, shownBytes), c.Type)
		}
		return nil
	})
}
