package analyzer

import (
	"slices"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/data/each"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/plan/unresolved"
)

func textParameter(name string, value any) unresolved.Parameter {
	return unresolved.Parameter{Name: name, Default: &unresolved.Constant{Type: types.String, Value: value}}
}

// namedParameters has the built-in functions that take arguments by name in Spark. An _outer generator is like its plain one.
var namedParameters = map[string][]unresolved.Parameter{
	"mask": {
		{Name: "str"}, textParameter("upperChar", "X"), textParameter("lowerChar", "x"), textParameter("digitChar", "n"), textParameter("otherChar", nil),
	},
	"count_min_sketch": {{Name: "column"}, {Name: "epsilon"}, {Name: "confidence"}, {Name: "seed"}},
	"explode":          {{Name: "collection"}},
	"posexplode":       {{Name: "collection"}},
	"inline":           {{Name: "input"}},
	"variant_explode":  {{Name: "input"}},
}

func isNamed(argument unresolved.Expr) bool {
	_, named := argument.(*unresolved.NamedArgument)
	return named
}

// positional returns a call of a built-in function with its named arguments in their places.
func positional(c *unresolved.Call) (*unresolved.Call, error) {
	parameters := namedParameters[strings.TrimSuffix(strings.ToLower(c.Name), "_outer")]
	if parameters == nil || !slices.ContainsFunc(c.Args, isNamed) {
		return c, nil
	}
	args, err := arranged(c, parameters)
	for i, arg := range args {
		if arg == nil {
			args[i] = parameters[i].Default
		}
	}
	plain := *c
	plain.Args = args
	return &plain, err
}

// arranged returns the argument of each parameter, or nil where its default is to be used.
func arranged(c *unresolved.Call, parameters []unresolved.Parameter) ([]unresolved.Expr, error) {
	args := make([]unresolved.Expr, len(parameters))
	names := each.Map(parameters, func(p unresolved.Parameter) string { return p.Name })
	for i, arg := range c.Args {
		named, ok := arg.(*unresolved.NamedArgument)
		switch {
		case !ok && i > 0 && isNamed(c.Args[i-1]):
			return nil, mistake(arg.Position(), "UNEXPECTED_POSITIONAL_ARGUMENT", "an argument after a named one needs a name too")
		case !ok && i >= len(args):
			return nil, fault.Script("WRONG_NUM_ARGS.WITHOUT_SUGGESTION", "%s takes at most %d arguments, not %d", c.Name, len(args), len(c.Args))
		case !ok:
			args[i] = arg
			continue
		}
		place := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, named.Name) })
		if place < 0 {
			return nil, mistake(named.Pos, "UNRECOGNIZED_PARAMETER_NAME", "%s has no parameter %s", c.Name, quoted(named.Name)).
				WithHint("Its parameters are (%s).", strings.Join(names, ", "))
		}
		if args[place] != nil {
			return nil, mistake(named.Pos, "DUPLICATE_ROUTINE_PARAMETER_ASSIGNMENT", "%s is given twice", quoted(named.Name))
		}
		args[place] = named.Value
	}
	for i, parameter := range parameters {
		if args[i] == nil && parameter.Default == nil {
			return nil, fault.Script("REQUIRED_PARAMETER_NOT_FOUND", "%s needs an argument for %s", c.Name, quoted(parameter.Name))
		}
	}
	return args, nil
}
