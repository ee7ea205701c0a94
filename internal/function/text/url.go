package text

import (
	"net/netip"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/function/expr"
	"github.com/mbatch-engine/mbatch/internal/function/text/javaregexp"
)

func init() {
	expr.Register("regexp",
		expr.Func("parse_url", "url, part[, key]",
			"The HOST, PATH, QUERY, REF, PROTOCOL, FILE, AUTHORITY or USERINFO of a URL, or a key's value in its QUERY.",
			bindParseURL, expr.MayBeNull),
		expr.Func("try_parse_url", "url, part[, key]", "parse_url, with NULL for a malformed URL.", expr.Trying(bindParseURL), expr.MayBeNull),
		expr.Func("url_encode", "text", "The text as a form encodes it.", expr.Typed(types.String, expr.Text1(appendFormEncoded), types.String), expr.MayBeNull),
		expr.Func("url_decode", "text", "The text that a form's encoding stands for.", bindURLDecode, expr.MayBeNull),
		expr.Func("try_url_decode", "text", "url_decode, with NULL for a malformed text.", expr.Trying(bindURLDecode), expr.MayBeNull),
	)
}

var (
	errURL       = expr.NewProblem("INVALID_URL", "the URL is malformed")
	errURLEscape = expr.NewProblem("CANNOT_DECODE_URL", "a % is not followed by two hexadecimal digits")
)

// byteSet is a set of ASCII characters.
type byteSet [256]bool

// alphanumericAnd returns the set of the letters, the digits and the given others.
func alphanumericAnd(others string) *byteSet {
	var set byteSet
	for c := range byte(utf8.RuneSelf) {
		set[c] = isLetter(c) || c-'0' < 10 || strings.IndexByte(others, c) >= 0
	}
	return &set
}

func isLetter(c byte) bool { return c|0x20-'a' < 26 }

// The characters of a URL's parts, by RFC 2396 as Java reads it.
const unreserved = "_-!.~'()*"

var (
	formCharacters      = alphanumericAnd(".-*_")
	schemeCharacters    = alphanumericAnd("+-.")
	plainKeyCharacters  = alphanumericAnd("-_%")
	labelCharacters     = alphanumericAnd("-")
	userCharacters      = alphanumericAnd(unreserved + ";:&=+$,")
	authorityCharacters = alphanumericAnd(unreserved + ";:&=+$,@")
	pathCharacters      = alphanumericAnd(unreserved + ";:&=+$,@/")
	queryCharacters     = alphanumericAnd(unreserved + ";:&=+$,@/?[]")
)

// span returns how many leading bytes of s are in the set.
func (set *byteSet) span(s string) int {
	i := 0
	for i < len(s) && set[s[i]] {
		i++
	}
	return i
}

// allows reports whether s has only the set's characters, escapes, and visible characters beyond ASCII.
func (set *byteSet) allows(s string) bool {
	for {
		if s = s[set.span(s):]; s == "" {
			return true
		}
		r, size := utf8.DecodeRuneInString(s)
		if escapedByte(s) < 0 && (r < utf8.RuneSelf || unicode.IsControl(r) || unicode.Is(unicode.Z, r)) {
			return false
		}
		s = s[size:]
	}
}

// escapedByte returns the byte of the escape, such as %20, with which s starts, or else a negative number.
func escapedByte(s string) int {
	if len(s) < 3 || s[0] != '%' {
		return -1
	}
	return hexValue(s[1])<<4 | hexValue(s[2])
}

// urlPart is a part of a URL, which may be missing or empty.
type urlPart struct {
	text    string
	present bool
}

type url struct{ scheme, authority, user, host, path, query, file, fragment urlPart }

func (u *url) parse(s string) bool {
	*u = url{}
	s, u.fragment.text, u.fragment.present = strings.Cut(s, "#")
	if !queryCharacters.allows(u.fragment.text) {
		return false
	}
	if end := strings.IndexAny(s, ":/?"); end >= 0 && s[end] == ':' {
		if !isLetter(s[0]) || schemeCharacters.span(s) != end {
			return false
		}
		if u.scheme, s = (urlPart{s[:end], true}), s[end+1:]; !strings.HasPrefix(s, "/") {
			return s != "" && queryCharacters.allows(s) // as in mailto:, with no further parts
		}
	}
	if rest, ok := strings.CutPrefix(s, "//"); ok {
		end := strings.IndexAny(rest, "/?")
		if end < 0 {
			end = len(rest)
		}
		if s = rest[end:]; rest == "" && !u.fragment.present || end > 0 && !u.parseAuthority(rest[:end]) {
			return false
		}
	}
	u.file, u.path.present = urlPart{s, true}, true
	u.path.text, u.query.text, u.query.present = strings.Cut(s, "?")
	return pathCharacters.allows(u.path.text) && queryCharacters.allows(u.query.text)
}

// parseAuthority accepts an authority that is no server's address too, but finds no host or user in it.
func (u *url) parseAuthority(s string) bool {
	u.authority = urlPart{s, true}
	user, host, hasUser := strings.Cut(s, "@")
	if !hasUser {
		user, host = "", s
	}
	validPort := true
	if colon := strings.LastIndexByte(host, ':'); colon > strings.LastIndexByte(host, ']') {
		if port := host[colon+1:]; port != "" {
			_, err := strconv.ParseUint(port, 10, 31)
			validPort = err == nil
		}
		host = host[:colon]
	}
	if validPort && userCharacters.allows(user) && isHost(host) {
		u.user, u.host = urlPart{user, hasUser}, urlPart{host, true}
		return true
	}
	return authorityCharacters.allows(s)
}

func isHost(s string) bool {
	if inner, ok := strings.CutPrefix(s, "["); ok {
		inner, ok = strings.CutSuffix(inner, "]")
		address, err := netip.ParseAddr(inner)
		return ok && err == nil && address.Is6()
	}
	labels, bytes, last := 0, 0, ""
	for last = range strings.SplitSeq(strings.TrimSuffix(s, "."), ".") {
		if last == "" || labelCharacters.span(last) < len(last) || last[0] == '-' || last[len(last)-1] == '-' {
			return false
		}
		if labels++; last[0]-'0' < 10 {
			if _, err := strconv.ParseUint(last, 10, 8); err == nil {
				bytes++
			}
		}
	}
	return labels == 1 || isLetter(last[0]) || labels == 4 && bytes == 4 && s[len(s)-1] != '.'
}

func (u *url) part(name string) urlPart {
	switch name {
	case "HOST":
		return u.host
	case "PATH":
		return u.path
	case "QUERY":
		return u.query
	case "REF":
		return u.fragment
	case "PROTOCOL":
		return u.scheme
	case "FILE":
		return u.file
	case "AUTHORITY":
		return u.authority
	case "USERINFO":
		return u.user
	default:
		return urlPart{}
	}
}

func bindParseURL(c *expr.Call) *expr.Expr {
	var patterns patternCache
	return c.Want(types.String).Strict(types.String, func(f *expr.Frame) error {
		var u url
		keys := &search{patternAt: expr.Remembering(f.Args[len(f.Args)-1], func(key string) (*javaregexp.Regexp, error) {
			return patterns.get("(&|^)" + key + "=([^&]*)")
		})}
		return expr.FillText(f, func(dst []byte, i int) (_ []byte, err error) {
			name, keyed := f.Args[1].Text(i), len(f.Args) == 3
			if keyed && name != "QUERY" {
				return dst, expr.ErrNull
			} else if !u.parse(f.Args[0].Text(i)) {
				return dst, errURL
			}
			part := u.part(name)
			if keyed && part.present {
				if part, err = queryValue(keys, i, part.text, f.Args[2].Text(i)); err != nil {
					return dst, err
				}
			}
			return append(dst, part.text...), expr.Unless(part.present, expr.ErrNull)
		})
	})
}

// queryValue reads the key as a regular expression, as Spark does.
func queryValue(keys *search, i int, query, key string) (value urlPart, err error) {
	if plainKeyCharacters.span(key) < len(key) {
		err = keys.run(i, query, func() error {
			if value.present = keys.Find() && keys.groups >= 2; value.present {
				value.text = keys.Group(2)
			}
			return nil
		})
		return value, err
	}
	for pair := range strings.SplitSeq(query, "&") {
		if rest, ok := strings.CutPrefix(pair, key); ok && strings.HasPrefix(rest, "=") {
			return urlPart{rest[1:], true}, nil
		}
	}
	return urlPart{}, nil
}

func appendFormEncoded(dst []byte, s string) ([]byte, error) {
	if !utf8.ValidString(s) {
		s = string(wellFormed(nil, s))
	}
	for i := range len(s) {
		switch c := s[i]; {
		case formCharacters[c]:
			dst = append(dst, c)
		case c == ' ':
			dst = append(dst, '+')
		default:
			dst = append(dst, '%', hexDigits[c>>4], hexDigits[c&15])
		}
	}
	return dst, nil
}

func bindURLDecode(c *expr.Call) *expr.Expr {
	return c.Want(types.String).Strict(types.String, expr.Text1(func(dst []byte, s string) ([]byte, error) {
		start := len(dst)
		for i := 0; i < len(s); i++ {
			switch s[i] {
			case '+':
				dst = append(dst, ' ')
			case '%':
				escaped := escapedByte(s[i:])
				if i+2 < len(s) && (s[i+1] == '+' || s[i+1:i+3] == "-0") { // Java reads the digits as a signed number
					escaped = hexValue(s[i+2])
				}
				if escaped < 0 {
					return dst, errURLEscape
				}
				dst, i = append(dst, byte(escaped)), i+2
			default:
				dst = append(dst, s[i])
			}
		}
		if !utf8.Valid(dst[start:]) {
			dst = wellFormed(dst[:start], string(dst[start:]))
		}
		return dst, nil
	}))
}
