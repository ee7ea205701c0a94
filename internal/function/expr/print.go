package expr

import (
	"fmt"
	"strings"
	"time"

	"github.com/mbatch-engine/mbatch/internal/data/text"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
)

// infix holds the operators that stand between two operands.
var infix = map[string]bool{
	"+": true, "-": true, "*": true, "/": true, "%": true, "div": true, "&": true, "|": true, "^": true, "<<": true,
	">>": true, ">>>": true, "=": true, "!=": true, "<": true, "<=": true, ">": true, ">=": true, "<=>": true,
	"and": true, "or": true, "like": true, "ilike": true, "rlike": true,
}

var postfix = map[string]string{"isnull": "IS NULL", "isnotnull": "IS NOT NULL"}

// String spells e as SQL, for plans and messages. Timestamps are in UTC.
func (e *Expr) String() string {
	switch {
	case e.Op == OpColumn:
		return e.Name
	case e.Secret != "":
		return e.Secret
	case e.Op == OpLiteral:
		return spellValue(vec.Of(e.Type, e.Value), 0, time.UTC)
	case e.IsUnbound():
		return "(" + strings.Join(e.lambda.names, ", ") + ") -> ..."
	case e.Op == OpLambda:
		return e.spellParams() + " -> " + e.Args[0].String()
	}
	args := make([]string, len(e.Args))
	for i, arg := range e.Args {
		args[i] = arg.String()
	}
	return spellCall(e.Name, e.Type, args)
}

// spellParams finds the names of a lambda's parameters where its body uses them.
func (e *Expr) spellParams() string {
	names := make([]string, len(e.Params))
	for i, id := range e.Params {
		names[i] = "_"
		e.Any(func(node *Expr) bool {
			if node.Op == OpColumn && node.Column == id {
				names[i] = node.Name
			}
			return false
		})
	}
	if len(names) == 1 {
		return names[0]
	}
	return "(" + strings.Join(names, ", ") + ")"
}

func spellCall(name string, t *types.Type, args []string) string {
	keyword := strings.ToUpper(name)
	switch {
	case infix[name] && len(args) == 2:
		return "(" + args[0] + " " + keyword + " " + args[1] + ")"
	case len(args) == 1 && (name == "-" || name == "+" || name == "~" || name == "not"):
		return "(" + keyword + " " + args[0] + ")"
	case len(args) == 1 && postfix[name] != "":
		return "(" + args[0] + " " + postfix[name] + ")"
	case name == "cast" || name == "try_cast":
		return keyword + "(" + args[0] + " AS " + t.SQL() + ")"
	case name == "in":
		return "(" + args[0] + " IN (" + strings.Join(args[1:], ", ") + "))"
	case name == "between":
		return "(" + args[0] + " BETWEEN " + args[1] + " AND " + args[2] + ")"
	case name == "[]":
		return args[0] + "[" + args[1] + "]"
	case name == ".":
		return args[0] + "." + strings.Trim(args[1], "'")
	case name == "case":
		return spellCase(args)
	default:
		return name + "(" + strings.Join(args, ", ") + ")"
	}
}

func spellCase(args []string) string {
	var out strings.Builder
	for ; len(args) >= 2; args = args[2:] {
		fmt.Fprintf(&out, " WHEN %s THEN %s", args[0], args[1])
	}
	if len(args) == 1 {
		out.WriteString(" ELSE " + args[0])
	}
	return "CASE" + out.String() + " END"
}

// signature spells a function or an operator with its parameters.
func signature(name, params string) string {
	switch name {
	case "case":
		return "CASE WHEN condition THEN value ... [ELSE otherwise] END"
	case "+", "-":
		return "[a] " + name + " b"
	case "like", "ilike":
		return "text " + strings.ToUpper(name) + " pattern [ESCAPE character]"
	}
	spelled := spellCall(name, nil, strings.Split(params, ", "))
	if spelled[0] == '(' {
		return spelled[1 : len(spelled)-1]
	}
	return spelled
}

// spellValue spells row i of v as a literal.
func spellValue(v *vec.Vector, i int, zone *time.Location) string {
	if v.IsNull(i) {
		return "NULL"
	}
	switch spelled := string(text.Append(nil, v, i, zone)); {
	case v.Type.Kind == types.KindString:
		return QuoteText(spelled)
	case v.Type.Kind == types.KindBinary:
		return fmt.Sprintf("X'%X'", spelled)
	case IsDatetime(v.Type):
		return v.Type.SQL() + " " + QuoteText(spelled)
	default:
		return spelled
	}
}

var quoting = strings.NewReplacer(`\`, `\\`, `'`, `\'`, "\n", `\n`, "\r", `\r`, "\t", `\t`, "\x1b", `\u001b`)

// QuoteText spells s as a literal.
func QuoteText(s string) string { return "'" + quoting.Replace(s) + "'" }

// Spell returns a call as SQL, with the given texts for its arguments.
func (e *Expr) Spell(args []string) string {
	if e.Op == OpLambda {
		return e.spellParams() + " -> " + args[0]
	}
	return spellCall(e.Name, e.Type, args)
}
