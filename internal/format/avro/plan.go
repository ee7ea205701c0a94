package avro

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/format"
)

// Plan reads the records of one writer's schema into a table's columns. It is safe for concurrent use.
type Plan struct {
	read rowReader
	// Warning names the columns that the schema lacks, unless there are none or that is allowed.
	Warning string
	// Undeclared names the fields of a record schema that the table does not declare.
	Undeclared []string
}

// Compile returns the plan for a projection, or says why no record of the schema can be read.
func (s *Schema) Compile(p format.Projection, allowMissing bool) (*Plan, *format.RecordError) {
	k := compiler{allowMissing: allowMissing}
	read, bad := k.row(s, p)
	if bad != nil {
		return nil, bad
	}
	plan := &Plan{read: read}
	if s.kind == kindRecord {
		places, _ := match(s, p.Fields)
		for place, f := range s.fields {
			if !slices.Contains(places, place) && !p.MatcherOfElsewhere().Knows(f.names[0]) {
				plan.Undeclared = append(plan.Undeclared, f.names[0])
			}
		}
	}
	if slices.Sort(k.missing); len(k.missing) > 0 && !allowMissing {
		plan.Warning = fmt.Sprintf("the Avro schema lacks %s, which will be NULL", strings.Join(slices.Compact(k.missing), ", "))
	}
	return plan, nil
}

// decode reads the record at the cursor and appends one value to each of out: all NULL if it breaks the cursor.
func (p *Plan) decode(c *cursor, out []*vec.Vector) {
	start := c.at
	c.extra, c.bad = 0, nil
	p.read(c, out)
	if c.spend(c.at - start); c.broken != nil {
		blank(out)
	}
}

// blank makes the last row all NULL.
func blank(out []*vec.Vector) {
	for _, v := range out {
		v.Truncate(v.Len - 1)
	}
	appendNulls(out)
}

// row reads a record's fields as the columns, and any other value as the only column.
func (k *compiler) row(s *Schema, p format.Projection) (rowReader, *format.RecordError) {
	isRecord := func(s *Schema) bool { return s.kind == kindRecord }
	switch branches, isStruct := asMembers(s, p.Fields); {
	case s.kind == kindNull:
		return func(_ *cursor, out []*vec.Vector) { appendNulls(out) }, nil
	case isRecord(s):
		return k.record(s, p.Fields, p.Columns, ""), k.checkRelated(s, p.Fields)
	case isStruct:
		return (&compiler{allowMissing: true}).rowOfUnion(branches, p), nil
	case slices.ContainsFunc(branches, isRecord):
		return k.rowOfUnion(branches, p), nil
	case len(p.Fields) > 1:
		return nil, &format.RecordError{
			Reason: fmt.Sprintf("its schema is an Avro %s, which fills one column, not %d", s, len(p.Fields)),
		}
	default:
		wrapper := &Schema{kind: kindRecord, fields: []field{{append(types.Names(p.Fields), "value"), s}}}
		return k.record(wrapper, p.Fields, p.Columns, ""), nil
	}
}

func (k *compiler) checkRelated(s *Schema, declared []types.Field) *format.RecordError {
	if _, matches := match(s, declared); k.allowMissing || len(declared) == 0 || slices.Max(matches) > format.NoMatch {
		return nil
	}
	return &format.RecordError{
		Reason: "its schema has none of the table's columns, but: " +
			format.Excerpt([]byte(strings.Join(s.fieldNames(), ", ")), 200),
		Hint: format.AllowMissingHint,
	}
}

// rowOfUnion reads values that are of one of several records, as on a topic with several kinds of event.
func (k *compiler) rowOfUnion(schemas []*Schema, p format.Projection) rowReader {
	branches := make([]rowReader, len(schemas))
	for i, branch := range schemas {
		var bad *format.RecordError
		if branches[i], bad = k.row(branch, p); bad != nil {
			branches[i] = func(c *cursor, out []*vec.Vector) {
				c.skip(branch, 0)
				c.bad = bad
				appendNulls(out)
			}
		}
	}
	return func(c *cursor, out []*vec.Vector) {
		if i := c.choice(len(branches), "a union"); i >= 0 {
			branches[i](c, out)
		} else {
			appendNulls(out)
		}
	}
}
