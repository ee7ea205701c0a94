package parquet

import (
	"fmt"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/format/prune"
)

// Projection says how to read certain fields from one file. It is safe for concurrent use.
type Projection struct {
	file    *File
	columns []*binding
	sources []source
}

// binding joins a wanted value to a node of the file. It is nil for one that is NULL throughout.
type binding struct {
	*node
	parts []*binding // for the children of the wanted type
	guide int        // the source whose levels give the node's shape; a leaf's own

	variantParts *types.Type // the struct as which a VARIANT is read
}

// source is a column of the file that is read.
type source struct {
	leaf           *node
	to             *types.Type // nil if only its levels are wanted
	convert, widen converter   // widen, if there is one, follows convert
	test           prune.Test  // or nil
}

// Project matches fields with the file's columns by name or by id, at every depth. Those that the file lacks are NULL.
func (f *File) Project(fields []types.Field) (p *Projection, err error) {
	p = &Projection{file: f}
	p.columns, err = p.bindFields(f.root, fields)
	return p, err
}

func (p *Projection) bindFields(n *node, fields []types.Field) ([]*binding, error) {
	bindings := make([]*binding, len(fields))
	for i, field := range fields {
		child, err := n.match(field)
		if err == nil && child != nil {
			bindings[i], err = p.bind(child, field.Type)
		}
		if err != nil {
			return nil, err
		}
	}
	return bindings, nil
}

func (p *Projection) bind(n *node, t *types.Type) (_ *binding, err error) {
	b := &binding{node: n, guide: len(p.sources)}
	switch {
	case n.stored.sqlType == types.Null:
		return nil, nil
	case n.isLeaf():
		return b, p.bindLeaf(n, t)
	case t.Kind == types.KindVariant && n.hasVariantParts():
		parts, err := n.nestedType()
		if err == nil {
			b, err = p.bind(n, parts)
		}
		if err == nil {
			b.variantParts = parts
		}
		return b, err
	case n.kind != t.Kind:
		return nil, mismatch(n, t)
	case n.kind == types.KindStruct:
		if b.parts, err = p.bindFields(n, t.Fields); err != nil {
			return nil, err
		}
	default:
		b.parts = make([]*binding, len(n.children))
		for i, child := range t.Children() {
			if b.parts[i], err = p.bind(n.children[i], child); err != nil {
				return nil, err
			}
		}
	}
	if b.guide == len(p.sources) {
		p.sources = append(p.sources, source{leaf: n.firstLeaf()})
	}
	return b, nil
}

func (p *Projection) bindLeaf(n *node, t *types.Type) (err error) {
	s, stored := source{leaf: n, to: t, convert: n.stored.convert}, n.stored.sqlType
	switch {
	case stored == nil:
		return mismatch(n, t)
	case t.Kind == types.KindBinary && stored.IsBytes():
		s.convert = copyValues // the bytes of a UUID, not its text
	case !sameBits(stored, t):
		if s.widen = widener(stored, t); s.widen == nil {
			return mismatch(n, t)
		}
	}
	// Spark leaves what it reads as TIMESTAMP_NTZ in the calendar that it is in, unless it is a date.
	if stored.Kind == types.KindDate || t.Kind == types.KindTimestamp {
		s.convert, err = p.file.calendar.rebasing(n)
	}
	p.sources = append(p.sources, s)
	return err
}

// MismatchError says that a column cannot be read as the wanted type without loss.
type MismatchError struct {
	Column         string
	Stored, Wanted *types.Type
}

func (e *MismatchError) Error() string {
	return fmt.Sprintf("column `%s` is %s in the file, and cannot be read as %s", e.Column, e.Stored.SQL(), e.Wanted.SQL())
}

func mismatch(n *node, wanted *types.Type) error {
	stored, err := n.sqlType()
	if err != nil {
		return err
	}
	return &MismatchError{n.path, stored, wanted}
}
