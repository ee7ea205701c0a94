package cli

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/mbatch-engine/mbatch/internal/fault"
)

// usageFault adds a remedy to cobra's complaint about the command line. Cobra's errors differ only in their text.
func usageFault(command *cobra.Command, err error) error {
	remedy, text := "", err.Error()
	if flag, ok := strings.CutPrefix(text, "unknown flag: --"); ok {
		remedy = suggestFlag(command, flag)
	} else if _, letters, ok := strings.Cut(text, "' in -"); ok && strings.HasPrefix(text, "unknown shorthand flag") {
		remedy = suggestFlag(command, letters)
	} else if rest, ok := strings.CutPrefix(text, `unknown command "`); ok {
		word, _, _ := strings.Cut(rest, `"`)
		remedy = suggestCommand(command, word)
	} else if strings.Contains(text, " arg(s)") {
		remedy = usageOf(command)
	}
	return fault.Script("INVALID_USAGE", "%w", err).WithHint("%s", strings.TrimSpace(remedy+"\nSee '"+command.CommandPath()+" --help'."))
}

func usageOf(command *cobra.Command) string { return "Usage: " + command.UseLine() }

// suggestFlag names the flag that name is near to, or else one that it starts with, as checkpointLocation does.
func suggestFlag(command *cobra.Command, name string) string {
	name, _, _ = strings.Cut(name, "=")
	if len(name) == 1 {
		return usageOf(command)
	}
	var names []string
	var begun string
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		if names = append(names, "--"+flag.Name); strings.HasPrefix(name, flag.Name) {
			begun = "Did you mean '--" + flag.Name + "'?"
		}
	})
	return cmp.Or(fault.DidYouMean("--"+name, names), begun)
}

func suggestCommand(command *cobra.Command, word string) string {
	switch {
	case !command.HasSubCommands():
		return usageOf(command)
	case !command.HasParent() && strings.HasSuffix(word, ".sql"):
		return "To run a script: mbatch run " + word
	}
	var names []string
	for _, sub := range command.Commands() {
		if !sub.Hidden {
			names = append(names, sub.Name())
		}
	}
	return fault.DidYouMean(word, names)
}
