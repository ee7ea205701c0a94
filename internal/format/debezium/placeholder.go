package debezium

import (
	"bytes"
	"crypto/md5"
	"encoding/base64"
	"encoding/hex"
	stdjson "encoding/json"

	"github.com/google/uuid"

	"github.com/mbatch-engine/mbatch/internal/format/json"
)

// UnavailableHint is the remedy for a large value that PostgreSQL has not logged, since an update left it alone.
const UnavailableHint = "Set REPLICA IDENTITY FULL on the database's table, or use Debezium's ReselectColumnsPostProcessor; or do not declare the column."

// placeholder has the spellings that stand for such a value, which differ with the column's type.
type placeholder struct {
	quoted, nested map[string]bool
	longest        int
}

func newPlaceholder(text string) placeholder {
	if text == "" {
		return placeholder{}
	}
	compact := func(value any) string {
		encoded, _ := stdjson.Marshal(value)
		return string(encoded)
	}
	var numbers []int8
	for _, b := range []byte(text) {
		numbers = append(numbers, int8(b))
	}
	id := uuid.UUID(md5.Sum([]byte(text))) // as Java's UUID.nameUUIDFromBytes
	id[6], id[8] = id[6]&0x0f|0x30, id[8]&0x3f|0x80
	pairs := compact(map[string]string{text: text})
	p := placeholder{
		quoted:  map[string]bool{pairs: true},
		nested:  map[string]bool{pairs: true, compact(numbers): true, compact([]uuid.UUID{id}): true},
		longest: 64 * (len(text) + 1), // with any indentation
	}
	for _, spelt := range []string{text, base64.StdEncoding.EncodeToString([]byte(text)), hex.EncodeToString([]byte(text))} {
		p.quoted[spelt], p.nested[compact([]string{spelt})] = true, true
	}
	return p
}

func (p placeholder) matches(value json.Value) bool {
	switch text := value.Text; {
	case len(text) > p.longest:
		return false
	case value.Quoted:
		return p.quoted[string(text)]
	case text[0] != '[' && text[0] != '{':
		return false
	case !bytes.ContainsAny(text, " \n"):
		return p.nested[string(text)]
	default:
		var compact bytes.Buffer
		return stdjson.Compact(&compact, text) == nil && p.nested[compact.String()]
	}
}
