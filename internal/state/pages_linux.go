package state

import (
	"syscall"
	"unsafe"
)

const hugePage = 2 << 20

// preferHugePages asks for huge pages under a large array. Those are read at random, where small pages
// would add a miss in the page tables to each one in the cache.
func preferHugePages(start unsafe.Pointer, size uintptr) {
	skip := -uintptr(start) % hugePage
	if size >= skip+hugePage {
		// It is only advice, and a kernel without huge pages refuses it.
		_ = syscall.Madvise(unsafe.Slice((*byte)(unsafe.Add(start, skip)), (size-skip)/hugePage*hugePage), syscall.MADV_HUGEPAGE)
	}
}
