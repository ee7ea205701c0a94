package secret

import (
	"context"
	"fmt"
	"log/slog"
)

// MaskLog returns a logger that masks every message and value.
func MaskLog(log *slog.Logger) *slog.Logger {
	if _, masks := log.Handler().(handler); masks {
		return log
	}
	return slog.New(handler{log.Handler()})
}

type handler struct{ slog.Handler }

func (h handler) Handle(ctx context.Context, record slog.Record) error {
	if current.Load() == nil {
		return h.Handler.Handle(ctx, record)
	}
	masked := slog.NewRecord(record.Time, record.Level, Mask(record.Message), record.PC)
	for attribute := range record.Attrs {
		masked.AddAttrs(maskAttribute(attribute))
	}
	return h.Handler.Handle(ctx, masked)
}

func (h handler) WithAttrs(attributes []slog.Attr) slog.Handler {
	masked := make([]slog.Attr, len(attributes))
	for i, attribute := range attributes {
		masked[i] = maskAttribute(attribute)
	}
	return handler{h.Handler.WithAttrs(masked)}
}

func (h handler) WithGroup(name string) slog.Handler { return handler{h.Handler.WithGroup(name)} }

func maskAttribute(attribute slog.Attr) slog.Attr {
	if text := fmt.Sprint(attribute.Value.Resolve().Any()); In(text) {
		return slog.String(attribute.Key, Mask(text))
	}
	return attribute
}
