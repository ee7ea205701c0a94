package physical

import (
	"cmp"
	"slices"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/plan/logical"
)

// Source is a table that a pipeline reads once for all its scans.
type Source struct {
	Name  string
	Table *logical.Table
	// Own, if set, has the rows, and the table has no connector: it is Constants, an InitialState or a *BuildSide.
	Own   OwnRows
	Scans []*Scan
}

// OwnRows is rows that the engine itself has.
type OwnRows interface{ describe() connector.SourceInfo }

// Constants is the rows of VALUES.
type Constants struct{ Rows *vec.Batch }

func (Constants) describe() connector.SourceInfo {
	return connector.SourceInfo{Description: "values", Kind: "values", Static: true}
}

// Scan reads some columns of a source.
type Scan struct {
	step
	Source   *Source
	Output   []logical.Column // one for each of Fields, then one for each of Metadata
	Fields   []int
	Metadata []string

	filters []pushedFilter
	limit   int64
}

func (p *planning) sourceFor(table *logical.Table) *Source {
	if place := slices.IndexFunc(p.Sources, func(s *Source) bool { return s.Table == table }); place >= 0 {
		return p.Sources[place]
	}
	s := &Source{Table: table, Name: p.names.Unique("source", cmp.Or(table.Name, table.Info.Description))}
	p.Sources = append(p.Sources, s)
	return s
}

func (p *planner) scan(n *logical.Scan) *Scan {
	scan := &Scan{step: step{computes: []logical.Node{n}}, Source: p.sourceFor(n.Table), Output: n.Output, Fields: n.Fields, Metadata: n.Metadata}
	scan.Source.Scans = append(scan.Source.Scans, scan)
	return scan
}

// scanOwn reads every column of the engine's own rows.
func (p *planner) scanOwn(rows OwnRows, columns []logical.Column, computes ...logical.Node) Node {
	n := p.ownTable(rows, columns)
	planned := p.plan(n)
	if computes != nil {
		p.sourceFor(n.Table).Scans[0].computes = computes
	}
	return planned
}

func (p *planner) ownTable(rows OwnRows, columns []logical.Column) *logical.Scan {
	scan := &logical.Scan{Table: &logical.Table{Info: rows.describe(), Fields: logical.Fields(columns)}, Output: columns}
	for i := range columns {
		scan.Fields = append(scan.Fields, i)
	}
	p.sourceFor(scan.Table).Own = rows
	return scan
}
