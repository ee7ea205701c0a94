package analyzer

import (
	"cmp"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/fault"
	"github.com/mbatch-engine/mbatch/internal/plan/unresolved"
)

const (
	tumbling = "Write GROUP BY window(ts, '1 minute'), and select window.start and window.end."
	hopping  = "Write GROUP BY window(ts, '10 minutes', '1 minute'), with the size before the slide, and select window.start and window.end."
	sessions = "Write GROUP BY session_window(ts, '5 minutes'), and select session_window.start and session_window.end."
)

// foreignFunctions has what to write in place of other engines' functions.
var foreignFunctions = map[string]string{
	"tumble": tumbling, "tumble_start": tumbling, "tumble_end": tumbling,
	"hop": hopping, "hop_start": hopping, "hop_end": hopping,
	"session": sessions, "session_start": sessions, "session_end": sessions,
	"read_parquet": unresolved.FilesInPlace, "read_json": unresolved.FilesInPlace, "read_csv": unresolved.FilesInPlace, "read_files": unresolved.FilesInPlace,
	"stream":     "Name the table alone: its declaration says whether it is a stream.",
	"row":        "Write struct(a, b) or named_struct('a', 1).",
	"json_value": "Write get_json_object(text, '$.field').",
}

// foreignColumns is the same for columns that other engines add.
var foreignColumns = map[string]string{
	"window_start": "After GROUP BY window(…), write window.start.",
	"window_end":   "After GROUP BY window(…), write window.end.",
	"array":        "An array is written as array(1, 2).",
}

// recordColumns are those that every Kafka table has in Spark, and here only if they are declared.
var recordColumns = map[string]string{
	"key": "BINARY", "value": "BINARY", "topic": "STRING", "partition": "INT", "offset": "BIGINT", "timestamp": "TIMESTAMP",
}

// suggestFunction returns the remedy for a call of a function that there is not.
func suggestFunction(name string, known []string) string {
	return cmp.Or(foreignFunctions[strings.ToLower(name)], fault.DidYouMean(name, known))
}

// columnHint returns a further line of remedy for a missing column that another engine would have had, or "".
func columnHint(name string) string {
	name = strings.ToLower(name)
	if typ, ok := recordColumns[name]; ok {
		return "\nA Kafka table has that of a record only if it declares it: " + name + " " + typ + " METADATA."
	}
	if remedy, ok := foreignColumns[name]; ok {
		return "\n" + remedy
	}
	return ""
}
