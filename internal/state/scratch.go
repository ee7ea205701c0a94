package state

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/storage"
)

const (
	checksumSize = 4
	// transferSize is how much is written, or read ahead, at a time.
	transferSize = 64 << 10
	// deleteOnClose is Windows's FILE_FLAG_DELETE_ON_CLOSE.
	deleteOnClose = 0x04000000
)

// scratch is a file of checksummed blocks that the system removes when it is closed or the process dies.
type scratch struct {
	file      *os.File
	folder    string
	size      int64 // with unwritten
	unwritten []byte
}

// extent is the place of a block and its checksum.
type extent struct {
	offset int64
	length int
}

func spillFailed(folder string, err error) *fault.Error {
	return fault.Outage("state or rows that do not fit in memory cannot be kept in %s: %w", folder, err).WithClass("SPILL_OUT_OF_MEMORY").
		WithHint("Make room there, choose another folder with --spill-dir, or raise --memory. The checkpoint is unharmed.")
}

// CheckFolder makes a folder for spilled state, and reports whether files can be made in it.
func CheckFolder(folder string) error {
	s, err := newScratch(folder)
	if err == nil {
		s.close()
	}
	return err
}

func newScratch(folder string) (*scratch, error) {
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, spillFailed(folder, err)
	}
	path, flags := filepath.Join(folder, "mbatch-spill-"+rand.Text()), os.O_RDWR|os.O_CREATE|os.O_EXCL
	if runtime.GOOS == "windows" {
		flags |= deleteOnClose
	}
	file, err := os.OpenFile(path, flags, 0o600)
	if err == nil && runtime.GOOS != "windows" {
		if err = os.Remove(path); err != nil {
			err = errors.Join(err, file.Close())
		}
	}
	if err != nil {
		return nil, spillFailed(folder, err)
	}
	return &scratch{file: file, folder: folder}, nil
}

// close has no error to give, since nothing in the file is wanted any more.
func (s *scratch) close() { _ = s.file.Close() }

// add appends a block, which can be read after the next finish.
func (s *scratch) add(block []byte) (extent, error) {
	at := extent{s.size, len(block) + checksumSize}
	s.unwritten = binary.LittleEndian.AppendUint32(append(s.unwritten, block...), storage.Checksum(block))
	if s.size += int64(at.length); len(s.unwritten) < transferSize {
		return at, nil
	}
	return at, s.write()
}

func (s *scratch) write() error {
	if _, err := s.file.Write(s.unwritten); err != nil {
		return spillFailed(s.folder, err)
	}
	s.unwritten = s.unwritten[:0]
	return nil
}

func (s *scratch) finish() error {
	err := s.write()
	s.unwritten = nil
	return err
}

// window holds the stretch of a scratch file that was last read.
type window struct {
	of     *scratch
	offset int64
	data   []byte
	next   int64 // the end of the last block
	streak int   // of blocks that each followed the one before
}

// read returns a block, which is valid until the next read. It reads ahead while blocks are asked for in order.
func (w *window) read(s *scratch, at extent) ([]byte, error) {
	if w.streak++; w.of != s || at.offset != w.next {
		w.streak = 0
	}
	w.next = at.offset + int64(at.length)
	if w.of != s || at.offset < w.offset || w.next > w.offset+int64(len(w.data)) {
		length := max(at.length, int(min(int64(w.streak*at.length), transferSize, s.size-at.offset)))
		w.of, w.offset, w.data = s, at.offset, slices.Grow(w.data[:0], length)[:length]
		if _, err := s.file.ReadAt(w.data, at.offset); err != nil {
			w.of = nil
			return nil, spillFailed(s.folder, err)
		}
	}
	block := w.data[at.offset-w.offset:][:at.length]
	block, sum := block[:at.length-checksumSize], block[at.length-checksumSize:]
	if storage.Checksum(block) != binary.LittleEndian.Uint32(sum) {
		return nil, spillFailed(s.folder, errors.New("a block came back from the disk damaged"))
	}
	return block, nil
}
