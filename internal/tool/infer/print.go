package infer

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/format/table"
	"github.com/mbatch-engine/mbatch/internal/frontend/sql"
)

// note adds a comment. The data's own text in it can neither end the line nor name a variable.
func (t *Table) note(format string, args ...any) {
	t.Notes = append(t.Notes, strings.NewReplacer("\n", " ", "\r", " ", "${", "$ {").Replace(table.Printable(fmt.Sprintf(format, args...))))
}

// dropUnusableColumns leaves out, at any depth, the fields that no script can declare.
func (t *Table) dropUnusableColumns() { t.Columns = t.usable(types.Struct(t.Columns...)).Fields }

func (t *Table) usable(typ *types.Type) *types.Type {
	switch typ.Kind {
	case types.KindArray:
		return types.Array(t.usable(typ.Elem))
	case types.KindMap:
		return types.Map(typ.Key, t.usable(typ.Elem))
	case types.KindStruct:
		var fields []types.Field
		for _, field := range typ.Fields {
			if field.Name == "" || strings.Contains(field.Name, "${") || types.IndexOf(fields, field.Name) >= 0 {
				t.note("The field '%s' is left out, since no column can have that name here.", field.Name)
			} else {
				fields = append(fields, types.Field{Name: field.Name, Type: t.usable(field.Type)})
			}
		}
		return types.Struct(fields...)
	default:
		return typ
	}
}

var notInName = regexp.MustCompile(`\W+`)

// quoteName also quotes a word that would be taken for a keyword where the name is used.
func quoteName(name string) string {
	if _, err := sql.Parse(fmt.Sprintf("CREATE TABLE %[1]s (%[1]s INT) WITH ('a' = 'b'); SELECT * FROM %[1]s", types.QuoteName(name)), nil); err != nil {
		return "`" + name + "`"
	}
	return types.QuoteName(name)
}

var inString = strings.NewReplacer(`\`, `\\`, `'`, `\'`, "\n", `\n`, "\r", `\r`, "\t", `\t`, "${", `\u0024{`)

// SQL returns the CREATE TABLE statement. It has an option that isSecret come from the environment.
func (t *Table) SQL(isSecret func(name, value string) bool) string {
	var columns []string
	for _, column := range t.Columns {
		columns = append(columns, quoteName(column.Name)+" "+column.Type.SQL())
	}
	options, notes := []string{fmt.Sprintf("'connector' = '%s'", t.Connector)}, slices.Clone(t.Notes)
	for _, name := range slices.Sorted(maps.Keys(t.Options)) {
		value := inString.Replace(t.Options[name])
		if isSecret(name, t.Options[name]) {
			variable := strings.ToUpper(notInName.ReplaceAllString(name, "_"))
			value, notes = "${env:"+variable+"}", append(notes, "Set "+variable+" in the environment.")
		}
		options = append(options, fmt.Sprintf("'%s' = '%s'", inString.Replace(name), value))
	}
	var text strings.Builder
	for _, note := range notes {
		text.WriteString("-- " + note + "\n")
	}
	name := cmp.Or(strings.Trim(notInName.ReplaceAllString(t.Name, "_"), "_"), "source")
	fmt.Fprintf(&text, "CREATE TABLE %s (\n  %s\n) WITH (\n  %s\n);\n", quoteName(name), strings.Join(columns, ",\n  "), strings.Join(options, ",\n  "))
	return text.String()
}
