package json

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/format"
)

// Bounds on what an object remembers, for data whose keys never repeat.
const (
	maxKeys      = 2048
	maxKeyLength = 256
)

// object is the plan for the objects at one place in the schema, with the keys that were met there.
type object struct {
	declared  []types.Field
	matcher   format.Matcher
	columns   []int   // for each declared field, its place among those decoded, or unread
	nodes     []*node // by column
	keys      map[string]*key
	known     []*key    // those of keys
	recent    [256]*key // by hashOfKey
	start     key       // stands before the first key
	path      string    // to it from the record, with a dot after each name
	elsewhere format.Matcher
}

const unread = -1

// key is a key as the data spells it. Records mostly repeat their keys in order and with the same spacing,
// so the bytes between two values are compared with a guess, not parsed.
type key struct {
	words, masks [2]uint64 // the first bytes of lead
	lead         []byte    // from after the comma or brace up to the value
	entries      int       // how many lead has in a block's index
	next         *key      // the last key that followed this one
	column       int
	node         *node // the column's
	seen         bool
	undeclared   bool
	// shunned says that its records are for Decode alone. So it is never guessed.
	shunned bool
	met     int64 // how often, in the block at hand

	name  string
	field int // the place in declared, or unread
	match format.Match
	tally *format.Tally // of an undeclared key
}

func (f *Format) newObject(declared []types.Field, columns []int, path string, zone *time.Location) *object {
	o := &object{
		path: path, declared: declared, matcher: format.NewMatcher(declared),
		columns: slices.Repeat([]int{unread}, len(declared)), keys: map[string]*key{},
	}
	for column, field := range columns {
		o.columns[field] = column
		o.nodes = append(o.nodes, f.plan(declared[field].Type, path+declared[field].Name+".", zone))
	}
	return o
}

func (k *key) leads(data []byte, i int) bool {
	return k.starts(word(data, i), word(data, i+8)) && (len(k.lead) <= 16 || bytes.HasPrefix(data[i:], k.lead))
}

func (k *key) starts(first, second uint64) bool {
	return (first^k.words[0])&k.masks[0]|(second^k.words[1])&k.masks[1] == 0
}

func (k *key) learn(lead []byte) {
	k.lead = append(k.lead[:0], lead...)
	k.words, k.masks, k.entries = [2]uint64{}, [2]uint64{}, 0
	for _, c := range lead {
		if c == '"' || c == '\\' || c < ' ' {
			k.entries++
		}
	}
	for i, c := range lead[:min(len(lead), 16)] {
		k.words[i/8] |= uint64(c) << (i % 8 * 8)
		k.masks[i/8] |= 0xff << (i % 8 * 8)
	}
}

// nextKey reads the key that follows previous when the first guess was wrong, and returns the start of its value.
func (d *Decoder) nextKey(o *object, previous *key, i int) (*key, int) {
	recent := &o.recent[hashOfKey(d.data, i, d.likelyKeyEnd(i))]
	if k := *recent; k != nil && k.leads(d.data, i) {
		previous.next = k
		return k, i + len(k.lead)
	}
	var value int
	if d.text, value = d.key(d.text[:0], d.space(i)); value == failed {
		return nil, failed
	}
	k := o.keys[string(d.text)]
	if k == nil {
		k = d.resolve(o, string(d.text))
		if len(o.keys) >= maxKeys && k.match != format.Exact || len(d.text) > maxKeyLength {
			k.tally = &d.unnamed
			return k, value
		}
		o.keys[k.name], k.tally = k, &format.Tally{Name: o.path + k.name}
		o.known = append(o.known, k)
	}
	// A guess must not match the padding, so it has no zero byte.
	if lead := d.data[i:value]; len(lead) <= 2*maxKeyLength && bytes.IndexByte(lead, 0) < 0 && value < d.size && !k.shunned {
		k.learn(lead)
		previous.next, *recent = k, k
	}
	return k, value
}

// likelyKeyEnd returns the second quote from i on, if the key is plain.
func (d *Decoder) likelyKeyEnd(i int) int {
	end := d.plainRun(i)
	if end < d.size {
		end = d.plainRun(end + 1)
	}
	return end
}

// hashOfKey goes by the length and the last eight bytes of a key, with what leads up to it from i.
func hashOfKey(data []byte, i, end int) uint8 {
	from := max(i, end-8)
	return uint8((word(data, from)<<(uint(from+8-end)*8) + uint64(end-i)) * 0x9e3779b97f4a7c15 >> 56)
}

func (d *Decoder) resolve(o *object, name string) *key {
	k := &key{name: name, column: unread}
	k.field, k.match = o.matcher.Match(name)
	if k.match == format.NoMatch || d.Strict && k.match != format.Exact || k.match == format.Near && d.allowMissing {
		k.field, k.match = unread, format.NoMatch
	}
	if k.field != unread && k.match != format.Near {
		k.column = o.columns[k.field]
	}
	k.undeclared = k.match < format.Loose && !d.InFunction && !o.elsewhere.Knows(name)
	k.shunned = k.match == format.Near || k.undeclared && d.rescuing
	if k.column != unread {
		k.node = o.nodes[k.column]
	}
	return k
}

// ReportNames implements format.NameReporter, for the keys at the top level.
func (d *Decoder) ReportNames() (absent, undeclared []string) {
	o := d.root.object
	present := make([]bool, len(o.declared))
	for _, k := range o.keys {
		if k.seen && k.match >= format.Loose {
			present[k.field] = true
		} else if k.seen {
			undeclared = append(undeclared, k.name)
		}
		k.seen = false
	}
	for i, field := range o.declared {
		if !present[i] && !strings.EqualFold(field.Name, d.CorruptColumn) && i != d.RescuedField(o.declared) {
			absent = append(absent, field.Name)
		}
	}
	if d.allowMissing {
		return nil, nil
	}
	slices.Sort(undeclared)
	return absent, undeclared
}
