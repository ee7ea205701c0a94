package expr

import (
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/vec"
)

// The limits on results that can be far larger than their arguments. They are checked before memory is taken.
const (
	maxValueBytes = 64 << 20
	maxChunkBytes = 256 << 20
	maxElements   = 10_000_000
)

// roomForText fails if the value that is being appended to dst may not grow by n bytes.
func (f *frame) roomForText(dst []byte, n int64) error {
	before := int64(f.out.Offsets[f.out.Len])
	switch total := int64(len(dst)) + n; {
	case total-before > maxValueBytes:
		return tooLarge("%s would make a value of more than %d MiB", f.site.name, maxValueBytes>>20)
	case total > maxChunkBytes:
		return chunkTooLarge(f.site.name)
	default:
		return nil
	}
}

// roomForElements fails if the next array of f.out may not have n elements of the given size in bytes.
func (f *frame) roomForElements(n uint64, size int) error {
	switch {
	case n > maxElements:
		return fault.Data("COLLECTION_SIZE_LIMIT_EXCEEDED", "%s would make an array of more than %d elements",
			f.site.name, maxElements).WithHint("Make the array shorter.")
	case uint64(f.out.Size())+n*uint64(max(size, 1)) > maxChunkBytes:
		return chunkTooLarge(f.site.name)
	default:
		return nil
	}
}

func chunkTooLarge(name string) error {
	return tooLarge("%s would make more than %d MiB for one chunk of up to %d rows", name, maxChunkBytes>>20, vec.ChunkRows)
}

func tooLarge(format string, args ...any) error {
	return fault.Data("", format, args...).WithHint("Make the values that the query builds smaller.")
}

// rangeSize returns about how many bytes the rows from up to to of v take.
func rangeSize(v *vec.Vector, from, to int) int {
	size := (to - from) * max(v.Type.Width(), 1)
	if len(v.Offsets) > 0 {
		size, from, to = 4*(to-from), int(v.Offsets[from]), int(v.Offsets[to])
	}
	if v.Type.IsBytes() {
		return size + to - from
	}
	for _, child := range v.Children {
		size += rangeSize(child, from, to)
	}
	return size
}
