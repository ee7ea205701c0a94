package source

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/offsets"
)

// TestMovingFiles runs the cases of testdata/moves.txt with one reader, and again with a new one for each look.
func TestMovingFiles(t *testing.T) {
	defer func(usual time.Duration) { settleTime = usual }(settleTime)
	settleTime = 20 * time.Millisecond
	for _, block := range strings.Split(string(must(os.ReadFile("testdata/moves.txt"))), "\n\n")[1:] {
		title, steps, _ := strings.Cut(block, "\n")
		for _, restarts := range []bool{false, true} {
			t.Run(fmt.Sprint(title, "/restarts=", restarts), func(t *testing.T) {
				t.Chdir(t.TempDir())
				s := &story{t: t, restarts: restarts, path: "in", options: []string{"format=csv"}, position: offsets.Position{}}
				for s.line = range strings.Lines(steps) {
					s.do(strings.Fields(s.line))
				}
			})
		}
	}
}

type story struct {
	t        *testing.T
	restarts bool
	line     string
	path     string
	options  []string
	position offsets.Position
	query    *query
	planned  *offsets.Step
	writer   *os.File
	clock    int64
}

func (s *story) do(words []string) {
	text := func() string {
		text := strings.Join(words[2:], " ")
		text = must(strconv.Unquote(`"` + strings.ReplaceAll(text, `"`, `\"`) + `"`))
		text = strings.ReplaceAll(text, "~", strings.Repeat(" ", 3*window))
		if strings.HasSuffix(words[1], ".gz") {
			return gzipped(text)
		}
		return text
	}
	s.clock++
	switch words[0] {
	case "write":
		put(s.t, words[1], text(), s.clock)
	case "append":
		put(s.t, words[1], string(must(os.ReadFile(words[1])))+text(), s.clock)
	case "replace":
		must(0, os.Rename(put(s.t, "new", text(), s.clock), words[1]))
	case "move":
		must(0, os.Rename(words[1], words[2]))
	case "remove":
		must(0, os.RemoveAll(words[1]))
	case "copy":
		must(0, os.CopyFS(words[2], os.DirFS(words[1])))
	case "link":
		must(0, os.Symlink(words[1], words[2]))
	case "hold":
		if runtime.GOOS != "linux" {
			s.t.Skip("only Linux tells whether a file is open for writing")
		}
		s.writer = must(os.OpenFile(words[1], os.O_WRONLY, 0))
	case "release":
		must(0, s.writer.Close())
	case "path":
		s.path, s.query = strings.ReplaceAll(words[1], "$PWD", must(os.Getwd())), nil
	case "options":
		s.options, s.query = words[1:], nil
	case "format1":
		s.position[filepath.FromSlash(words[1])], s.position[newestKey] = must(strconv.ParseInt(words[2], 10, 64))+1, s.clock*1e6
	case "plan":
		s.planned = new(s.open().plan(connector.PlanRequest{}))
	case "expect":
		if got, err := s.read(); err != nil || got != strings.Join(words[1:], " ") {
			s.t.Fatalf("%sgot %s, %v", s.line, got, err)
		}
	case "error":
		_, err := s.read()
		expectError(s.t, err, words[1:]...)
	default:
		s.t.Fatalf("unknown step %s", s.line)
	}
}

func (s *story) open() *query {
	if s.query == nil || s.restarts {
		s.query = must(start(s.t, s.path, "n INT", s.options))
		s.query.position = s.position
	}
	return s.query
}

// read runs epochs until there is nothing to read.
func (s *story) read() (_ string, err error) {
	var rows []string
	for step := s.planned; ; step = nil {
		q := s.open()
		if s.planned = nil; step == nil {
			step = new(offsets.Step)
			*step, err = q.reader.Plan(s.t.Context(), connector.PlanRequest{From: s.position})
		}
		if err != nil || step.Len() == 0 {
			return strings.NewReplacer(`{"n":`, "", "}", "").Replace(strings.Join(rows, " ")), err
		}
		if err := q.run(*step); err != nil {
			return "", err
		}
		rows = append(rows, q.rows...)
	}
}

func TestForgetsFilesLongGone(t *testing.T) {
	q, put := stream(t)
	first := put("a", `{"n":1}`, 1)
	q.expect(`{"n":1}`)
	must(0, os.Remove(first))
	put("b", `{"n":2}`, 2)
	q.expect(`{"n":2}`)
	for key, gone := range maps.Clone(q.position) {
		if strings.HasPrefix(key, markPrefix) && gone > 0 {
			q.position[key] = gone - int64(keepGone.Seconds()) - 1
		}
	}
	put("c", `{"n":3}`, 3)
	q.expect(`{"n":3}`)
	if len(q.position) != 6 { // the version, the folder, and a partition and a mark for b and for c
		t.Errorf("position %#v", q.position)
	}
}

func TestWaitsForTheEndOfALine(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.csv")
	must(0, os.WriteFile(path, []byte("1\n2"), 0o666))
	q := must(start(t, path, "n INT", []string{"format=csv"}))
	time.AfterFunc(50*time.Millisecond, func() { _ = os.WriteFile(path, []byte("1\n23\n"), 0o666) })
	q.expect(`{"n":1} {"n":23}`)
}

func TestPlanInFormat1(t *testing.T) {
	q, put := stream(t)
	path := put("a", "{\"n\":1}\n", 1)
	must(0, q.run(offsets.Step{Ranges: []offsets.Range{{Partition: path, To: 9}, noteRange(newestKey, 1e6)}}))
	if len(q.rows) != 1 {
		t.Fatalf("rows %v", q.rows)
	}
	q.expect("")
}

func TestFoldersWithLogs(t *testing.T) {
	root := t.TempDir()
	for n, name := range []string{"k=1/part-a b.json", "k=1/part-failed.json", "k=2/part-c.json", "k=2/part-0000000000-ab-00000.json"} {
		put(t, filepath.Join(root, name), fmt.Sprintf(`{"n":%d}`, n), int64(n+1))
	}
	entry := func(name string) string { return `{"path":"file:/elsewhere/` + name + `","size":7,"action":"add"}` }
	put(t, root+"/_spark_metadata/9.compact", "v1\n"+entry("k=1/part-a%20b.json"), 1)
	q := must(start(t, root, "n INT", asJSON))
	q.expect(`{"n":0} {"n":3}`)
	put(t, root+"/_spark_metadata/10", "v1\n"+entry("k=2/part-c.json"), 1)
	q.expect(`{"n":2}`)
	must(start(t, root+"/k=1", "n INT", []string{"format=json", "static=true"})).expect(`{"n":0}`)

	// Spark escapes a folder's name once more in its log.
	put(t, root+"/k=x%2Fé/part-d.json", `{"n":4}`, 5)
	put(t, root+"/_spark_metadata/12", "v1\n"+entry("k=x%252Fé/part-d.json"), 1)
	_, err := start(t, root, "n INT", []string{"format=json", "static=true"})
	expectError(t, err, "BATCH_METADATA_NOT_FOUND", "11")
	put(t, root+"/_spark_metadata/11", "v1", 1)
	q.expect(`{"n":4}`)

	put(t, root+"/_delta_log/00000000000000000000.json", "{}", 1)
	for _, path := range []string{root, root + "/k=1", root + "/*/*.parquet", filepath.Dir(root) + "/*"} {
		q, err := start(t, path, "n INT", []string{"format=parquet"})
		if err == nil {
			_, err = q.reader.Plan(t.Context(), connector.PlanRequest{})
		}
		expectError(t, err, "'connector' = 'delta'")
	}
}

// BenchmarkIdleListing is the cost of finding that none of 100,000 files has changed.
func BenchmarkIdleListing(b *testing.B) {
	root := b.TempDir()
	for n := range 100_000 {
		must(0, os.WriteFile(fmt.Sprintf("%s/%d.json", root, n), []byte("{}\n"), 0o666))
	}
	q := must(start(b, root, "n INT", asJSON))
	q.position.Apply(q.plan(connector.PlanRequest{}))
	for b.Loop() {
		if step := q.plan(connector.PlanRequest{}); step.Len() > 0 {
			b.Fatal("a file is read again")
		}
	}
}
