package text

import (
	"math"
	"strings"
	"sync"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/function/text/javaregexp"
)

func init() {
	expr.Register("regexp",
		expr.Func("rlike regexp regexp_like", "text, pattern", "Whether the Java regular expression matches anywhere in the text.",
			bindRegexpLike),
		expr.Func("regexp_extract", "text, pattern[, group]", "Group 1, or the given one, of the first match; empty if there is none.",
			bindRegexpExtract),
		expr.Func("regexp_extract_all", "text, pattern[, group]", "An array with that group of every match.", bindRegexpExtractAll),
		expr.Func("regexp_substr", "text, pattern", "The first match, or NULL.", func(c *expr.Call) *expr.Expr {
			return c.Call("nullif", c.Call("regexp_extract", c.Args[0], c.Args[1], expr.IntLiteral(0)), expr.TextLiteral(""))
		}),
		expr.Func("regexp_count", "text, pattern", "The number of matches.", counter(func(m *javaregexp.Matcher, _ string) (n int32) {
			for m.Find() {
				n++
			}
			return n
		})),
		expr.Func("regexp_instr", "text, pattern[, group]", "Where the first match starts, counted from 1, or 0.", counter(matchStart)),
		expr.Func("regexp_replace", "text, pattern, replacement[, start]",
			"The text with every match replaced. $1 and ${name} stand for groups.", bindRegexpReplace),
		expr.Func("split", "text, pattern[, limit]", "The parts between the matches; at most limit parts if that is positive.", bindSplit),
		expr.Func("str_to_map", "text[, between[, within]]", "A map from a text such as 'a:1,b:2'. The delimiters are patterns.",
			bindTextToMap),
	)
}

var (
	errGroup       = expr.NewProblem("INVALID_PARAMETER_VALUE.REGEX_GROUP_INDEX", "the pattern has no such group; 0 is the whole match")
	errReplacement = expr.NewProblem("INVALID_REGEXP_REPLACE", `the replacement names no group of the pattern; write \$ for $ and \\ for \`)
	errSlowPattern = expr.NewProblem("REGEXP_TIME_LIMIT_EXCEEDED", javaregexp.ErrTimeLimit.Error()+"; make the pattern backtrack less")
)

// patternCache keeps the compiled patterns of one call for all workers.
type patternCache struct {
	mutex    sync.Mutex
	compiled map[string]*javaregexp.Regexp
}

func (p *patternCache) get(pattern string) (*javaregexp.Regexp, error) {
	const mostKept = 256
	p.mutex.Lock()
	re := p.compiled[pattern]
	p.mutex.Unlock()
	if re != nil {
		return re, nil
	}
	pattern = strings.Clone(pattern)
	re, err := javaregexp.Compile(pattern)
	if err != nil {
		return nil, expr.NewProblem("INVALID_PARAMETER_VALUE.PATTERN", "the pattern is not valid: "+expr.Shorten(err.Error()))
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.compiled == nil || len(p.compiled) >= mostKept {
		p.compiled = map[string]*javaregexp.Regexp{}
	}
	p.compiled[pattern] = re
	return re, nil
}

// search matches texts against each row's pattern.
type search struct {
	javaregexp.Matcher
	patternAt func(i int) (*javaregexp.Regexp, error)
	groups    int
}

func (p *patternCache) search(patterns *vec.Vector) *search {
	return &search{patternAt: expr.Remembering(patterns, p.get)}
}

// run starts a search for the pattern of row i, and calls use to go through the matches.
func (s *search) run(i int, text string, use func() error) error {
	re, err := s.patternAt(i)
	if err != nil {
		return err
	}
	s.groups = re.Groups()
	s.Reset(re, text)
	if err = use(); s.Err() != nil {
		return errSlowPattern
	}
	return err
}

// searching makes the node of a function whose arguments start with a text and a pattern.
func searching(c *expr.Call, t *types.Type, fn func(f *expr.Frame, s *search) error) *expr.Expr {
	var patterns patternCache
	return c.Strict(t, func(f *expr.Frame) error { return fn(f, patterns.search(f.Args[1])) })
}

// fromMatches is the loop of a fixed-width result that cannot fail once the pattern is compiled.
func fromMatches[R vec.Fixed](fn func(m *javaregexp.Matcher, text string) R) func(f *expr.Frame, s *search) error {
	return func(f *expr.Frame, s *search) error {
		return expr.Fill(f, func(i int) (result R, err error) {
			err = s.run(i, f.Args[0].Text(i), func() error {
				result = fn(&s.Matcher, f.Args[0].Text(i))
				return nil
			})
			return result, err
		})
	}
}

func bindRegexpLike(c *expr.Call) *expr.Expr {
	return searching(c.Want(types.String), types.Boolean,
		fromMatches(func(m *javaregexp.Matcher, _ string) bool { return m.Matches() }))
}

func counter(fn func(m *javaregexp.Matcher, text string) int32) expr.Binder {
	return func(c *expr.Call) *expr.Expr {
		return searching(c.Want(types.String, types.String, types.Int), types.Int, fromMatches(fn))
	}
}

// matchStart counts in UTF-16 units, as Spark does here.
func matchStart(m *javaregexp.Matcher, text string) int32 {
	if !m.Find() {
		return 0
	}
	from, _ := m.Bounds()
	return int32(countUTF16(text[:from]) + 1)
}

// appendGroups appends to out the wanted group of up to most matches in row i.
func (s *search) appendGroups(out *vec.Vector, f *expr.Frame, i, most int) error {
	return s.run(i, f.Args[0].Text(i), func() error {
		for group := int(vec.Values[int32](f.Args[2])[i]); most > 0 && s.Find(); most-- {
			if group < 0 || group > s.groups {
				return errGroup
			} else if len(out.Data) > expr.MaxChunkBytes {
				return expr.ChunkTooLarge(f.Site.Name)
			}
			out.AppendText(s.Group(group))
		}
		return nil
	})
}

func bindRegexpExtract(c *expr.Call) *expr.Expr {
	c.Optional(3, expr.IntLiteral(1)).Want(types.String, types.String, types.Int)
	return searching(c, types.String, func(f *expr.Frame, s *search) error {
		return expr.EachRow(func(f *expr.Frame, i int) error {
			err := s.appendGroups(f.Out, f, i, 1)
			if err == nil && f.Out.Len == i {
				f.Out.EndBytes()
			}
			return err
		})(f)
	})
}

// arraysOfText is the loop of arrays whose elements fn appends.
func arraysOfText(fn func(s *search, out *vec.Vector, f *expr.Frame, i int) error) func(f *expr.Frame, s *search) error {
	return func(f *expr.Frame, s *search) error {
		return expr.EachRow(func(f *expr.Frame, i int) error {
			err := fn(s, f.Out.Children[0], f, i)
			if err == nil {
				f.Out.EndNested()
			}
			return err
		})(f)
	}
}

func bindRegexpExtractAll(c *expr.Call) *expr.Expr {
	c.Optional(3, expr.IntLiteral(1)).Want(types.String, types.String, types.Int)
	return searching(c, types.Array(types.String), arraysOfText(func(s *search, out *vec.Vector, f *expr.Frame, i int) error {
		return s.appendGroups(out, f, i, math.MaxInt)
	}))
}

func bindRegexpReplace(c *expr.Call) *expr.Expr {
	c.Optional(4, expr.IntLiteral(1)).Want(types.String, types.String, types.String, types.Int)
	start, given := expr.ConstantArg[int32](c, 3)
	if given && start < 1 {
		return c.Mismatch("VALUE_OUT_OF_RANGE", "needs a start of 1 or more")
	}
	return searching(c, types.String, func(f *expr.Frame, s *search) error {
		return expr.FillText(f, func(dst []byte, i int) (_ []byte, err error) {
			text := f.Args[0].Text(i)
			skipped := skipUTF16(text, int(start)-1)
			if dst, text = append(dst, text[:skipped]...), text[skipped:]; text == "" && start > 1 {
				return dst, nil
			}
			err = s.run(i, text, func() (err error) {
				dst, err = s.appendReplaced(f, dst, text, f.Args[2].Text(i))
				return err
			})
			return dst, err
		})
	})
}

func (s *search) appendReplaced(f *expr.Frame, dst []byte, text, replacement string) ([]byte, error) {
	done := 0
	for s.Find() {
		from, to := s.Bounds()
		dst, done = append(dst, text[done:from]...), to
		for rest := replacement; rest != ""; {
			piece, after, ok := s.NextPiece(rest)
			if !ok {
				return dst, errReplacement
			} else if err := f.RoomForText(dst, int64(len(piece))); err != nil {
				return dst, err
			}
			dst, rest = append(dst, piece...), after
		}
	}
	return append(dst, text[done:]...), nil
}

// appendParts appends to out the parts of a text between the matches of row i's pattern.
func (s *search) appendParts(out *vec.Vector, i int, text string, limit int, emptyPattern bool) error {
	return s.run(i, text, func() error {
		done := 0
		for parts := 1; parts != limit && s.Find(); {
			if from, to := s.Bounds(); to > 0 && (!emptyPattern || to < len(text)) {
				out.AppendText(text[done:from])
				done, parts = to, parts+1
			}
		}
		out.AppendText(text[done:])
		return nil
	})
}

func bindSplit(c *expr.Call) *expr.Expr {
	c.Optional(3, expr.IntLiteral(-1)).Want(types.String, types.String, types.Int)
	return searching(c, types.Array(types.String), arraysOfText(func(s *search, out *vec.Vector, f *expr.Frame, i int) error {
		return s.appendParts(out, i, f.Args[0].Text(i), int(vec.Values[int32](f.Args[2])[i]), f.Args[1].Text(i) == "")
	}))
}

func bindTextToMap(c *expr.Call) *expr.Expr {
	var patterns patternCache
	c.Optional(3, expr.TextLiteral(","), expr.TextLiteral(":"))
	c.WantExactly(0, types.String).WantExactly(1, types.String).WantExactly(2, types.String)
	return c.Strict(types.Map(types.String, types.String), func(f *expr.Frame) error {
		between, within := patterns.search(f.Args[1]), patterns.search(f.Args[2])
		entries, sides := f.New(types.String), f.New(types.String)
		return expr.MakingMaps(func(f *expr.Frame, i int) error {
			entries.Reset(types.String)
			err := between.appendParts(entries, i, f.Args[0].Text(i), -1, f.Args[1].Text(i) == "")
			for k := 0; k < entries.Len && err == nil; k++ {
				sides.Reset(types.String)
				err = within.appendParts(sides, i, entries.Text(k), 2, f.Args[2].Text(i) == "")
				sides.AppendNulls(2 - sides.Len)
				f.Out.Children[0].AppendRow(sides, 0)
				f.Out.Children[1].AppendRow(sides, 1)
			}
			f.Out.EndNested()
			return err
		})(f)
	})
}
