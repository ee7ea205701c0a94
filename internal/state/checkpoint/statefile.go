package checkpoint

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync"

	"github.com/mbatch-engine/mbatch/internal/storage"
)

// A state file is its format's header line and then frames. A frame is a table's place, the length of a block,
// the block's checksum and a checksum of those three, each in four little-endian bytes, and then the block.
const frameHeaderSize = 16

// StateWriter writes the state file of one attempt. Its tasks call Write at the same time.
type StateWriter struct {
	store storage.Store
	mutex sync.Mutex
	file  StateFile
	out   storage.Writer // nil until there is something to write
}

// NewStateWriter returns the writer of an attempt's state file.
func (l *Log) NewStateWriter(epoch int64, attempt string) *StateWriter {
	return &StateWriter{store: l.store, file: StateFile{Name: attemptFile(stateFolder, epoch, attempt)}}
}

// NewSpoolWriter returns the writer of an attempt's spool, which has the form of a state file.
func (l *Log) NewSpoolWriter(epoch int64, attempt string) *StateWriter {
	return l.NewStateWriter(epoch, attempt+"-spool")
}

// Write adds a block of the table at the given place in Commit.Tables.
func (w *StateWriter) Write(ctx context.Context, table int, block []byte) (err error) {
	header := make([]byte, 0, frameHeaderSize)
	for _, word := range []uint32{uint32(table), uint32(len(block)), storage.Checksum(block)} {
		header = binary.LittleEndian.AppendUint32(header, word)
	}
	header = binary.LittleEndian.AppendUint32(header, storage.Checksum(header))

	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.out == nil {
		if w.out, err = w.store.Create(ctx, w.file.Name); err != nil {
			return err
		}
		header = append([]byte(stateFormat.Header()+"\n"), header...)
	}
	for _, part := range [][]byte{header, block} {
		if _, err := w.out.Write(part); err != nil {
			return err
		}
		w.file.Size += int64(len(part))
	}
	return nil
}

// Size returns the bytes written. No Write may be under way.
func (w *StateWriter) Size() int64 { return w.file.Size }

// Finish makes the file durable, and returns chain with it added if it holds anything.
func (w *StateWriter) Finish(chain []StateFile) ([]StateFile, error) {
	if w.out == nil {
		return chain, nil
	}
	return append(slices.Clip(chain), w.file), w.out.Finish()
}

// Abort drops an unfinished file.
func (w *StateWriter) Abort() {
	if w.out != nil {
		w.out.Abort()
	}
}

// ReadState hands apply every block of the given files, in order. A block is reused after the call.
func (l *Log) ReadState(ctx context.Context, files []StateFile, apply func(table int, block []byte) error) error {
	var block []byte
	for _, file := range files {
		if err := l.readStateFile(ctx, file, &block, apply); err != nil {
			return err
		}
	}
	return nil
}

func (l *Log) readStateFile(ctx context.Context, file StateFile, block *[]byte, apply func(int, []byte) error) error {
	path := l.store.Path(file.Name)
	opened, err := l.store.Open(ctx, file.Name)
	if errors.Is(err, fs.ErrNotExist) {
		return storage.Damaged(path, "it is missing")
	}
	if err != nil {
		return err
	}
	defer opened.Close()
	if opened.Size() != file.Size {
		return storage.Damaged(path, fmt.Sprintf("it has %d bytes and should have %d", opened.Size(), file.Size))
	}
	in := bufio.NewReader(io.NewSectionReader(opened, 0, file.Size))
	line, err := in.ReadSlice('\n')
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
		return err
	}
	if err := stateFormat.CheckHeader(path, line); err != nil {
		return err
	}
	if len(line) != len(stateFormat.Header())+1 { // it would hide the frames after it
		return storage.Damaged(path, "its first line does not end")
	}
	var header [frameHeaderSize]byte
	word := func(i int) uint32 { return binary.LittleEndian.Uint32(header[4*i:]) }
	for at := int64(len(line)); at < file.Size; at += frameHeaderSize + int64(len(*block)) {
		_, err := io.ReadFull(in, header[:])
		intact := err == nil && word(3) == storage.Checksum(header[:12])
		if intact {
			*block = slices.Grow((*block)[:0], int(word(1)))[:word(1)]
			_, err = io.ReadFull(in, *block)
			intact = err == nil && word(2) == storage.Checksum(*block)
		}
		if err != nil && !errors.Is(err, io.ErrUnexpectedEOF) && !errors.Is(err, io.EOF) {
			return err
		}
		if !intact {
			return storage.Damaged(path, fmt.Sprintf("the checksum of the block at byte %d does not match", at))
		}
		if err := errors.Join(ctx.Err(), apply(int(word(0)), *block)); err != nil {
			return err
		}
	}
	return nil
}

const (
	// smallFiles is how many small files a chain may end with.
	smallFiles = 32
	// largeFile is the size from which a file costs more to read than to open, and is left as it is.
	largeFile = 8 << 20
)

// Shorten joins small files at the end of a commit's chain, so that their number does not grow with the query's
// age. A file is only joined to at least its own size of later ones, so each byte is copied a few times at most.
func (l *Log) Shorten(ctx context.Context, commit *Commit) error {
	// The attempt's own file stays out of it: once joined it would belong to no commit, and never be removed.
	chain := commit.StateFiles
	end := len(chain) - 1
	from, small, later := end, 0, int64(0)
	for i := end - 1; i >= 0 && chain[i].Size < largeFile; i-- {
		if small++; chain[i].Size <= later {
			from = i
		}
		later += chain[i].Size
	}
	if small < smallFiles || from == end {
		return nil
	}
	joined := l.NewStateWriter(commit.Epoch, commit.Attempt+"-joined")
	defer joined.Abort()
	err := l.ReadState(ctx, chain[from:end], func(table int, block []byte) error { return joined.Write(ctx, table, block) })
	if err != nil {
		return err
	}
	shorter, err := joined.Finish(chain[:from])
	commit.StateFiles = append(shorter, chain[end])
	return err
}
