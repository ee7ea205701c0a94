package compat

import (
	"cmp"
	"fmt"
	"testing"

	"github.com/mbatch-engine/mbatch/dataframe"
	"github.com/mbatch-engine/mbatch/internal/frontend/session"
	"github.com/mbatch-engine/mbatch/internal/options"
)

// sides returns the options of each connector's source and sink, in each format that has options of its own.
func sides() map[string]options.List {
	all := map[string]options.List{"any source": session.TableOptions}
	add := func(name, side string, list options.List) {
		format := list.Find("format")
		if format == nil || format.Brings == nil {
			all[name+" "+side] = list
			return
		}
		for _, choice := range format.Choices {
			all[name+" "+choice+" "+side] = list.For(map[string]string{"format": choice})
		}
	}
	for _, c := range session.Connectors {
		if c.Source != nil {
			add(c.Name, "source", c.Source.Options)
		}
		if c.Sink != nil {
			add(c.Name, "sink", c.Sink.Options)
		}
	}
	return all
}

func TestTableOptions(t *testing.T) {
	var offered []string
	for side, list := range sides() {
		for _, o := range list {
			option, fallback := side+": "+o.Name, cmp.Or(o.Default, o.Otherwise)
			offered = append(offered, option)
			for _, choice := range o.Values() {
				offered = append(offered, option+" takes "+choice)
			}
			if size, err := options.ParseSize(fallback); o.Type == options.Size && err == nil {
				fallback = fmt.Sprint(size)
			} else if duration, err := options.ParseDuration(fallback); o.Type == options.Duration && err == nil {
				fallback = duration.String()
			}
			offered = append(offered, fmt.Sprintf("%s is by default %q", option, fallback))
		}
	}
	keep(t, "options", offered)
}

func TestFunctions(t *testing.T) {
	names, err := dataframe.CollectAs[string](t.Context(), dataframe.NewSession().SQL("SHOW FUNCTIONS").Select("function"))
	if err != nil {
		t.Fatal(err)
	}
	keep(t, "functions", names)
}
