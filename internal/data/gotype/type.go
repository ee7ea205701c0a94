// Package gotype maps Go types to SQL types, and moves their values into and out of vectors.
// A conversion is compiled once into closures over raw pointers, so it boxes nothing and walks no reflect.Type.
package gotype

import (
	"cmp"
	"math/big"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"
	"unsafe"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
)

// Type is a Go type and the SQL type that holds its values.
type Type struct {
	Go  reflect.Type
	SQL *types.Type
	// Append adds the value that p points to to a vector of type SQL. After an error the vector is unusable.
	Append func(v *vec.Vector, p unsafe.Pointer) error

	path      string // names the value in errors, as in Order.Items
	key, elem *Type  // of a map; of a map, slice or pointer
	fields    []field
}

type field struct {
	*Type
	name   string
	offset uintptr
}

var (
	timeType     = reflect.TypeFor[time.Time]()
	durationType = reflect.TypeFor[time.Duration]()
	dateType     = reflect.TypeFor[arrow.Date32]()
	ratType      = reflect.TypeFor[big.Rat]()
)

var plainTypes = map[reflect.Kind]*types.Type{
	reflect.Bool: types.Boolean, reflect.String: types.String, reflect.Float32: types.Float, reflect.Float64: types.Double,
	reflect.Int8: types.TinyInt, reflect.Int16: types.SmallInt, reflect.Int32: types.Int,
	reflect.Int64: types.BigInt, reflect.Int: types.BigInt,
	reflect.Uint8: types.SmallInt, reflect.Uint16: types.Int, reflect.Uint32: types.BigInt,
	reflect.Uint64: types.BigInt, reflect.Uint: types.BigInt,
}

var specialTypes = map[reflect.Type]*types.Type{
	timeType: types.Timestamp, durationType: types.DayTime, dateType: types.Date, ratType: types.Decimal(38, 18),
}

var compiled sync.Map // of reflect.Type to *Type

// Of returns the mapping of a Go type.
func Of(t reflect.Type) (*Type, error) {
	if known, ok := compiled.Load(t); ok {
		return known.(*Type), nil
	}
	mapped, err := compile(t, nil, cmp.Or(t.Name(), t.String()), nil)
	if err == nil {
		compiled.Store(t, mapped)
	}
	return mapped, err
}

// Box returns the SQL type of a Go value, and the value as vec.Vector.Get gives it.
func Box(value any) (*types.Type, any, error) {
	if value == nil {
		return types.Null, nil, nil
	}
	t, err := Of(reflect.TypeOf(value))
	if err != nil {
		return nil, nil, err
	}
	holder, v := reflect.New(t.Go), vec.New(t.SQL)
	holder.Elem().Set(reflect.ValueOf(value))
	if err := t.Append(v, holder.UnsafePointer()); err != nil {
		return nil, nil, err
	}
	return t.SQL, v.Get(0), nil
}

// Nullable reports whether the Go type has a nil to stand for NULL.
func (t *Type) Nullable() bool {
	return t.Go.Kind() == reflect.Pointer || t.Go.Kind() == reflect.Slice || t.Go.Kind() == reflect.Map
}

// compile maps t to the type that a tag declared or, if that is nil, to its natural one. It is inside the types around.
func compile(t reflect.Type, declared *types.Type, path string, around []reflect.Type) (_ *Type, err error) {
	if slices.Contains(around, t) {
		return nil, unmappable(path, "%s contains itself", t)
	}
	around = append(around, t)
	m := &Type{Go: t, path: path, SQL: cmp.Or(specialTypes[t], plainTypes[t.Kind()])}
	inner := cmp.Or(declared, types.Null)
	switch {
	case m.SQL != nil:
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		m.SQL = types.Binary
	case t.Kind() == reflect.Pointer:
		if m.elem, err = compile(t.Elem(), declared, path, around); err == nil {
			m.SQL = m.elem.SQL
		}
	case t.Kind() == reflect.Slice:
		if m.elem, err = compile(t.Elem(), inner.Elem, "an element of "+path, around); err == nil {
			m.SQL = types.Array(m.elem.SQL)
		}
	case t.Kind() == reflect.Map:
		err = m.compileMap(inner, around)
	case t.Kind() == reflect.Struct:
		err = m.compileStruct(around)
	default:
		err = unmappable(path, "no SQL type holds a %s", t)
	}
	if err != nil {
		return nil, err
	}
	if declared != nil && !declared.Equal(m.SQL) {
		if !m.canBeWrittenAs(declared) {
			return nil, unmappable(path, "its tag says %s, which cannot hold a %s", declared.SQL(), t)
		}
		m.SQL = declared
	}
	m.Append = m.appender()
	return m, nil
}

func unmappable(path, format string, args ...any) *fault.Error {
	return fault.Script("ENCODER_NOT_FOUND", "%s has no SQL form: "+format, append([]any{path}, args...)...).
		WithHint("Use numbers, bool, string, []byte, time.Time, time.Duration, big.Rat, and pointers, slices, maps " +
			"and structs of those. The tag `mbatch:\"-\"` leaves a field out.")
}

func (t *Type) canBeWrittenAs(declared *types.Type) bool {
	switch {
	case t.elem != nil:
		return false
	case t.Go == timeType:
		return declared.IsTimestamp() || declared.Kind == types.KindDate
	case t.SQL.IsIntegral():
		return declared.IsIntegral()
	default:
		return declared.Kind == types.KindDecimal && (t.Go == ratType || t.SQL == types.String || t.SQL == types.Double)
	}
}

func (t *Type) compileMap(declared *types.Type, around []reflect.Type) (err error) {
	if t.key, err = compile(t.Go.Key(), declared.Key, "a key of "+t.path, around); err != nil {
		return err
	}
	if t.key.Nullable() {
		return unmappable(t.path, "the keys of a map cannot be pointers")
	}
	if t.elem, err = compile(t.Go.Elem(), declared.Elem, "a value of "+t.path, around); err == nil {
		t.SQL = types.Map(t.key.SQL, t.elem.SQL)
	}
	return err
}

func (t *Type) compileStruct(around []reflect.Type) error {
	if err := t.addFields(t.Go, 0, around); err != nil {
		return err
	}
	if len(t.fields) == 0 && t.Go.NumField() > 0 {
		return unmappable(t.path, "%s has no exported field", t.Go).WithHint("Start each field's name with a capital letter.")
	}
	t.SQL = types.Struct()
	for _, f := range t.fields {
		if types.IndexOf(t.SQL.Fields, f.name) >= 0 {
			return unmappable(t.path, "two fields are named %s", f.name).WithHint("Rename one with a tag such as `mbatch:\"other\"`.")
		}
		t.SQL.Fields = append(t.SQL.Fields, types.Field{Name: f.name, Type: f.SQL})
	}
	return nil
}

// addFields adds the exported fields of a struct that lies at base. Those of an embedded struct count as its own.
func (t *Type) addFields(of reflect.Type, base uintptr, around []reflect.Type) (err error) {
	for f := range of.Fields() {
		name, spelledType := Tag(f)
		switch embedded := f.Anonymous && f.Type.Kind() == reflect.Struct && specialTypes[f.Type] == nil; {
		case name == "-":
		case embedded && name == "":
			err = t.addFields(f.Type, base+f.Offset, around)
		case f.IsExported():
			added := field{name: cmp.Or(name, f.Name), offset: base + f.Offset}
			added.Type, err = compileField(f.Type, spelledType, t.path+"."+f.Name, around)
			t.fields = append(t.fields, added)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func compileField(t reflect.Type, spelledType, path string, around []reflect.Type) (*Type, error) {
	if spelledType == "" {
		return compile(t, nil, path, around)
	}
	declared, err := types.Parse(spelledType)
	if err != nil {
		return nil, unmappable(path, "'%s' in its tag is not a SQL type", spelledType).
			WithHint("Write a tag as in `mbatch:\"price,DECIMAL(10,2)\"`.")
	}
	return compile(t, declared, path, around)
}

// Tag returns the parts of a field's `mbatch:"name,TYPE"` tag. Either may be empty, and the name "-" leaves it out.
func Tag(f reflect.StructField) (name, sqlType string) {
	name, sqlType, _ = strings.Cut(f.Tag.Get("mbatch"), ",")
	return name, sqlType
}

// NameOf names a Go function as its package does, as in main.parse.
func NameOf(function any) string {
	name := runtime.FuncForPC(reflect.ValueOf(function).Pointer()).Name()
	return name[strings.LastIndexByte(name, '/')+1:]
}
