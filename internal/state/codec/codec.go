// Package codec stores Go values as state. A stored value describes itself, so a later program can read it
// with fields added, removed or reordered, and with wider numbers.
package codec

import (
	"cmp"
	"encoding"
	"hash/fnv"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"
	"unsafe"

	"github.com/mbatch-engine/mbatch/internal/data/gotype"
	"github.com/mbatch-engine/mbatch/internal/fault"
)

// A value is a tag and what the tag says. Checkpoints store this form.
const (
	tagZero    byte = iota // the zero value of any type
	tagTrue                //
	tagInt                 // a varint
	tagUint                // a uvarint
	tagFloat               // the eight bytes of a float64
	tagBytes               // a length and bytes
	tagTime                // seconds since 1970 as a varint, and nanoseconds as a uvarint
	tagPointer             // a value
	tagList                // a count and values
	tagMap                 // a count, and a key and a value for each
	tagStruct              // a count, and for each field that is not zero, by rising id, four bytes of id and a value
)

var tagNames = [...]string{"zero", "bool", "integer", "integer", "float", "string", "time", "pointer", "slice", "map", "struct"}

// Codec encodes values of one type. It is safe for concurrent use. A value that it cannot encode or decode
// is a panic with a *fault.Error.
type Codec[T any] struct {
	root    *coder
	holders sync.Pool // of *T, so that no value escapes to the heap for each call
}

// New returns the codec of T.
func New[T any]() (*Codec[T], error) {
	t := reflect.TypeFor[T]()
	root, err := compiler{}.compile(t, t.String())
	return &Codec[T]{root: root, holders: sync.Pool{New: func() any { return new(T) }}}, err
}

// Append adds at least one byte to dst. Equal values that hold no map get equal bytes.
func (c *Codec[T]) Append(dst []byte, value T) []byte {
	holder := c.holders.Get().(*T)
	*holder = value
	dst = c.root.encode(dst, unsafe.Pointer(holder), 0)
	c.release(holder)
	return dst
}

// Decode returns the value that Append stored. It shares nothing with src.
func (c *Codec[T]) Decode(src []byte) T {
	holder := c.holders.Get().(*T)
	c.root.decode(src, unsafe.Pointer(holder))
	value := *holder
	c.release(holder)
	return value
}

func (c *Codec[T]) release(holder *T) {
	*holder = *new(T)
	c.holders.Put(holder)
}

// coder is a compiled Go type.
type coder struct {
	goType    reflect.Type
	kind      reflect.Kind
	form      form
	size      int
	key, elem *coder
	fields    []field // by rising id
}

// form is how a type is stored, where its kind does not say.
type form uint8

const (
	byKind form = iota
	asTime
	asByteSlice
	asBinary // by its own encoding.BinaryMarshaler
	asText
)

type field struct {
	*coder
	id     uint32
	name   string
	offset uintptr
}

// compiler knows the types that it has begun, which lets a type contain itself.
type compiler map[reflect.Type]*coder

func (known compiler) compile(t reflect.Type, path string) (c *coder, err error) {
	if known[t] != nil {
		return known[t], nil
	}
	c = &coder{goType: t, kind: t.Kind(), form: formOf(t), size: int(t.Size())}
	if known[t] = c; c.form != byKind {
		return c, nil
	}
	switch c.kind {
	case reflect.Map:
		if c.key, err = known.compile(t.Key(), path); err == nil {
			c.elem, err = known.compile(t.Elem(), path)
		}
	case reflect.Pointer, reflect.Slice, reflect.Array:
		c.elem, err = known.compile(t.Elem(), path)
	case reflect.Struct:
		err = known.compileFields(c, path)
	case reflect.Chan, reflect.Func, reflect.Interface, reflect.UnsafePointer, reflect.Uintptr, reflect.Complex64, reflect.Complex128:
		err = fault.Script("ENCODER_NOT_FOUND", "%s cannot be state, because it holds a %s", path, t).
			WithHint("Use a concrete type, or leave the field out with the tag `mbatch:\"-\"`.")
	}
	return c, err
}

func formOf(t reflect.Type) form {
	switch {
	case t.ConvertibleTo(reflect.TypeFor[time.Time]()) && t.Kind() == reflect.Struct:
		return asTime
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return asByteSlice
	case t.Kind() != reflect.Struct:
		return byKind
	}
	// Only a struct that shows nothing is left to its own methods, which one with an embedded field may merely inherit.
	for f := range t.Fields() {
		if f.IsExported() || f.Anonymous {
			return byKind
		}
	}
	switch reflect.New(t).Interface().(type) {
	case binaryForm:
		return asBinary
	case textForm:
		return asText
	default:
		return byKind
	}
}

type binaryForm interface {
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}

type textForm interface {
	encoding.TextMarshaler
	encoding.TextUnmarshaler
}

func (known compiler) compileFields(c *coder, path string) error {
	for f := range c.goType.Fields() {
		name, _ := gotype.Tag(f)
		if name == "-" || f.Name == "_" {
			continue
		}
		inner, err := known.compile(f.Type, path+"."+f.Name)
		if err != nil {
			return err
		}
		id := fnv.New32a()
		id.Write([]byte(strings.ToLower(cmp.Or(name, f.Name))))
		if at := slices.IndexFunc(c.fields, func(other field) bool { return other.id == id.Sum32() }); at >= 0 {
			return fault.Script("COLUMN_ALREADY_EXISTS", "the fields %s and %s of %s would be stored as one", c.fields[at].name, f.Name, path).
				WithHint("Rename one, or give it a tag such as `mbatch:\"other\"`.")
		}
		rememberName(id.Sum32(), cmp.Or(name, f.Name))
		c.fields = append(c.fields, field{inner, id.Sum32(), f.Name, f.Offset})
	}
	slices.SortFunc(c.fields, func(a, b field) int { return cmp.Compare(a.id, b.id) })
	return nil
}

func (c *coder) at(p unsafe.Pointer) reflect.Value { return reflect.NewAt(c.goType, p).Elem() }

func (c *coder) isInt() bool   { return reflect.Int <= c.kind && c.kind <= reflect.Int64 }
func (c *coder) isUint() bool  { return reflect.Uint <= c.kind && c.kind <= reflect.Uint64 }
func (c *coder) isFloat() bool { return c.kind == reflect.Float32 || c.kind == reflect.Float64 }
