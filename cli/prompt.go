package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/term"

	"github.com/mbatch-engine/mbatch/internal/frontend/sql"
)

var exitWord = regexp.MustCompile(`(?i)^\s*(exit|quit|\\q)\s*;?\s*$`)

// prompt reads statements from a terminal until it is closed. A mistake or Ctrl-C ends only the statement.
func (s *shell) prompt(ctx context.Context) error {
	s.prompting = true
	fmt.Fprintln(s.stderr, "End a statement with a semicolon. Try SHOW TABLES; or SELECT * FROM parquet.`folder`; Ctrl-D leaves.")
	keys := &keyboard{Reader: s.stdin, Writer: s.stderr}
	editor, past := term.NewTerminal(keys, ""), loadHistory()
	editor.History = past
	for text := ""; ; {
		editor.SetPrompt(map[bool]string{true: "mbatch> ", false: "     -> "}[text == ""])
		line, err := s.readLine(editor)
		switch {
		case keys.cancelled:
			text, keys.cancelled = "", false
			continue
		case errors.Is(err, io.EOF), text == "" && exitWord.MatchString(line):
			return nil
		case err != nil && !errors.Is(err, term.ErrPasteIndicator):
			return err
		}
		if text += line + "\n"; strings.TrimSpace(text) == "" {
			text = ""
		} else if sql.EndsStatement(text) {
			past.remember(text)
			s.script, text = script{text: text}, ""
			if err := s.runScript(ctx); err != nil {
				s.printError(err)
			}
			if s.shutdown.hasBegun() {
				return nil
			}
		}
	}
}

// readLine has the terminal raw only while a line is edited, so that Ctrl-C is a signal while a query runs.
func (s *shell) readLine(editor *term.Terminal) (string, error) {
	descriptor, _ := terminalOf(s.stdin)
	before, err := term.MakeRaw(descriptor)
	if err != nil {
		return "", err
	}
	if width, height, err := term.GetSize(descriptor); err == nil && width > 0 {
		_ = editor.SetSize(width, height) // it only fails to repaint
	}
	line, err := editor.ReadLine()
	return line, errors.Join(err, term.Restore(descriptor, before))
}

// keyboard turns Ctrl-C, which the editor takes for the end of input, into the end of a line that is then dropped.
type keyboard struct {
	io.Reader
	io.Writer
	cancelled bool
}

func (k *keyboard) Read(p []byte) (int, error) {
	const controlC = 3
	n, err := k.Reader.Read(p)
	for i, key := range p[:n] {
		switch key {
		case controlC:
			p[i], k.cancelled = '\r', true
			return i + 1, err
		case '\t': // in a pasted script; the editor would drop it
			p[i] = ' '
		}
	}
	return n, err
}

// longestHistory is how many statements are kept.
const longestHistory = 1000

// history is the statements typed so far, oldest first, each as one line.
type history struct {
	path       string // "" if there is nowhere to keep them
	statements []string
}

func loadHistory() *history {
	h := &history{}
	if home, err := os.UserHomeDir(); err == nil {
		h.path = filepath.Join(home, ".mbatch_history")
		saved, _ := os.ReadFile(h.path)
		h.statements = strings.FieldsFunc(string(saved), func(r rune) bool { return r == '\n' })
	}
	return h
}

func (*history) Add(string)          {} // lines are not kept; whole statements are
func (h *history) Len() int          { return len(h.statements) }
func (h *history) At(age int) string { return h.statements[len(h.statements)-1-age] }

func (h *history) remember(statement string) {
	h.statements = slices.Compact(append(h.statements, sql.OneLine(statement)))
	h.statements = h.statements[max(len(h.statements)-longestHistory, 0):]
	if h.path != "" {
		harmless := slices.DeleteFunc(slices.Clone(h.statements), mayHoldSecret.MatchString)
		_ = os.WriteFile(h.path, []byte(strings.Join(harmless, "\n")+"\n"), 0o600) // the prompt works without it
	}
}
