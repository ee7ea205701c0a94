package latency

import (
	"bytes"
	"fmt"
	"html"
	"math"
	"strconv"
	"time"
)

// Series is a measurement and its name in a plot.
type Series struct {
	Name string
	Result
}

// colors stay apart for readers with any common colour blindness.
var colors = []string{"#0072b2", "#009e73", "#e69f00", "#d55e00", "#cc79a7", "#56b4e9", "#000000"}

const (
	plotWidth, plotHeight   = 960, 690
	panelWidth, panelHeight = 390, 220
	// nines is how far the axis of percentiles goes: to 99.99.
	nines = 4
)

// Plot draws an SVG image: the distribution of latency and its course over time, when first visible and when committed.
// It is written out here because gonum/plot, with its fonts, would add a fifth to the size of the binary.
func Plot(title string, duration time.Duration, all []Series) []byte {
	c := &canvas{lowest: math.MaxInt, highest: math.MinInt}
	for _, s := range all {
		for _, o := range []*Observed{s.Uncommitted, s.Committed} {
			if o.Count > 0 {
				c.lowest = min(c.lowest, int(math.Floor(decades(o.Quantile(0)))))
				c.highest = max(c.highest, int(math.Floor(decades(o.Max)))+1)
			}
		}
	}
	if c.lowest > c.highest {
		c.lowest, c.highest = 0, 1
	}
	fmt.Fprintf(c, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" font-family="sans-serif" font-size="12">`+
		"\n"+`<rect width="100%%" height="100%%" fill="white"/>`+"\n", plotWidth, plotHeight)
	c.text(plotWidth/2, 28, `text-anchor="middle" font-size="16" font-weight="bold"`, title)
	for i, s := range all {
		x := plotWidth * (float64(i) + 0.2) / float64(len(all))
		c.line(colors[i%len(colors)], 3, x, 54, x+24, 54)
		c.text(x+30, 58, "", s.Name)
	}
	for column, name := range []string{"First visible", "Committed"} {
		var observed []*Observed
		for _, s := range all {
			observed = append(observed, []*Observed{s.Uncommitted, s.Committed}[column])
		}
		left := 70 + float64(column)*(panelWidth+80)
		panel{c, left, 105}.distributions(name+": distribution", observed)
		panel{c, left, 410}.courses(name+": highest latency over time", duration, observed)
	}
	c.WriteString("</svg>\n")
	return c.Bytes()
}

// canvas has one scale of latency for all its panels, from 10^lowest to 10^highest milliseconds.
type canvas struct {
	bytes.Buffer
	lowest, highest int
}

func decades(d time.Duration) float64 { return math.Log10(float64(d) / float64(time.Millisecond)) }

func (c *canvas) text(x, y float64, attributes, text string) {
	fmt.Fprintf(c, `<text x="%.1f" y="%.1f" %s>%s</text>`+"\n", x, y, attributes, html.EscapeString(text))
}

// line takes x and y in turn.
func (c *canvas) line(color string, width float64, points ...float64) {
	fmt.Fprintf(c, `<polyline fill="none" stroke="%s" stroke-width="%g" stroke-linejoin="round" points="`, color, width)
	for _, coordinate := range points {
		fmt.Fprintf(c, "%.1f ", coordinate)
	}
	c.WriteString("\"/>\n")
}

type panel struct {
	*canvas
	left, top float64
}

const gridColor = "#dddddd"

func (p panel) x(share float64) float64 { return p.left + share*panelWidth }

func (p panel) y(decades float64) float64 {
	return p.top + panelHeight*(float64(p.highest)-decades)/float64(p.highest-p.lowest)
}

func (p panel) frame(title, axis string) {
	p.text(p.left, p.top-12, `font-size="13" font-weight="bold"`, title)
	p.text(p.x(0.5), p.top+panelHeight+36, `text-anchor="middle" fill="#555555"`, axis)
	for decade := p.lowest; decade <= p.highest; decade++ {
		y, label := p.y(float64(decade)), strconv.FormatFloat(math.Pow10(decade), 'f', -1, 64)+" ms"
		if decade >= 3 {
			label = strconv.FormatFloat(math.Pow10(decade-3), 'f', -1, 64) + " s"
		}
		p.line(gridColor, 1, p.x(0), y, p.x(1), y)
		p.text(p.left-8, y+4, `text-anchor="end"`, label)
	}
}

func (p panel) tick(share float64, label string) {
	p.line(gridColor, 1, p.x(share), p.top, p.x(share), p.top+panelHeight)
	p.text(p.x(share), p.top+panelHeight+18, `text-anchor="middle"`, label)
}

func (p panel) distributions(title string, all []*Observed) {
	p.frame(title, "percentile")
	for _, percent := range []float64{0, 50, 90, 99, 99.9, 99.99} {
		p.tick(-math.Log10(1-percent/100)/nines, fmt.Sprint(percent))
	}
	const steps = 200
	for i, o := range all {
		var points []float64
		for step := 0.0; step <= steps && o.Count > 0; step++ {
			share := step * step / (steps * steps) // closer together where the curves are steep
			points = append(points, p.x(share), p.y(decades(o.Quantile(1-math.Pow(10, -nines*share)))))
		}
		p.line(colors[i%len(colors)], 2, points...)
	}
}

func (p panel) courses(title string, duration time.Duration, all []*Observed) {
	p.frame(title, "when the record was due, in seconds")
	const parts = 5
	for part := range parts + 1 {
		p.tick(float64(part)/parts, fmt.Sprintf("%.4g", duration.Seconds()*float64(part)/parts))
	}
	for i, o := range all {
		var points []float64
		for place, slot := range o.Slots {
			if slot.Max > 0 {
				points = append(points, p.x((float64(place)+0.5)/slots), p.y(decades(slot.Max)))
			}
		}
		p.line(colors[i%len(colors)], 1.2, points...)
	}
}
