package source

import (
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/mbatch-engine/mbatch/offsets"
)

// A position has a partition for each file that is there, named from the table's folder so that the spelling of 'path'
// plays no part. What identifies the files is in notes.
const (
	partitionPrefix = "./"
	// positionVersion is that of this layout. See upgrade for the first.
	positionVersion = 2
	// markPrefix starts a note that spells a mark. Its number is 0, or the second at which the file was found gone.
	markPrefix = offsets.NotePrefix + "file "
	// folderKey notes the identity of the table's folder. In another one, no file has its old inode or time.
	folderKey = offsets.NotePrefix + "folder"
)

// stamp is what a listing tells of a file. As long as it stays, so does the content.
type stamp struct {
	id       uint64 // see storage.Entry
	size     int64
	modified int64 // in microseconds
}

// mark is what a stream remembers of a file.
type mark struct {
	stamp
	name    string
	read    int64  // how many bytes
	sum     uint64 // their fingerprint, or 0 if it was never taken
	writing bool   // a writer was at work, so the bytes end with a whole record and more may follow
	outside bool   // it was rotated to a name that the table does not select
	// Other files have given the first skip bytes of its text and, if there is an only, all but those spans.
	skip int64
	only []span

	key      string // in the position
	gone     int64  // the note's number
	sameName *mark  // the next with this name
	claimed  bool   // a file of the listing is this one
}

// span is a range of a file.
type span struct{ from, to int64 }

const (
	writingFlag = 1 << iota
	outsideFlag
)

// note returns the mark's entry in a position: its numbers in base 36, a colon, and its name.
func (m *mark) note() string {
	var flags int64
	if m.writing {
		flags |= writingFlag
	}
	if m.outside {
		flags |= outsideFlag
	}
	numbers := []int64{int64(m.id), m.size, m.modified, m.read, int64(m.sum), flags, m.skip}
	for _, s := range m.only {
		numbers = append(numbers, s.from, s.to)
	}
	text := append(make([]byte, 0, 128), markPrefix...)
	for _, n := range numbers {
		text = append(strconv.AppendUint(text, uint64(n), 36), ' ')
	}
	text[len(text)-1] = ':'
	return string(append(text, m.name...))
}

// parse reports false for an entry that is no mark.
func (m *mark) parse(key string, gone int64) bool {
	text, isMark := strings.CutPrefix(key, markPrefix)
	text, name, _ := strings.Cut(text, ":")
	if !isMark {
		return false
	}
	next := func() int64 {
		var word string
		word, text, _ = strings.Cut(text, " ")
		n, err := strconv.ParseUint(word, 36, 64)
		isMark = isMark && err == nil
		return int64(n)
	}
	*m = mark{stamp: stamp{uint64(next()), next(), next()}, read: next(), sum: uint64(next()), name: name, key: key, gone: gone}
	flags := next()
	m.writing, m.outside, m.skip = flags&writingFlag != 0, flags&outsideFlag != 0, next()
	for text != "" {
		m.only = append(m.only, span{next(), next()})
	}
	return isMark
}

func noteRange(key string, number int64) offsets.Range {
	return offsets.Range{Partition: key, From: number, To: number}
}

// window is how much of each end of a file goes into its fingerprint. Hashing all would slow the reading of large files.
const window = 64 << 10

// fingerprint hashes the ends of the first size bytes of a file. It reads forward only, and is never 0.
func fingerprint(file io.ReaderAt, size int64) (uint64, error) {
	c := chunks.Get().(*chunk)
	defer chunks.Put(c)
	c.reset(0)
	head := min(size, window)
	for _, s := range []span{{0, head}, {max(head, size-window), size}} {
		length := len(c.text) + int(s.to-s.from)
		if _, err := c.fill(io.NewSectionReader(file, s.from, s.to-s.from), length); err != nil {
			return 0, err
		}
		if len(c.text) < length {
			return 0, fmt.Errorf("it has fewer than %d bytes: %w", size, errMoved)
		}
	}
	return xxh3.Hash(c.text) | 1, nil
}
