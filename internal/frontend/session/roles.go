package session

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/options"
)

// ownOptions returns a table's options without those that only its other role knows, since one table may be both
// written and read. Each role tells which it does not know, so a misspelling stays, to be reported.
func (d *declaration) ownOptions(own, other func() error) (map[string]string, error) {
	kind, foreign := connectors[d.connector], []string(nil)
	if kind.source != nil && kind.sink != nil {
		foreign = unknownOptions(own())
	}
	if len(foreign) == 0 {
		return d.options, nil
	}
	err := other()
	strange := unknownOptions(err)
	if mistake := fault.As(err); len(strange) == 0 && mistake != nil && mistake.Option != "" {
		// The other role stopped at a value, and has not told what it knows.
		if slices.ContainsFunc(foreign, func(name string) bool { return strings.EqualFold(name, mistake.Option) }) {
			return nil, err
		}
		return d.options, nil
	}
	given := maps.Clone(d.options)
	maps.DeleteFunc(given, func(name, _ string) bool {
		return slices.Contains(foreign, name) && !slices.Contains(strange, name)
	})
	return given, nil
}

func unknownOptions(err error) []string {
	if unknown, ok := errors.AsType[*options.UnknownError](err); ok {
		return unknown.Names
	}
	return nil
}

// trySource returns what the table's source says to all the options.
func (d *declaration) trySource() error {
	source, err := connectors[d.connector].source(d.options)
	if err == nil {
		_, err = source.Describe()
	}
	return err
}

// trySink is trySource for the sink, which checks its options before its columns.
func (d *declaration) trySink() error {
	sink, err := connectors[d.connector].sink(d.options, d, Settings{})
	if err == nil {
		_, err = sink.Describe(types.ArrowSchema(nil), d.mode)
	}
	return err
}
