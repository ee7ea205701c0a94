package json

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/format"
	"github.com/mbatch-engine/mbatch/internal/options"
)

// Format is the options for reading JSON.
type Format struct {
	format.Text
	dialect      dialect
	allowMissing bool
	multiLine    string // "" to tell from each file

	variantColumn string // that takes each record whole, or ""

	inferTimestamp, preferDate, primitivesAsString, prefersDecimal bool
}

// ReadFormat reads the options for reading JSON. See format.Text for inFunction.
func ReadFormat(set *options.Set, inFunction bool) *Format {
	return &Format{
		Text:               format.ReadText(set, inFunction),
		allowMissing:       format.AllowMissing(set),
		multiLine:          set.ChoiceOr("multiLine", ""),
		inferTimestamp:     set.Bool("inferTimestamp"),
		prefersDecimal:     set.Bool("prefersDecimal"),
		variantColumn:      set.String("singleVariantColumn"),
		preferDate:         set.Bool("preferDate"),
		primitivesAsString: set.Bool("primitivesAsString"),
		dialect: dialect{
			singleQuotes: set.Bool("allowSingleQuotes"),
			nonNumeric:   set.Bool("allowNonNumericNumbers"),
			comments:     set.Bool("allowComments"),
			unquotedKeys: set.Bool("allowUnquotedFieldNames"),
			leadingZeros: set.Bool("allowNumericLeadingZeros"),
			anyEscape:    set.Bool("allowBackslashEscapingAnyCharacter"),
			controlChars: set.Bool("allowUnquotedControlChars"),
		},
	}
}

// node is the plan for the values at one place in the schema.
type node struct {
	typ    *types.Type
	parse  format.Parser // of a string
	key    format.Parser // of a map
	object *object       // of a struct
	elem   *node         // of an array, or a map's values
	// fixedZone says that a timestamp with no zone of its own is always at one offset.
	fixedZone bool
	converter Converter // or nil
	// plain is the kind for readPlain, which has no short cut for a value with a converter.
	plain  types.Kind
	minute minute

	cell  int   // its place in the rows of a shredder's table
	items table // of an array or a map
}

// Decoder reads JSON texts of one type. It serves one goroutine.
type Decoder struct {
	*Format
	lexer
	root    *node
	corrupt int    // the column that gets the text of a bad record, or unread
	text    []byte // scratch space for one key or string
	bulk    bulk

	format.Tallies
	unnamed format.Tally // of the keys that no object remembers
	extras  []*key       // the undeclared keys of the record at hand
	// rescuing has DecodeMany stop at a record with such a key.
	rescuing bool

	// A value that does not fit its type becomes NULL and decoding goes on.
	bad     *format.RecordError // the first such value
	spoiled bool                // the last value was one, which makes an array or map around it NULL too
}

// NewDecoder returns a decoder of records that are objects.
func (f *Format) NewDecoder(p format.Projection) (format.RecordDecoder, error) {
	if err := f.check(types.Struct(p.Fields...)); err != nil {
		return nil, err
	}
	if f.variantColumn != "" {
		return f.newWholeDecoder(p)
	}
	if at := f.RescuedField(p.Fields); slices.Contains(p.Columns, at) {
		return f.newRescuer(p, at), nil
	}
	return f.recordDecoder(p), nil
}

func (f *Format) recordDecoder(p format.Projection) *Decoder {
	root := f.newObject(p.Fields, p.Columns, "", p.Zone)
	root.elsewhere = p.MatcherOfElsewhere()
	return f.decoder(&node{object: root})
}

// NewValueDecoder returns a decoder for DecodeValue. The type is a struct, an array or a map.
func (f *Format) NewValueDecoder(t *types.Type, zone *time.Location) (*Decoder, error) {
	if err := f.check(t); err != nil {
		return nil, err
	}
	return f.decoder(f.plan(t, "", zone)), nil
}

func (f *Format) decoder(root *node) *Decoder {
	d := &Decoder{Format: f, lexer: lexer{dialect: f.dialect}, root: root, corrupt: unread}
	if o := root.object; o != nil {
		if field := f.CorruptField(o.declared); field >= 0 {
			d.corrupt = o.columns[field]
		}
	}
	return d
}

func (f *Format) check(t *types.Type) error {
	if t.Kind == types.KindMap && (t.Key.IsNested() || f.InFunction && t.Key.Kind != types.KindString) {
		return fault.Script("DATATYPE_MISMATCH.INVALID_JSON_MAP_KEY_TYPE", "JSON cannot hold a %s", t.SQL()).
			WithHint("Declare the map's keys as STRING.")
	}
	for _, child := range t.Children() {
		if err := f.check(child); err != nil {
			return err
		}
	}
	return nil
}

func (f *Format) plan(t *types.Type, path string, zone *time.Location) *node {
	n := &node{typ: t, plain: t.Kind, parse: f.Parser(t, zone), fixedZone: zone == time.UTC || t.Kind == types.KindTimestampNTZ}
	switch t.Kind {
	case types.KindStruct:
		n.object = f.newObject(t.Fields, format.All(t.Fields), path, zone)
	case types.KindMap:
		n.elem, n.key = f.plan(t.Elem, path, zone), f.Parser(t.Key, zone)
	case types.KindArray:
		n.elem = f.plan(t.Elem, path, zone)
	}
	return n
}

// Decode implements format.RecordDecoder.
func (d *Decoder) Decode(record []byte, out []*vec.Vector) error {
	err := d.decode(record, out)
	if d.syntax == nil {
		d.countExtraKeys()
	}
	return err
}

func (d *Decoder) countExtraKeys() {
	for _, k := range d.extras {
		d.Count(k.tally, 1)
	}
}

func (d *Decoder) decode(record []byte, out []*vec.Vector) error {
	row := 0
	if len(out) > 0 {
		row = out[0].Len
	}
	if len(record) > format.MaxRecordSize {
		d.syntax = format.TooLarge()
	} else if d.readRecord(record, out, row); d.syntax == nil && d.bad == nil {
		return nil
	}
	bad := d.bad
	if d.syntax != nil {
		bad = d.syntax
		for _, column := range out {
			column.Truncate(row)
			column.AppendNull()
		}
	}
	if d.corrupt != unread {
		format.KeepCorrupt(out[d.corrupt], record)
	}
	return bad
}

func (d *Decoder) recordStart() int {
	i := d.space(0)
	if d.data[i] != '{' && !d.InFunction && bytes.HasPrefix(d.data, format.ByteOrderMark) {
		return d.space(len(format.ByteOrderMark))
	}
	return i
}

func (d *Decoder) readRecord(record []byte, out []*vec.Vector, row int) {
	d.reset(record)
	d.bad, d.extras = nil, d.extras[:0]
	i := d.recordStart()
	if d.data[i] != '{' {
		d.expected("an object in braces", i)
		return
	}
	// Spark ignores what follows the object, which in a table could be a row.
	if i = d.object(d.root.object, out, row, i); i != failed && i < d.size && !d.Strict {
		if i = d.space(i); i < d.size {
			d.expected("the end of the record", i)
			d.syntax.Hint = "For a file that does not have one object on each line, set 'multiLine' = 'true'."
			d.syntax.MessageHint = "A record holds one object, an array of them, or objects that follow each other."
		}
	}
}

// DecodeValue appends one value to v as Spark's from_json does, even when it returns a *format.RecordError.
func (d *Decoder) DecodeValue(text []byte, v *vec.Vector) error {
	if !slices.ContainsFunc(text, func(c byte) bool { return !isSpace(c) }) {
		v.AppendNull()
		return nil
	}
	if d.root.object != nil {
		defer v.EndNested()
		return d.Decode(text, v.Children)
	}
	d.reset(text)
	d.bad, d.extras = nil, d.extras[:0]
	row, i := v.Len, d.space(0)
	if d.data[i] == '{' && v.Type.Kind == types.KindArray && d.root.elem.object != nil {
		i = d.value(d.root.elem, v.Children[0], i)
		v.EndNested()
	} else {
		i = d.value(d.root, v, i)
	}
	if i == failed {
		v.Truncate(row)
		v.AppendNull()
		return d.syntax
	}
	if d.bad != nil {
		return d.bad
	}
	return nil
}

// object reads the object at i into row of out. It is the hot loop.
func (d *Decoder) object(o *object, out []*vec.Vector, row, i int) int {
	data, previous, filled := d.data, &o.start, 0
	var near *key
	if end := d.space(i + 1); data[end] == '}' {
		i = end
	}
	for data[i] != '}' {
		k := previous.next
		if i++; k != nil && k.leads(data, i) {
			i += len(k.lead)
		} else if k, i = d.nextKey(o, previous, i); i == failed {
			return failed
		}
		previous, k.seen = k, true
		end := failed
		if k.column == unread {
			if byteAt(data, i) == '"' { // the commonest value spares a call
				end = d.plainRun(i+1) + 1
			}
			if end == failed || byteAt(data, end-1) != '"' {
				end = d.skipPlain(i)
			}
			if k.match == format.Near {
				near = k
			}
			if k.undeclared {
				d.extras = append(d.extras, k)
			}
		} else if v := out[k.column]; v.Len == row {
			end = d.readPlain(k.node, v, i)
			filled++
		}
		if end == failed {
			if end = d.member(o, k, out, row, d.space(i)); end == failed {
				return failed
			}
		}
		if i = end; data[i] != ',' && data[i] != '}' {
			if i = d.space(i); data[i] != ',' && data[i] != '}' {
				return d.expected("a comma or }", i)
			}
		}
	}
	if filled < len(out) {
		d.fillAbsent(o, near, out, row)
	}
	d.spoiled = false
	return i + 1
}

// member reads the value of key k. Of keys that repeat, the last wins, but never over one that is spelt exactly.
func (d *Decoder) member(o *object, k *key, out []*vec.Vector, row, i int) int {
	if k.column == unread || k.match != format.Exact && out[k.column].Len > row {
		end, _ := d.skip(i)
		return end
	}
	v, clean := out[k.column], d.bad == nil
	if v.Len > row {
		v.Truncate(row)
	}
	end := d.value(o.nodes[k.column], v, i)
	if clean && d.bad != nil {
		d.within(o.declared[k.field].Name)
	}
	return end
}

func (d *Decoder) fillAbsent(o *object, near *key, out []*vec.Vector, row int) {
	if near != nil && d.bad == nil {
		if column := o.columns[near.field]; column != unread && out[column].Len == row {
			d.bad = format.NearMiss(o.declared[near.field].Name, near.name)
		}
	}
	for _, v := range out {
		if v.Len == row {
			v.AppendNull()
		}
	}
}

// within adds a step to the front of the path of the bad value.
func (d *Decoder) within(step string) {
	if d.bad.Field != "" && d.bad.Field[0] != '[' {
		step += "."
	}
	d.bad.Field = step + d.bad.Field
}

// value appends the value at i to v.
func (d *Decoder) value(n *node, v *vec.Vector, i int) int {
	if d.spoiled = false; n.converter != nil {
		if end, settled := d.convert(n, v, i); settled {
			return end
		}
	}
	switch c, kind := d.data[i], n.typ.Kind; {
	case kind == types.KindVariant:
		if v.Data, i = d.appendVariant(v.Data, i); i != failed {
			v.EndBytes()
		}
		return i
	case c == '{' && kind == types.KindStruct:
		if i = d.object(n.object, v.Children, v.Len, i); i != failed {
			v.EndNested()
		}
		return i
	case c == '{' && kind == types.KindMap, c == '[' && kind == types.KindArray:
		return d.collection(n, v, i)
	}
	end, bad := d.scalar(n, v, i)
	if bad != nil && end != failed {
		d.reject(v, bad)
	}
	return end
}

func (d *Decoder) reject(v *vec.Vector, bad *format.RecordError) {
	v.AppendNull()
	if d.spoiled = true; d.bad == nil {
		d.bad = bad
	}
}

// collection reads an array or a map.
func (d *Decoder) collection(n *node, v *vec.Vector, i int) int {
	closer, values := d.data[i]+2, v.Children[len(v.Children)-1]
	first, spoiled, more := values.Len, false, false
	for i, more = d.enter(i); more; i, more = d.advance(i, closer) {
		clean := d.bad == nil
		if closer == '}' {
			if value := d.plainKey(v.Children[0], i); value != failed {
				i = value
			} else if d.text, i = d.key(d.text[:0], i); i == failed {
				return failed
			} else if bad := mapKey(n, v.Children[0], d.text); bad != nil {
				d.reject(v.Children[0], bad)
				spoiled = true
			}
		}
		if end := d.readPlain(n.elem, values, i); end != failed {
			i = end
			continue
		}
		i = d.value(n.elem, values, i)
		spoiled = spoiled || d.spoiled
		if clean && d.bad != nil && i != failed {
			d.within(fmt.Sprintf("[%d]", values.Len-first-1))
		}
	}
	if d.spoiled = spoiled; spoiled {
		v.Truncate(v.Len)
		v.AppendNull()
	} else if i != failed {
		v.EndNested()
	}
	return i
}

func mapKey(n *node, keys *vec.Vector, text []byte) *format.RecordError {
	if keys.Type.IsBytes() {
		keys.AppendBytes(text)
		return nil
	}
	bad := n.key(keys, text)
	if bad == nil && keys.IsNull(keys.Len-1) {
		keys.Truncate(keys.Len - 1)
		return format.Mismatch(text, keys.Type)
	}
	return bad
}
