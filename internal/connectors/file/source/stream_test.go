package source

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mbatch-engine/mbatch/connector"
	"github.com/mbatch-engine/mbatch/internal/data/gauge"
	"github.com/mbatch-engine/mbatch/internal/data/types"
)

var asJSON = []string{"format=json"}

func stream(t *testing.T, options ...string) (*query, func(name, content string, second int64) string) {
	folder := filepath.Join(t.TempDir(), "in")
	return must(start(t, folder, "n INT", append(options, asJSON...))), func(name, content string, second int64) string {
		return put(t, filepath.Join(folder, name), content, second)
	}
}

// restart returns a new reader at q's position.
func (q *query) restart(options ...string) *query {
	next := must(start(q.t, q.reader.(*reader).path, "n INT", append(options, asJSON...)))
	next.position = q.position
	return next
}

func TestOldestFirstWithEmptyFiles(t *testing.T) {
	q, put := stream(t, "maxFilesPerTrigger=1")
	q.expect("")
	q.expectWarning("there is nothing at")
	put("z", `{"n":1}`, 1)
	put("b", "", 2)
	put("c", `{"n":2}`, 2)
	put("_hidden", `{"n":8}`, 1)
	put(".hidden", `{"n":9}`, 1)
	q.expect(`{"n":1}`)
	if backlog := q.reader.(gauge.Backlogger).Backlog(); backlog != 9 {
		t.Errorf("backlog %d", backlog)
	}
	step := q.plan(connector.PlanRequest{})
	if again := q.plan(connector.PlanRequest{}); step.Len() != 1 || again.Len() != 1 {
		t.Fatalf("an empty file gives %v, and then %v", step, again)
	}
	q.expect("")
	q = q.restart()
	q.expect(`{"n":2}`)
	put("b", `{"n":3}`, 3)
	q.expect(`{"n":3}`)
	if step := q.plan(connector.PlanRequest{}); len(step.Ranges) > 0 {
		t.Fatalf("more to read: %v", step)
	}
}

func TestDrainAndWait(t *testing.T) {
	q, put := stream(t)
	written := make(chan string)
	time.AfterFunc(30*time.Millisecond, func() { written <- put(".a", `{"n":1}`, 1) })
	go func() {
		hidden := <-written
		_ = os.Rename(hidden, filepath.Join(filepath.Dir(hidden), "a"))
	}()
	if step := q.plan(connector.PlanRequest{Wait: time.Minute}); step.Len() != 8 {
		t.Fatalf("waiting gave %v", step)
	}
	if err := q.run(q.plan(connector.PlanRequest{Drain: true})); err != nil {
		t.Fatal(err)
	}
	put("b", `{"n":2}`, 2)
	if step := q.plan(connector.PlanRequest{Drain: true, Wait: time.Minute}); step.Len() != 0 {
		t.Fatalf("draining went on to %v", step)
	}
}

func TestPaths(t *testing.T) {
	root := t.TempDir()
	for n, name := range []string{"a.json", "b.json", "c.txt", "sub/d.json", "k=1/e.json", "odd[1].json", "_tmp/f.json"} {
		put(t, filepath.Join(root, name), fmt.Sprintf(`{"n":%d}`, n), int64(n+1))
	}
	must(0, os.Mkdir(filepath.Join(root, ".empty"), 0o777))
	t.Chdir(root)
	for _, c := range []struct{ path, option, want string }{
		{".", "", "01245"}, {root + "/", "recursiveFileLookup=true", "012345"}, {".", "pathGlobFilter=*.txt", "2"},
		{"a.json", "", "0"}, {"./sub/d.json", "", "3"}, {"*.json", "", "015"}, {"{a,c}.*", "", "02"}, {"*/*.json", "", "34"},
		{root + "/su?", "", "3"}, {"odd[1].json", "", "5"}, {"_tmp", "", "6"}, {".empty", "", ""},
		{"nothing", "", "PATH_NOT_FOUND"}, {"*.csv", "", "PATH_NOT_FOUND"}, {"no/such/a.json", "", "PATH_NOT_FOUND"},
	} {
		t.Run(c.path, func(t *testing.T) {
			q, err := start(t, c.path, "n INT", strings.Fields("format=json static=true "+c.option))
			if c.want == "PATH_NOT_FOUND" {
				expectError(t, err, c.want)
				return
			}
			must(0, err)
			must(0, q.next())
			if got := strings.NewReplacer(`{"n":`, "", "}", "").Replace(strings.Join(q.rows, "")); got != c.want {
				t.Errorf("read files %s, want %s", got, c.want)
			}
		})
	}
}

func TestFolderAndMetadataColumns(t *testing.T) {
	root := t.TempDir()
	put(t, root+"/day=2024-03-01/city=S%C3%A3o%2FPaulo/a.csv", "1,x\n", 1)
	put(t, root+"/day=2024-03-02/city="+nullFolder+"/b.csv", "2,y\n", 2)
	q := must(start(t, root, "n INT, DAY DATE, s STRING, city STRING", []string{"format=csv"},
		"file_modification_time", "file_name", "file_size"))
	q.expect(`{"n":1,"DAY":"2024-03-01","s":"x","city":"São/Paulo","file_modification_time":"1970-01-01T00:00:01.000000Z",` +
		`"file_name":"a.csv","file_size":4} {"n":2,"DAY":"2024-03-02","s":"y",` +
		`"file_modification_time":"1970-01-01T00:00:02.000000Z","file_name":"b.csv","file_size":4}`)

	q = must(start(t, root+"/day=2024-03-02", "", []string{"format=csv", "basePath=" + root}))
	if got := types.Struct(q.fields...).String(); got != "struct<_c0:int,_c1:string,day:date,city:string>" {
		t.Errorf("inferred %s", got)
	}
	expectError(t, must(start(t, root, "n INT, s STRING, day INT", []string{"format=csv"})).next(), "column day", "2024-03-01")
}

func TestOptionMistakes(t *testing.T) {
	for option, want := range map[string]string{
		"format=jsn": "Did you mean 'json'", "format=json heder=true": "has no option 'heder'", "static=true": "'format'",
		"format=csv encoding=klingon": "character set", "format=json timestampFormat=epochNanos": "epochMicros",
	} {
		_, err := start(t, "in", "n INT", strings.Fields(option))
		expectError(t, err, want)
	}
}

func TestPartitionValuesComeBackAsWritten(t *testing.T) {
	for values, want := range map[string]string{
		"00420 420": `"00420" "420"`, "1.10 1.1": `"1.10" "1.1"`, "1e3 5": `"1e3" "5"`, "+1 -0": `"+1" "-0"`, "1,234.5": `"1,234.5"`,
		"TRUE": `"TRUE"`, "1.2.2024": `"1.2.2024"`, "%201": `" 1"`, "%5F" + nullFolder[1:]: `"` + nullFolder + `"`,
		"7 -3000000000": "7 -3000000000", "1.5": "1.5", "true": "true",
	} {
		root := t.TempDir()
		for i, value := range strings.Fields(values) {
			put(t, root+"/k="+value+"/a", `{"v":1}`, int64(i+1))
		}
		q := must(start(t, root, "", asJSON))
		must(0, q.next())
		if got := strings.NewReplacer(`{"v":1,"k":`, "", "}", "").Replace(strings.Join(q.rows, " ")); got != want {
			t.Errorf("%s come back as %s", values, got)
		}
	}
}
