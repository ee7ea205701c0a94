package expr

import (
	"errors"

	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
)

// The limits on results that can be far larger than their arguments. They are checked before memory is taken.
const (
	maxValueBytes = 64 << 20
	MaxChunkBytes = 256 << 20
	MaxElements   = 10_000_000
)

// ErrTooLarge is wrapped by the error of a call that might succeed on fewer rows.
var ErrTooLarge = errors.New("too large")

func (c *Context) checkBudget(name string, size int) error {
	if c.Clock == nil || c.Clock.MaxBytes == 0 || size <= c.Clock.MaxBytes {
		return nil
	}
	return fault.Data("UNABLE_TO_ACQUIRE_MEMORY", "%s would make %d MiB at once, which is %w for the memory budget", name, size>>20, ErrTooLarge).
		WithHint("Raise --memory, or make the values smaller.")
}

// RoomForText fails if the value that is being appended to dst may not grow by n bytes.
func (f *Frame) RoomForText(dst []byte, n int64) error {
	before := int64(f.Out.Offsets[f.Out.Len])
	switch total := int64(len(dst)) + n; {
	case total-before > maxValueBytes:
		return tooLarge("%s would make a value of more than %d MiB", f.Site.Name, maxValueBytes>>20)
	case total > MaxChunkBytes:
		return ChunkTooLarge(f.Site.Name)
	default:
		return f.checkBudget(f.Site.Name, int(total))
	}
}

// RoomForElements fails if the next array of f.out may not have n elements of the given size in bytes.
func (f *Frame) RoomForElements(n uint64, size int) error {
	switch {
	case n > MaxElements:
		return fault.Data("COLLECTION_SIZE_LIMIT_EXCEEDED", "%s would make an array of more than %d elements",
			f.Site.Name, MaxElements).WithHint("Make the array shorter.")
	case uint64(f.Out.Size())+n*uint64(max(size, 1)) > MaxChunkBytes:
		return ChunkTooLarge(f.Site.Name)
	default:
		return f.checkBudget(f.Site.Name, f.Out.Size()+int(n)*size)
	}
}

// ChunkTooLarge returns the error of a function that passes MaxChunkBytes.
func ChunkTooLarge(name string) error {
	return tooLarge("%s would make more than %d MiB for one chunk of up to %d rows%.0w", name, MaxChunkBytes>>20, vec.ChunkRows, ErrTooLarge)
}

func tooLarge(format string, args ...any) error {
	return fault.Data("VALUE_SIZE_LIMIT_EXCEEDED", format, args...).WithHint("Make the values that the query builds smaller.")
}

// RangeSize returns about how many bytes the rows from up to to of v take.
func RangeSize(v *vec.Vector, from, to int) int {
	size := (to - from) * max(v.Type.Width(), 1)
	if len(v.Offsets) > 0 {
		size, from, to = 4*(to-from), int(v.Offsets[from]), int(v.Offsets[to])
	}
	if v.Type.HoldsBytes() {
		return size + to - from
	}
	for _, child := range v.Children {
		size += RangeSize(child, from, to)
	}
	return size
}
