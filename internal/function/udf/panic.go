package udf

import (
	"fmt"
	"path"
	"runtime"
	"strings"
)

// panicked is a panic in a user's code.
type panicked struct {
	cause any
	place string
}

func (p panicked) Error() string { return fmt.Sprintf("panic: %v%s", p.cause, p.place) }

func (p panicked) Unwrap() error {
	err, _ := p.cause.(error)
	return err
}

// panicPlace is called while a panic is recovered, and returns the line that raised it.
func panicPlace() string {
	var callers [32]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(1, callers[:])])
	for panicking := false; ; {
		frame, more := frames.Next()
		inRuntime := strings.HasPrefix(frame.Function, "runtime.") || strings.HasPrefix(frame.Function, "internal/runtime/")
		if panicking && !inRuntime {
			return fmt.Sprintf(" (at %s:%d)", path.Base(frame.File), frame.Line)
		}
		if !more {
			return ""
		}
		panicking = panicking || frame.Function == "runtime.gopanic"
	}
}
