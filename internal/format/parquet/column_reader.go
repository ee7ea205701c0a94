package parquet

import (
	"bytes"
	"errors"
	"fmt"
	"math/bits"

	meta "github.com/parquet-go/parquet-go/format"

	"github.com/mbatch-engine/mbatch/internal/data/vec"
)

var errLevels = errors.New("its values do not add up to the rows of the row group")

// columnReader reads one column chunk, and holds one page of it.
type columnReader struct {
	*source
	pages   pageReader
	decoder valueDecoder
	unread  int64 // levels in later pages

	dictionary    vec.Vector
	hasDictionary bool
	longest       int     // entry of a dictionary of byte arrays
	passes        []uint8 // what the source's test gives for it; nil until that is needed

	// What is left of the page. It has either numbers of the dictionary's entries or values.
	pageReps, pageDefs []uint8
	numbers            []int32
	values             values
	numbered           bool

	reps, defs           []uint8 // of the rows that were read last
	repBuffer, defBuffer []uint8
	runs                 []int32
	narrow               vec.Vector
	picked               values
}

// start loads the first page, and with it any dictionary.
func (c *columnReader) start() error {
	c.unread, c.hasDictionary, c.longest, c.pageDefs = c.pages.chunk.NumValues, false, 0, nil
	if c.unread <= 0 {
		return errLevels
	}
	return c.nextPage()
}

func (c *columnReader) exhausted() bool { return len(c.pageDefs) == 0 && c.unread == 0 }

// read sets reps and defs to the levels of the next rows, and appends their values that are not NULL to out.
func (c *columnReader) read(rows int, out *vec.Vector) error {
	c.reps, c.defs = c.reps[:0], c.defs[:0]
	// A row of a repeated column may go on in the next page.
	for !c.exhausted() && (rows > 0 || c.leaf.rep > 0) {
		if err := c.nextPage(); err != nil {
			return err
		}
		n := c.countLevels(&rows)
		if n == 0 {
			break
		}
		defs := c.pageDefs[:n]
		c.defs, c.pageDefs = append(c.defs, defs...), c.pageDefs[n:]
		if err := c.take(c.countPresent(defs), out); err != nil {
			return err
		}
	}
	if rows > 0 {
		return errLevels
	}
	return nil
}

// countLevels returns how many of the page's levels belong to the wanted rows, and counts off those that start there.
func (c *columnReader) countLevels(rows *int) (n int) {
	if c.leaf.rep == 0 {
		n = min(*rows, len(c.pageDefs))
		*rows -= n
		return n
	}
	for ; n < len(c.pageReps) && (*rows > 0 || c.pageReps[n] > 0); n++ {
		if c.pageReps[n] == 0 {
			*rows--
		}
	}
	c.reps, c.pageReps = append(c.reps, c.pageReps[:n]...), c.pageReps[n:]
	return n
}

func (c *columnReader) countPresent(defs []uint8) int { return bytes.Count(defs, []byte{c.leaf.def}) }

func (c *columnReader) take(n int, out *vec.Vector) error {
	switch {
	case n == 0 || c.to == nil:
		return nil
	case c.numbered:
		out.AppendRows(&c.dictionary, c.numbers[:n])
		c.numbers = c.numbers[n:]
		return nil
	default:
		taken := c.values.slice(0, n)
		c.values = c.values.slice(n, c.values.len())
		return c.convertInto(out, taken)
	}
}

func (c *columnReader) convertInto(out *vec.Vector, in values) error {
	if c.widen == nil {
		return c.convert(out, in)
	}
	c.narrow.Reset(c.leaf.stored.sqlType)
	if err := c.convert(&c.narrow, in); err != nil {
		return err
	}
	return c.widen(out, values{data: c.narrow.Data, width: c.narrow.Type.Width()})
}

// nextPage moves on to the next page that has levels, unless the one at hand has some left.
func (c *columnReader) nextPage() error {
	for len(c.pageDefs) == 0 {
		header, body, err := c.pages.next()
		switch {
		case err != nil:
		case header.Type == meta.DictionaryPage && header.DictionaryPageHeader.Valid:
			err = c.loadDictionary(int(header.DictionaryPageHeader.V.NumValues), body, int(header.UncompressedPageSize))
		case header.Type == meta.DataPage && header.DataPageHeader.Valid:
			err = c.loadPage(&header.DataPageHeader.V, body, int(header.UncompressedPageSize))
		case header.Type == meta.DataPageV2 && header.DataPageHeaderV2.Valid:
			err = c.loadPageV2(&header.DataPageHeaderV2.V, body, int(header.UncompressedPageSize))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *columnReader) loadDictionary(n int, body []byte, size int) (err error) {
	if c.to == nil {
		return nil
	}
	c.dictionary.Reset(c.to)
	if c.hasDictionary, c.passes = true, nil; n == 0 {
		return nil
	}
	if body, err = c.pages.inflate(body, size); err != nil {
		return err
	}
	if n < 0 || n/8 > len(body) {
		return errEncoding
	}
	entries, err := c.decoder.decode(meta.Plain, c.leaf.element, body, n)
	if err != nil {
		return err
	}
	c.longest = entries.width
	for i := 0; i < n && entries.width == 0; i++ {
		c.longest = max(c.longest, len(entries.at(i)))
	}
	err = c.convertInto(&c.dictionary, entries)
	if c.to.HoldsBytes() { // so that the last entries too are copied by the block
		c.dictionary.Data = append(c.dictionary.Data, make([]byte, vec.CopyBlock)...)
	}
	return err
}

func (c *columnReader) loadPage(header *meta.DataPageHeader, body []byte, size int) (err error) {
	if body, err = c.pages.inflate(body, size); err != nil {
		return err
	}
	var reps, defs []byte
	if c.leaf.rep > 0 && header.RepetitionLevelEncoding != meta.RLE ||
		c.leaf.def > 0 && header.DefinitionLevelEncoding != meta.RLE {
		return errors.New("levels in an encoding other than RLE are not supported")
	}
	if c.leaf.rep > 0 {
		reps, body, err = cutSized(body)
	}
	if c.leaf.def > 0 && err == nil {
		defs, body, err = cutSized(body)
	}
	if err != nil {
		return err
	}
	return c.decodePage(int(header.NumValues), reps, defs, header.Encoding, body)
}

func (c *columnReader) loadPageV2(header *meta.DataPageHeaderV2, body []byte, size int) (err error) {
	repsEnd := int(header.RepetitionLevelsByteLength)
	defsEnd := repsEnd + int(header.DefinitionLevelsByteLength)
	if repsEnd < 0 || defsEnd < repsEnd || defsEnd > min(len(body), size) {
		return errEncoding
	}
	data := body[defsEnd:]
	if compressed, given := header.IsCompressed.Get(); compressed || !given {
		if data, err = c.pages.inflate(data, size-defsEnd); err != nil {
			return err
		}
	}
	return c.decodePage(int(header.NumValues), body[:repsEnd], body[repsEnd:defsEnd], header.Encoding, data)
}

func (c *columnReader) decodePage(n int, reps, defs []byte, encoding meta.Encoding, data []byte) (err error) {
	if n < 0 || int64(n) > c.unread {
		return errLevels
	}
	if n > maxPageValues {
		return fmt.Errorf("a page has more than %d values", maxPageValues)
	}
	c.unread -= int64(n)
	if c.leaf.rep > 0 {
		if c.pageReps, err = c.decodeLevels(&c.repBuffer, n, reps, c.leaf.rep); err != nil {
			return err
		}
	}
	if c.pageDefs, err = c.decodeLevels(&c.defBuffer, n, defs, c.leaf.def); err != nil {
		return err
	}
	present := c.countPresent(c.pageDefs)
	c.numbered = encoding == meta.RLEDictionary || encoding == meta.PlainDictionary //nolint:staticcheck // Spark writes it
	switch {
	case present == 0 || c.to == nil:
		return nil
	case !c.numbered:
		c.values, err = c.decoder.decode(encoding, c.leaf.element, data, present)
		return err
	case !c.hasDictionary || len(data) == 0:
		return errEncoding
	default:
		c.numbers = resize(&c.runs, present)
		return decodeRuns(c.numbers, data[1:], int(data[0]), uint32(c.dictionary.Len))
	}
}

func (c *columnReader) decodeLevels(buffer *[]uint8, n int, src []byte, highest uint8) ([]uint8, error) {
	levels := resize(buffer, n)
	if highest == 0 || isOneRun(src, n, highest) {
		fill(levels, highest)
		return levels, nil
	}
	err := decodeRuns(resize(&c.runs, n), src, bits.Len8(highest), uint32(highest)+1)
	convertAll(levels, c.runs)
	return levels, err
}
