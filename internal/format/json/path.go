package json

import (
	"regexp"
	"strconv"
	"strings"
)

// Path is a compiled path of get_json_object, such as $.a[0]['b'][*].
type Path []step

type step struct {
	kind  stepKind
	name  string
	index int
}

type stepKind uint8

const (
	byName stepKind = iota
	byIndex
	everyElement
	everyField // Spark reads .* but finds nothing with it
)

// As in Spark, spaces before a name or an index do not count.
var stepSyntax = regexp.MustCompile(`^(?:(\.\*|\['\*'\])|\.\s*([^.\[]+)|\s*\['\s*([^']+)'\]|\[(\s*\d+|\*)\])`)

// CompilePath reports whether text is a path.
func CompilePath(text string) (Path, bool) {
	rest, ok := strings.CutPrefix(text, "$")
	var path Path
	for ok && rest != "" {
		m := stepSyntax.FindStringSubmatch(rest)
		if m == nil {
			return nil, false
		}
		switch rest = rest[len(m[0]):]; {
		case m[1] != "":
			path = append(path, step{kind: everyField})
		case m[4] == "*":
			path = append(path, step{kind: everyElement})
		case m[4] != "":
			index, err := strconv.Atoi(strings.TrimSpace(m[4]))
			path, ok = append(path, step{kind: byIndex, index: index}), err == nil
		default:
			path = append(path, step{kind: byName, name: m[2] + m[3]})
		}
	}
	return path, ok
}

func (p Path) startsWith(kind stepKind) bool { return len(p) > 0 && p[0].kind == kind }

// Inspector looks into JSON texts that have no schema. It serves one goroutine, and its zero value is ready.
// As in Spark, a text ends with its first value.
type Inspector struct {
	lexer
	name []byte
	out  []byte
	base int // where the result starts in out
}

func (in *Inspector) start(text []byte) int {
	in.dialect = dialect{singleQuotes: true, controlChars: true}
	in.reset(text)
	return in.space(0)
}

// manner is how what a path finds is written.
type manner uint8

const (
	bare      manner = iota // a string has no quotes, and a single match of [*] no brackets
	quoted                  // as JSON
	flattened               // as JSON, with arrays replaced by their elements
)

// Extract appends what a path finds in a text, as get_json_object does, and reports whether that is anything.
func (in *Inspector) Extract(dst, text []byte, path Path) ([]byte, bool) {
	in.out, in.base = dst, len(dst)
	end, found := in.find(in.start(text), path, bare)
	dst, in.out = in.out, nil
	return dst, found && end != failed
}

// separate starts a value, with a comma if it follows one.
func (in *Inspector) separate() {
	if len(in.out) > in.base && in.out[len(in.out)-1] != '[' {
		in.out = append(in.out, ',')
	}
}

func (in *Inspector) find(i int, path Path, how manner) (end int, found bool) {
	switch c := in.data[i]; {
	case len(path) == 0 && how == bare && in.isQuote(c):
		in.out, end = in.unquote(in.out, i)
		return end, true
	case len(path) == 0 && how == flattened && c == '[':
		end, matches := in.findInEach(i, nil, how)
		return end, matches > 0
	case len(path) == 0:
		in.separate()
		in.out, end = in.copyValue(in.out, i)
		return end, true
	case c == '{' && path.startsWith(byName):
		return in.findField(i, path, how)
	case c == '[' && path.startsWith(byIndex):
		return in.findElement(i, path, how)
	case c == '[' && path.startsWith(everyElement):
		return in.findElements(i, path[1:], how)
	}
	end, _ = in.skip(i)
	return end, false
}

func (in *Inspector) findField(i int, path Path, how manner) (_ int, found bool) {
	more := false
	for i, more = in.enter(i); more; i, more = in.advance(i, '}') {
		if in.name, i = in.key(in.name[:0], i); i == failed {
			break
		}
		if !found && string(in.name) == path[0].name && in.data[i] != 'n' {
			i, found = in.find(i, path[1:], how)
		} else {
			i, _ = in.skip(i)
		}
	}
	return i, found
}

func (in *Inspector) findElement(i int, path Path, how manner) (_ int, found bool) {
	if path[1:].startsWith(everyElement) {
		how = quoted
	}
	index, more := 0, false
	for i, more = in.enter(i); more; i, more = in.advance(i, ']') {
		if index == path[0].index {
			i, found = in.find(i, path[1:], how)
		} else {
			i, _ = in.skip(i)
		}
		index++
	}
	return i, found
}

// findElements follows the rest of a path after [*].
func (in *Inspector) findElements(i int, rest Path, how manner) (int, bool) {
	before := len(in.out)
	in.separate()
	bracket := len(in.out)
	in.out = append(in.out, '[')
	keepBrackets, inner := how == quoted, max(how, quoted)
	if rest.startsWith(everyElement) {
		keepBrackets, inner, rest = true, flattened, rest[1:]
	}
	outside := in.plainPairs
	in.plainPairs = outside || !keepBrackets // Spark gathers these matches as characters, and all others as bytes
	end, matches := in.findInEach(i, rest, inner)
	in.plainPairs = outside
	switch {
	case keepBrackets || matches > 1:
		in.out = append(in.out, ']')
	case matches == 1:
		in.out = append(in.out[:bracket], in.out[bracket+1:]...)
	default:
		in.out = in.out[:before]
	}
	return end, matches > 0
}

func (in *Inspector) findInEach(i int, path Path, how manner) (end, matches int) {
	more, found := false, false
	for i, more = in.enter(i); more; i, more = in.advance(i, ']') {
		if i, found = in.find(i, path, how); found {
			matches++
		}
	}
	return i, matches
}

// Length counts the elements of a text that is an array.
func (in *Inspector) Length(text []byte) (length int, ok bool) {
	i, more := in.start(text), false
	if in.data[i] != '[' {
		return 0, false
	}
	for i, more = in.enter(i); more; i, more = in.advance(i, ']') {
		i, _ = in.skip(i)
		length++
	}
	return length, i != failed
}

// Keys hands each key of a text to add, and then reports whether the text was an object.
func (in *Inspector) Keys(text []byte, add func(key []byte)) bool {
	i, more := in.start(text), false
	if in.data[i] != '{' {
		return false
	}
	for i, more = in.enter(i); more; i, more = in.advance(i, '}') {
		if in.name, i = in.key(in.name[:0], i); i != failed {
			add(in.name)
			i, _ = in.skip(i)
		}
	}
	return i != failed
}
