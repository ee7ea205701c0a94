package sources

import (
	"maps"

	"github.com/mbatch-engine/mbatch/internal/fault"
)

// addOptions drops the empty ones of the options that a source's fields give, and adds those of its Options.
func addOptions(source string, fields, more map[string]string) error {
	maps.DeleteFunc(fields, func(_, value string) bool { return value == "" })
	for name, value := range more {
		if _, given := fields[name]; given {
			return fault.Script("", "option '%s' of sources.%s is given both as a field and in Options", name, source)
		}
		fields[name] = value
	}
	return nil
}
