package options

import (
	"slices"
	"strings"
)

// Type is what an option's value is, in the word that the manual uses.
type Type string

// The types. Text is also for values with a syntax of their own.
const (
	Text     Type = ""
	Boolean  Type = "boolean"
	Integer  Type = "integer"
	Size     Type = "size"
	Duration Type = "duration"
)

// Option declares one option. Reading, errors, the masking of secrets and the manual's tables all go by it.
type Option struct {
	Name string
	Type Type
	// Default is spelt as a user would give it. Inherits names an earlier option whose value is the default instead.
	Default, Inherits string
	// Otherwise says in words what holds without the option, if that is no value.
	Otherwise string
	Required  bool
	Choices   []string // all the values that there are, if they are few
	Least     int64    // of an Integer
	// Secret says that the value may hold a password, a key or a token, and so is never shown.
	Secret bool
	// Brings returns the further options that one of the Choices has, as a format does.
	Brings func(choice string) List
	Help   string // in Markdown, with links from the folder docs
}

// Values returns all the values that the option takes, if they are few.
func (o Option) Values() []string {
	if o.Type == Boolean {
		return []string{"true", "false"}
	}
	return o.Choices
}

// List is the options of one thing.
type List []Option

// Join returns the lists as one.
func Join(lists ...List) List { return slices.Concat(lists...) }

// Find returns the first option of a name in any letter case, or nil.
func (l List) Find(name string) *Option {
	if at := slices.IndexFunc(l, func(o Option) bool { return strings.EqualFold(o.Name, name) }); at >= 0 {
		return &l[at]
	}
	return nil
}

// Names returns each name once.
func (l List) Names() (names []string) {
	for _, o := range l {
		if !slices.Contains(names, o.Name) {
			names = append(names, o.Name)
		}
	}
	return names
}

// For returns the list with the options that the given values bring.
func (l List) For(values map[string]string) List { return New("", l, values).declared }

// All returns the list with the options that any values can bring.
func (l List) All() List {
	all := slices.Clone(l)
	for _, o := range l {
		for i := 0; o.Brings != nil && i < len(o.Choices); i++ {
			all = append(all, o.Brings(o.Choices[i]).All()...)
		}
	}
	return all
}
