package source

import (
	"bytes"
	"io"
	"sync"

	"github.com/mbatch-engine/mbatch/internal/data/memory"
	"github.com/mbatch-engine/mbatch/internal/storage"
)

// mostHeld bounds the bytes that wait between a plan and its reading, however much the pool has.
const mostHeld = 32 << 20

// held keeps the small files that were fetched whole for their fingerprints, so that reading need not open them again.
type held struct {
	mutex    sync.Mutex
	contents map[string][]byte // by the key of the mark
	bytes    int64
	memory   memory.Portion
}

// fetch returns the first size bytes of a file, or nil if they are not to be held.
func (h *held) fetch(file storage.File, size int64) []byte {
	h.mutex.Lock()
	fits := size <= 2*window && h.bytes+size <= mostHeld && h.memory.TryHold(h.bytes+size)
	h.mutex.Unlock()
	if !fits {
		return nil
	}
	content := make([]byte, size)
	if _, err := io.ReadFull(io.NewSectionReader(file, 0, size), content); err != nil {
		return nil // the fingerprint meets it again
	}
	return content
}

func (h *held) put(key string, content []byte) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.contents == nil {
		h.contents = map[string][]byte{}
	}
	h.bytes += int64(len(content) - len(h.contents[key]))
	h.contents[key] = content
	h.memory.Resize(h.bytes)
}

func (h *held) take(key string) []byte {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	content := h.contents[key]
	delete(h.contents, key)
	h.bytes -= int64(len(content))
	h.memory.Resize(h.bytes)
	return content
}

func (h *held) clear() {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.contents, h.bytes = nil, 0
	h.memory.Resize(0)
}

type heldFile struct{ *bytes.Reader }

func (heldFile) Close() error { return nil }
