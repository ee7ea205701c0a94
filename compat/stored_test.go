package compat

import (
	"bytes"
	"encoding/base64"
	"errors"
	"flag"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/rogpeppe/go-internal/txtar"

	"github.com/mbatch-engine/mbatch/internal/testkit/scripttest"
)

var record = flag.String("record", "", "store, under this `NAME` in testdata/stored, each session that is not there yet; needs -tags crashpoints")

// TestStored runs each session in testdata/resume on what every release stored halfway through it.
func TestStored(t *testing.T) { resumeAll(t, "resume", testscript.Params{}) }

func resumeAll(t *testing.T, folder string, params testscript.Params) {
	sessions, _ := filepath.Glob(filepath.Join("testdata", folder, "*.txt"))
	releases, _ := filepath.Glob(filepath.Join("testdata", "stored", "*"))
	if *record != "" {
		releases = []string{filepath.Join("testdata", "stored", *record)}
	}
	covered := map[string]bool{}
	for _, release := range releases {
		params := params
		for _, session := range sessions {
			if _, err := os.Stat(filepath.Join(release, filepath.Base(session))); (err == nil) == (*record == "") {
				params.Files, covered[session] = append(params.Files, session), true
			}
		}
		if len(params.Files) == 0 {
			continue
		}
		params.Condition = func(condition string) (bool, error) {
			if condition != "record" {
				return false, errors.New("the only condition is [record]")
			}
			return *record != "", nil
		}
		more := params.Cmds
		params.Cmds = scripttest.Commands{"stored": archives(release).stored, "newer": newer, "topics": topics, "changes": changes}
		maps.Copy(params.Cmds, more)
		t.Run(filepath.Base(release), func(t *testing.T) { scripttest.Run(t, params) })
	}
	if *record == "" && (len(sessions) == 0 || len(covered) < len(sessions)) {
		t.Errorf("%d of %d sessions have something stored; see -record", len(covered), len(sessions))
	}
}

// archives is a release's folder, which has an archive for each session.
type archives string

const binarySuffix = ".base64"

// stored PATH... puts files and folders back as the release left them. With -record it saves them instead.
func (a archives) stored(ts *testscript.TestScript, _ bool, paths []string) {
	path := filepath.Join(string(a), ts.Name()+".txt")
	if *record != "" {
		ts.Check(os.MkdirAll(string(a), 0o777))
		ts.Check(os.WriteFile(path, txtar.Format(pack(ts, paths)), 0o666))
		return
	}
	archive, err := txtar.ParseFile(path)
	ts.Check(err)
	for _, file := range archive.Files {
		name, isBinary := strings.CutSuffix(ts.MkAbs(file.Name), binarySuffix)
		if isBinary {
			file.Data, err = base64.StdEncoding.DecodeString(string(file.Data))
			ts.Check(err)
		}
		ts.Check(os.MkdirAll(filepath.Dir(name), 0o777))
		ts.Check(os.WriteFile(name, file.Data, 0o666))
		if strings.HasPrefix(file.Name, "in/") { // a source takes a later time for a rewrite
			ts.Check(os.Chtimes(name, time.Time{}, time.Unix(1, 0)))
		}
	}
}

func pack(ts *testscript.TestScript, paths []string) *txtar.Archive {
	archive := &txtar.Archive{}
	eachFile(ts, paths, func(name string, data []byte) {
		if len(data) > 0 && (!utf8.Valid(data) || bytes.ContainsAny(data, "\x00\r") || data[len(data)-1] != '\n') {
			name, data = name+binarySuffix, base64.StdEncoding.AppendEncode(nil, data)
		}
		archive.Files = append(archive.Files, txtar.File{Name: name, Data: data})
	})
	return archive
}

func eachFile(ts *testscript.TestScript, paths []string, visit func(name string, data []byte)) {
	for _, path := range paths {
		ts.Check(fs.WalkDir(os.DirFS(ts.MkAbs(".")), path, func(name string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				visit(name, []byte(ts.ReadFile(name)))
			}
			return err
		}))
	}
}

// changes BEFORE AFTER checks that the inserts and deletes which were printed turn the rows of one file into those of another.
func changes(ts *testscript.TestScript, _ bool, args []string) {
	got, want := scripttest.Rows(ts, args[0]), scripttest.Rows(ts, args[1])
	for _, row := range scripttest.Rows(ts, "stdout") {
		if deleted, isDelete := strings.CutPrefix(row, "delete"); isDelete {
			want = append(want, deleted)
		} else {
			got = append(got, row)
		}
	}
	slices.Sort(got)
	if slices.Sort(want); len(got) == 0 || !slices.Equal(got, want) {
		ts.Fatalf("with the inserts: %v\nand the answer with the deletes: %v", got, want)
	}
}

// newer OLD NEW COMMAND... writes NEW for OLD in all files, where that makes a format's version higher. The command has to
// refuse them and leave them alone. They are then put back.
func newer(ts *testscript.TestScript, _ bool, args []string) {
	original := map[string]string{}
	raised := func(name string) string { return strings.ReplaceAll(original[name], args[0], args[1]) }
	eachFile(ts, []string{"."}, func(name string, data []byte) {
		if bytes.Contains(data, []byte(args[0])) {
			original[name] = string(data)
			ts.Check(os.WriteFile(ts.MkAbs(name), []byte(raised(name)), 0o666))
		}
	})
	if err := ts.Exec(args[2], args[3:]...); err == nil || !strings.Contains(ts.ReadFile("stderr"), "Run the newer mbatch that wrote it.") {
		ts.Fatalf("%s in %d files was not refused as newer", args[1], len(original))
	}
	for name, text := range original {
		if ts.ReadFile(name) != raised(name) {
			ts.Fatalf("%s was changed", name)
		}
		ts.Check(os.WriteFile(ts.MkAbs(name), []byte(text), 0o666))
	}
}
