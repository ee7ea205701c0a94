package json

import (
	"slices"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/format"
)

// rescuer is the decoder for a query that reads the rescued data. It decodes every column, so that what is rescued
// does not depend on which others the query reads, and goes over a record again only if something of it is left.
type rescuer struct {
	*Decoder
	rows    *vec.Batch // of all the other fields
	columns []int      // for each column of the projection its place in rows, or unread for the rescued data
	kept    []byte
}

func (f *Format) newRescuer(p format.Projection, rescued int) *rescuer {
	r := &rescuer{}
	for _, field := range p.Columns {
		switch {
		case field == rescued:
			field = unread
		case field > rescued:
			field--
		}
		r.columns = append(r.columns, field)
	}
	p.Fields = slices.Concat(p.Fields[:rescued], p.Fields[rescued+1:])
	p.Columns = format.All(p.Fields)
	r.Decoder, r.rows = f.recordDecoder(p), vec.NewBatch(p.Types())
	r.rescuing = true
	return r
}

// DecodeMany implements format.BulkDecoder, for records with nothing to rescue.
func (r *rescuer) DecodeMany(records [][]byte, out []*vec.Vector) int {
	r.rows.Reset()
	n := r.Decoder.DecodeMany(records, r.rows.Columns)
	r.copyRows(n, out).AppendNulls(n)
	return n
}

// copyRows fills all columns but the one for the rescued data, which it returns.
func (r *rescuer) copyRows(n int, out []*vec.Vector) (rescued *vec.Vector) {
	for i, column := range r.columns {
		if column == unread {
			rescued = out[i]
		} else if n > 0 {
			out[i].AppendRange(r.rows.Columns[column], 0, n)
		}
	}
	return rescued
}

// Decode implements format.RecordDecoder.
func (r *rescuer) Decode(record []byte, out []*vec.Vector) error {
	r.rows.Reset()
	err := r.Decoder.Decode(record, r.rows.Columns)
	rescued, found := r.copyRows(1, out), false
	if r.kept = r.kept[:0]; r.syntax == nil && (err != nil || len(r.extras) > 0) {
		_, found = r.keepMembers(r.root, r.recordStart(), err != nil)
	}
	if found {
		rescued.AppendText(strings.ToValidUTF8(format.View(r.kept), "\ufffd"))
	} else {
		rescued.AppendNull()
	}
	return err
}

// keep appends what n has no place for of the value at i, in the value's own shape, and reports whether that is anything.
func (r *rescuer) keep(n *node, i int) (end int, found bool) {
	switch c, kind := r.data[i], n.typ.Kind; {
	case c == '{' && (kind == types.KindStruct || kind == types.KindMap):
		return r.keepMembers(n, i, false)
	case c != '[' || kind != types.KindArray:
		r.kept = append(r.kept, "null"...)
		end, _ = r.skip(i)
		return end, false
	}
	r.kept = append(r.kept, '[')
	first, more := len(r.kept), false
	for i, more = r.enter(i); more; i, more = r.advance(i, ']') {
		if len(r.kept) > first {
			r.kept = append(r.kept, ',')
		}
		var inside bool
		i, inside = r.keep(n.elem, i)
		found = found || inside
	}
	r.kept = append(r.kept, ']')
	return i, found
}

// keepMembers is keep for an object. With misfits, it also keeps whole each column that has a value of another type.
func (r *rescuer) keepMembers(n *node, i int, misfits bool) (end int, found bool) {
	r.kept = append(r.kept, '{')
	more := false
	for i, more = r.enter(i); more; i, more = r.advance(i, '}') {
		before := len(r.kept)
		if found {
			r.kept = append(r.kept, ',')
		}
		if r.text, i = r.key(r.text[:0], i); i == failed {
			return failed, false
		}
		r.kept = append(AppendQuoted(r.kept, r.text, false), ':')
		inner, wanted := n.elem, false
		if o := n.object; o != nil {
			k := o.keys[string(r.text)]
			if k == nil {
				k = r.resolve(o, string(r.text))
			}
			if wanted = k.undeclared; k.column != unread {
				inner = o.nodes[k.column]
				wanted = misfits && r.isMisfit(inner, r.rows.Columns[k.column], i)
			}
		}
		if start := i; wanted || inner == nil {
			if i, _ = r.skip(i); i != failed {
				r.kept = append(r.kept, r.data[start:i]...)
			}
		} else {
			i, wanted = r.keep(inner, i)
		}
		if found = found || wanted; !wanted {
			r.kept = r.kept[:before]
		}
	}
	r.kept = append(r.kept, '}')
	return i, found
}

func (r *rescuer) isMisfit(n *node, scratch *vec.Vector, i int) bool {
	r.bad = nil
	r.value(n, scratch, i)
	return r.bad != nil
}
