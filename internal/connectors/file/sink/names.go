package sink

import (
	"fmt"
	"path"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/storage"
)

// stagedSuffix keeps a glob such as out/**/*.parquet from matching a staged file.
const stagedSuffix = ".staged"

func stem(folder string, epoch int64, attempt string) string {
	return fmt.Sprintf("%s/part-%010d-%s", folder, epoch, attempt)
}

func stagedName(stem string, number int) string {
	return fmt.Sprintf("%s-%05d%s", stem, number, stagedSuffix)
}

func publish(staged, folder, suffix string) storage.Move {
	return storage.Move{From: staged, To: folder + strings.TrimSuffix(path.Base(staged), stagedSuffix) + suffix}
}

// Move returns how a staged file gets its final name.
func (l *Layout) Move(f Written) storage.Move { return publish(f.Name, f.Folder, l.format.Suffix) }

// IsOwn reports whether mbatch wrote the data file of the given name.
func IsOwn(name string) bool { return storage.IsOwn(name) }
