package text

import (
	"encoding/base64"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/mbatch-engine/mbatch/internal/data/datetime"
	"github.com/mbatch-engine/mbatch/internal/data/types"
	"github.com/mbatch-engine/mbatch/internal/data/variant"
	"github.com/mbatch-engine/mbatch/internal/data/vec"
)

// AppendVariant writes a VARIANT as JSON.
func AppendVariant(dst []byte, v variant.Value, zone *time.Location) []byte {
	switch kind := v.Kind(); kind {
	case types.KindStruct, types.KindArray:
		opener := byte('[')
		if kind == types.KindStruct {
			opener = '{'
		}
		dst = append(dst, opener)
		for i := range v.Len() {
			if dst = append(dst, ","[:min(i, 1)]...); kind == types.KindStruct {
				dst = append(appendQuoted(dst, v.Key(i)), ':')
			}
			dst = AppendVariant(dst, v.At(i), zone)
		}
		return append(dst, opener+2) // in ASCII, for both kinds of bracket
	case types.KindString:
		return appendQuoted(dst, v.Text())
	case types.KindBinary:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), []byte(v.Text())), '"')
	case types.KindBigInt:
		return strconv.AppendInt(dst, v.Int(), 10)
	case types.KindTimestamp:
		offset := datetime.Offset(v.Int(), zone)
		dst = datetime.AppendLocal(append(dst, '"'), v.Int()+offset)
		return append(time.Unix(0, 0).In(time.FixedZone("", int(offset/datetime.Second))).AppendFormat(dst, "-07:00"), '"')
	}
	t, value := v.Scalar()
	quoted := t.Kind == types.KindDate || t.Kind == types.KindTimestampNTZ
	switch x := value.(type) {
	case float64:
		quoted = math.IsNaN(x * 0)
	case float32:
		quoted = math.IsNaN(float64(x) * 0)
	}
	if quoted {
		return append(Append(append(dst, '"'), vec.Of(t, value), 0, zone), '"')
	}
	return Append(dst, vec.Of(t, value), 0, zone)
}

func appendQuoted(dst []byte, s string) []byte {
	dst = append(dst, '"')
	for _, c := range []byte(strings.ToValidUTF8(s, "\ufffd")) {
		if c >= ' ' && c != '"' && c != '\\' {
			dst = append(dst, c)
		} else if at := strings.IndexByte("\"\\\b\f\n\r\t", c); at >= 0 {
			dst = append(dst, '\\', `"\bfnrt`[at])
		} else {
			dst = fmt.Appendf(dst, `\u%04X`, c)
		}
	}
	return append(dst, '"')
}
