package storage

import (
	"io"
	"io/fs"
	"os"
	"sync"

	"github.com/mbatch-engine/mbatch/internal/fault"
)

// S3 takes no part under 5 MiB, and a query may have thousands of files under way. So what waits to be sent is
// kept in pages, of which the process has only so many in memory. The rest are in one scratch file.
const (
	pageSize      = 64 << 10
	pagesInMemory = 512
)

type page struct {
	data []byte   // nil if the page is in
	file *os.File // this file,
	at   int64    // here
}

type pagePool struct {
	mutex            sync.Mutex
	inMemory, inFile int // pages in use
	spare            []page
	file             *os.File
	spareInFile      []page
}

var pages pagePool

func (p *pagePool) take() (taken page, err error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.inMemory < pagesInMemory {
		if p.inMemory++; len(p.spare) == 0 {
			return page{data: make([]byte, pageSize)}, nil
		}
		return pop(&p.spare), nil
	}
	if p.file == nil {
		if p.file, err = os.CreateTemp("", "mbatch-upload-"); err != nil {
			return page{}, err
		}
		_ = os.Remove(p.file.Name()) // where an open file can lose its name, a crash leaves nothing
	}
	if p.inFile++; len(p.spareInFile) == 0 {
		return page{file: p.file, at: int64(p.inFile-1) * pageSize}, nil
	}
	return pop(&p.spareInFile), nil
}

func pop(list *[]page) page {
	last := (*list)[len(*list)-1]
	*list = (*list)[:len(*list)-1]
	return last
}

func (p *pagePool) give(used []page) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, given := range used {
		if given.data != nil {
			p.inMemory, p.spare = p.inMemory-1, append(p.spare, given)
		} else {
			p.inFile, p.spareInFile = p.inFile-1, append(p.spareInFile, given)
		}
	}
	if p.file != nil && p.inFile == 0 {
		_, _ = p.file.Close(), os.Remove(p.file.Name())
		p.file, p.spareInFile = nil, nil
	}
}

// backlog is the bytes of one request.
type backlog struct {
	mutex sync.Mutex // the HTTP client may still read a body after its request has failed
	pages []page
	size  int64
}

func (b *backlog) add(data []byte) error {
	for len(data) > 0 {
		within := b.size % pageSize
		if b.size == int64(len(b.pages))*pageSize {
			next, err := pages.take()
			if err != nil {
				return scratchFailure(err)
			}
			b.pages = append(b.pages, next)
		}
		last, piece := b.pages[len(b.pages)-1], data[:min(len(data), int(pageSize-within))]
		if last.data != nil {
			copy(last.data[within:], piece)
		} else if _, err := last.file.WriteAt(piece, last.at+within); err != nil {
			return scratchFailure(err)
		}
		b.size, data = b.size+int64(len(piece)), data[len(piece):]
	}
	return nil
}

func (b *backlog) reader() *io.SectionReader { return io.NewSectionReader(b, 0, b.size) }

func (b *backlog) ReadAt(p []byte, offset int64) (n int, err error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.pages == nil {
		return 0, fs.ErrClosed
	}
	for n < len(p) {
		at := offset + int64(n)
		from, within := b.pages[at/pageSize], at%pageSize
		piece := p[n:min(len(p), n+int(pageSize-within))]
		if from.data != nil {
			copy(piece, from.data[within:])
		} else if _, err := from.file.ReadAt(piece, from.at+within); err != nil {
			return n, scratchFailure(err)
		}
		n += len(piece)
	}
	return n, nil
}

func (b *backlog) release() {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	pages.give(b.pages)
	b.pages = nil
}

func scratchFailure(err error) error {
	return fault.Outage("cannot keep what waits to be sent to S3: %w", err).
		WithClass("FAILED_STORAGE").
		WithHint("Free some space in %s, or set TMPDIR to another folder. The last commit stands.", os.TempDir())
}
