package spark

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"maps"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"github.com/mbatch-engine/mbatch/internal/fault"
)

// event is what the job tells, on a line of its output that starts with eventPrefix.
type event struct {
	Log      string
	Details  map[string]any
	Print    string
	Progress json.RawMessage
	// Error is the name of a Python exception.
	Error, Text, Trace string
}

const eventPrefix = "mbatch "

// follower reads the output of spark-submit: the job's events on the standard output, and Spark's log on both.
type follower struct {
	Runner
	stop    context.Context
	release func() // asks the job to stop
	secrets *strings.Replacer
	failure error
}

func (f *follower) follow(command *exec.Cmd) error {
	stdout, err1 := command.StdoutPipe()
	stderr, err2 := command.StderrPipe()
	if err := cmp.Or(err1, err2); err != nil {
		return err
	}
	if err := command.Start(); err != nil {
		return err
	}
	logged := make(chan []string)
	go func() { logged <- f.read(stderr) }()
	tail := f.read(stdout)
	tail = append(<-logged, tail...)
	err := command.Wait()
	if f.failure != nil || err == nil {
		return f.failure
	}
	failure := fault.Outage("spark-submit ended with %v:\n%s", err, strings.Join(tail, "\n"))
	if strings.Contains(failure.Message(), "unresolved dependency") {
		failure.Hint = "Spark could not download the connectors. Name a repository with --conf spark.jars.repositories=URL, " +
			"or give the files with --conf spark.jars.packages= --conf spark.jars=A.jar,B.jar."
	}
	return failure
}

var (
	warning = regexp.MustCompile(`^\S+ \S+ WARN (.*)`)
	// routine matches the warnings that Spark gives for every job, or at the end of each.
	routine = regexp.MustCompile(`NativeCodeLoader|spark\.sql\.adaptive\.enabled|ProcessingTimeExecutor|Your hostname|SPARK_LOCAL_IP|` +
		`BlockManager: |Failed to cancel job group`)
	// chatter matches the lines that say nothing of why Spark failed.
	chatter = regexp.MustCompile(`^\S+ \S+ INFO |^\s+(at |\.\.\. )|^\s*$`)
)

// read handles the lines of one stream, and returns the last few that were not events.
func (f *follower) read(stream io.Reader) (tail []string) {
	const tailLines = 15
	for lines := bufio.NewReader(stream); ; {
		line, err := lines.ReadString('\n')
		var e event
		if text, ok := strings.CutPrefix(line, eventPrefix); ok && json.Unmarshal([]byte(text), &e) == nil {
			f.handle(e)
		} else if line = f.secrets.Replace(strings.TrimRight(line, "\r\n")); !chatter.MatchString(line) {
			tail = append(tail[max(len(tail)-tailLines, 0):], line)
			if match := warning.FindStringSubmatch(line); match != nil && !routine.MatchString(line) && f.stop.Err() == nil {
				f.Log.Warn("Spark: " + match[1])
			}
		}
		if err != nil {
			return tail
		}
	}
}

func (f *follower) handle(e event) {
	switch {
	case e.Log != "":
		var details []any
		for _, name := range slices.Sorted(maps.Keys(e.Details)) {
			details = append(details, name, e.Details[name])
		}
		f.Log.Info(e.Log, details...)
	case e.Progress != nil:
		f.Progress(e.Progress)
	case e.Error != "":
		f.failure = cmp.Or(f.failure, failureOf(e.Error, f.secrets.Replace(e.Text), f.secrets.Replace(e.Trace)))
	case f.failure == nil:
		if _, f.failure = io.WriteString(f.Stdout, e.Print); f.failure != nil {
			f.release()
		}
	}
}

var (
	classified  = regexp.MustCompile(`\[([A-Z][A-Z_.0-9]+)\] (.*(?:\n[^\t\[\n].*){0,6}?)\s*SQLSTATE: (\w{5})`)
	causedBy    = regexp.MustCompile(`(?m)^(?:Caused by)?: (?:\w+\.)*(\w+(?:Exception|Error)\b.*)`)
	fileAtFault = regexp.MustCompile(`Encountered error while reading file \S+`)
	// wrappers are the classes that only say where another error happened.
	wrappers = regexp.MustCompile(`\[(STREAM_FAILED|FOREACH_BATCH_USER_FUNCTION_ERROR|TASK_WRITE_FAILED|FAILED_READ_FILE\.NO_HINT)\]`)
)

// failureOf finds the cause among the layers of a Python exception and its Java stack traces.
func failureOf(exception, text, trace string) error {
	switch message, hint, _ := strings.Cut(text, "\n"); exception {
	case "Mistake":
		return fault.Script("STREAM_FAILED", "%s", message).WithHint("%s", hint)
	case "Outage":
		return fault.Outage("%s", message).WithHint("%s", hint)
	}
	if match := classified.FindStringSubmatch(wrappers.ReplaceAllString(text+"\n"+trace, "")); match != nil {
		switch class, message, state := match[1], strings.TrimSpace(match[2]), match[3]; {
		case strings.HasPrefix(state, "22") || class == "USER_RAISED_EXCEPTION":
			return fault.Data(class, "Spark: %s", message).WithHint("%s", fileAtFault.FindString(text+"\n"+trace))
		case strings.HasPrefix(state, "42") || strings.HasPrefix(state, "0A"):
			return fault.Script(class, "Spark: %s", message)
		default:
			failure := fault.Outage("Spark: %s", message)
			failure.Class = class
			return failure
		}
	}
	message, _, _ := strings.Cut(text, "\n")
	if exception == "AnalysisException" || exception == "ParseException" || exception == "IllegalArgumentException" {
		return fault.Script("STREAM_FAILED", "Spark: %s", message)
	}
	if causes := causedBy.FindAllStringSubmatch(text+"\n"+trace, -1); causes != nil {
		return fault.Outage("Spark: %s", causes[len(causes)-1][1])
	}
	return fault.Outage("Spark: %s: %s", exception, message)
}
