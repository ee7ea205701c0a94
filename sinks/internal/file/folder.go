package file

import (
	"fmt"
	"runtime"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/format"
	"github.com/mbatch-engine/mbatch/internal/text"
	"github.com/mbatch-engine/mbatch/internal/vec"
)

// A name that the file system refuses would show only after the commit, so names are checked as rows arrive.
const (
	maxFolderName = 255
	maxFolderPath = 768 // leaves room for the sink's path and a file's name in the 1024 bytes of macOS and S3
)

const nullFolder = "__HIVE_DEFAULT_PARTITION__"

// folderOf returns the key=value folders of a row, each followed by a slash.
func (l *Layout) folderOf(b *vec.Batch, row int, zone *time.Location) (string, error) {
	var path []byte
	for _, key := range l.keys {
		var value []byte
		if v := b.Columns[key]; !v.IsNull(row) && v.Type.IsBytes() {
			value = v.Bytes(row)
		} else if !v.IsNull(row) {
			value = text.Append(nil, v, row, zone)
		}
		if len(value) == 0 {
			value = []byte(nullFolder)
		}
		start, name := len(path), l.fields[key].Name
		path = appendEscaped(append(appendEscaped(path, []byte(name)), '='), value[:min(len(value), maxFolderName)])
		if len(path)-start > maxFolderName || len(path) > maxFolderPath {
			return "", fault.Data("", "the value '%s' of the partition column `%s` is too long for a folder's name",
				format.Excerpt(value, 60), name).
				WithHint("Once escaped, a folder's name has at most %d bytes, and all of a row's together %d. "+
					"Partition by a shorter value, such as left(%s, 20).", maxFolderName, maxFolderPath, name)
		}
		path = append(path, '/')
	}
	return string(path), nil
}

// appendEscaped escapes what Spark does, and also NUL and bytes that are not UTF-8.
func appendEscaped(dst, name []byte) []byte {
	special := "\"#%'*/:=?\\\x7f{[]^"
	if runtime.GOOS == "windows" {
		special += " <>|"
	}
	for len(name) > 0 {
		r, size := utf8.DecodeRune(name)
		if r < ' ' || strings.ContainsRune(special, r) || r == utf8.RuneError && size == 1 {
			dst = fmt.Appendf(dst, "%%%02X", name[0])
		} else {
			dst = append(dst, name[:size]...)
		}
		name = name[size:]
	}
	return dst
}
