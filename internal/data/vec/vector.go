// Package vec holds columns in Arrow's memory layout, in buffers that kernels can fill and reuse.
// Values and offsets pass to and from arrow.Record without a copy.
package vec

import (
	"unsafe"

	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/fault"
)

// ChunkRows is how many rows a batch should hold: enough to hide the cost of a call, few enough to stay in cache.
const ChunkRows = 4096

// MaxBytes bounds the data of one vector, well inside its 32-bit offsets.
const MaxBytes = 1 << 30

// Fixed is the Go type of a fixed-width value.
type Fixed interface {
	bool | int8 | int16 | int32 | int64 | float32 | float64 | decimal128.Num
}

// Vector is one column. Only the code that made a vector may change it; to all others it is read-only.
// The slot under a NULL holds an arbitrary value.
type Vector struct {
	Type     *types.Type
	Len      int
	Nulls    Bitmap    // set bits are NULL, and none is set at or past Len
	Data     []byte    // fixed-width values, one byte for a boolean; or the bytes of strings
	Offsets  []int32   // Len+1 bounds in Data or Children, for strings, arrays and maps; the first need not be 0
	Children []*Vector // an array's elements; a map's keys and values; a struct's fields, each of length Len
}

// New returns an empty vector.
func New(t *types.Type) *Vector {
	v := &Vector{}
	v.Reset(t)
	return v
}

// Reset empties v for values of type t, and keeps its buffers. v must own them: it must not be a view.
func (v *Vector) Reset(t *types.Type) {
	v.Type, v.Len, v.Nulls, v.Data, v.Offsets = t, 0, v.Nulls[:0], v.Data[:0], v.Offsets[:0]
	if t.HoldsBytes() || t.Kind == types.KindArray || t.Kind == types.KindMap {
		v.Offsets = append(v.Offsets, 0)
	}
	if !t.IsNested() {
		v.Children = nil
		return
	}
	children := t.Children()
	for len(v.Children) < len(children) {
		v.Children = append(v.Children, &Vector{})
	}
	v.Children = v.Children[:len(children)]
	for i, child := range children {
		v.Children[i].Reset(child)
	}
}

// IsNull reports whether row i is NULL.
func (v *Vector) IsNull(i int) bool { return v.Nulls.Get(i) }

// HasNulls reports whether any row may be NULL. Kernels ask once, outside their loop.
func (v *Vector) HasNulls() bool { return len(v.Nulls) > 0 }

// Values returns the slots of a fixed-width vector.
func Values[T Fixed](v *Vector) []T { return slots[T](v) }

func slots[T any](v *Vector) []T {
	var zero T
	data := v.Data[:v.Len*int(unsafe.Sizeof(zero))]
	if len(data) == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(data))), v.Len)
}

// Bytes returns row i of a string or binary vector, without a copy.
func (v *Vector) Bytes(i int) []byte {
	from, to := v.Offsets[i], v.Offsets[i+1]
	return v.Data[from:to:to]
}

// Text is Bytes as a string. It changes when v is reused, so clone it to keep it.
func (v *Vector) Text(i int) string {
	b := v.Bytes(i)
	return unsafe.String(unsafe.SliceData(b), len(b))
}

// Bounds returns where the elements of row i of an array or map lie in Children.
func (v *Vector) Bounds(i int) (from, to int) { return int(v.Offsets[i]), int(v.Offsets[i+1]) }

// Extend adds n slots of arbitrary value to a fixed-width vector and returns them, for the caller to fill.
func Extend[T Fixed](v *Vector, n int) []T { return extend[T](v, n) }

func extend[T any](v *Vector, n int) []T {
	var zero T
	size := n * int(unsafe.Sizeof(zero))
	v.Reserve(size)
	v.Data = v.Data[:len(v.Data)+size]
	v.Len += n
	return slots[T](v)[v.Len-n:]
}

// Append adds one value to a fixed-width vector.
func Append[T Fixed](v *Vector, value T) {
	at, size := len(v.Data), int(unsafe.Sizeof(value))
	if cap(v.Data)-at < size {
		v.grow(size)
	}
	v.Data = v.Data[:at+size]
	*(*T)(unsafe.Pointer(&v.Data[at])) = value
	v.Len++
}

// AppendBytes adds one string or binary value.
func (v *Vector) AppendBytes(value []byte) {
	v.Data = append(v.Data, value...)
	v.EndBytes()
}

// AppendText adds one string or binary value.
func (v *Vector) AppendText(value string) {
	v.Data = append(v.Data, value...)
	v.EndBytes()
}

// EndBytes makes a row of what the caller appended to Data since the last row.
func (v *Vector) EndBytes() {
	if len(v.Data) > MaxBytes {
		panic(tooLarge())
	}
	v.Offsets = append(v.Offsets, int32(len(v.Data)))
	v.Len++
}

// EndNested makes a row of what the caller appended to Children since the last row.
func (v *Vector) EndNested() {
	if v.Type.Kind != types.KindStruct {
		v.Offsets = append(v.Offsets, int32(v.Children[0].Len))
	}
	v.Len++
}

// AppendNull adds one NULL.
func (v *Vector) AppendNull() {
	v.Nulls.Set(v.Len)
	v.Len++
	switch {
	case len(v.Offsets) > 0:
		v.Offsets = append(v.Offsets, v.Offsets[len(v.Offsets)-1])
	case v.Type.Kind == types.KindStruct:
		for _, child := range v.Children {
			child.AppendNull()
		}
	default:
		var zeros [16]byte
		v.Data = append(v.Data, zeros[:v.Type.Width()]...)
	}
}

// AppendNulls adds n NULLs.
func (v *Vector) AppendNulls(n int) {
	for range n {
		v.AppendNull()
	}
}

// Truncate drops the rows from n on, and anything appended toward an unfinished row.
func (v *Vector) Truncate(n int) {
	v.Len = n
	v.Nulls.Truncate(n)
	end := n
	if len(v.Offsets) > 0 {
		v.Offsets = v.Offsets[:n+1]
		end = int(v.Offsets[n])
	}
	if v.Type.HoldsBytes() {
		v.Data = v.Data[:end]
	} else {
		v.Data = v.Data[:n*v.Type.Width()]
	}
	for _, child := range v.Children {
		child.Truncate(end)
	}
}

// Reserve makes room in Data for n more bytes.
func (v *Vector) Reserve(n int) {
	if cap(v.Data)-len(v.Data) < n {
		v.grow(n)
	}
}

func (v *Vector) grow(n int) {
	need := len(v.Data) + n
	if need > MaxBytes {
		panic(tooLarge())
	}
	// A capacity that is a multiple of 16 is aligned for every value.
	grown := make([]byte, len(v.Data), (max(need, 2*cap(v.Data), 64)+15)&^15)
	copy(grown, v.Data)
	v.Data = grown
}

// tooLarge is the backstop behind the limits that readers and functions check; tasks recover it as an error.
func tooLarge() *fault.Error {
	return fault.Data("VALUE_SIZE_LIMIT_EXCEEDED", "one column of a chunk of rows needs more than %d MiB", MaxBytes>>20).
		WithHint("Make the values that the query builds smaller.")
}

// Size is the number of bytes that v's rows take.
func (v *Vector) Size() int {
	size := len(v.Data) + 4*len(v.Offsets) + 8*len(v.Nulls)
	for _, child := range v.Children {
		size += child.Size()
	}
	return size
}
