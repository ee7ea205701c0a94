package source

import (
	"fmt"
	"log/slog"
	"sync"
)

// maxWarnings bounds the memory of a query that meets ever new oddities; past it, a warning may come again.
const maxWarnings = 10_000

// warnings logs each oddity once.
type warnings struct {
	log   *slog.Logger
	mutex sync.Mutex
	given map[string]bool
}

// once logs a message unless one with the same topic was logged.
func (w *warnings) once(topic, format string, args ...any) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.given[topic] {
		return
	}
	if w.given == nil || len(w.given) >= maxWarnings {
		w.given = map[string]bool{}
	}
	w.given[topic] = true
	w.log.Warn(fmt.Sprintf(format, args...))
}

// unheard is for a look at files ahead of their reading, which gives whatever warnings they deserve.
var unheard = &warnings{log: slog.New(slog.DiscardHandler)}
