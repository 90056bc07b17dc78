package telemetry

import (
	"cmp"
	"fmt"
	"io"
	"log/slog"
)

// LogOptions says how to log.
type LogOptions struct {
	Format string       // "text", the default, or "json"
	Level  slog.Leveler // a *slog.LevelVar can be changed while running
	// Redactor's secrets are kept out of the log. It may be nil.
	Redactor *Redactor
}

// NewLogger returns a logger that writes to w.
func NewLogger(w io.Writer, options LogOptions) (*slog.Logger, error) {
	if options.Redactor != nil {
		w = redactingWriter{w, options.Redactor}
	}
	switch settings := (&slog.HandlerOptions{Level: options.Level}); cmp.Or(options.Format, "text") {
	case "text":
		return slog.New(slog.NewTextHandler(w, settings)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(w, settings)), nil
	default:
		return nil, fmt.Errorf("the log format is text or json, not %q", options.Format)
	}
}

// A redactingWriter is given a whole record at a time. By then no secret can
// hide in an error, a struct or an attribute that was bound earlier.
type redactingWriter struct {
	out      io.Writer
	redactor *Redactor
}

func (w redactingWriter) Write(record []byte) (int, error) {
	if w.redactor.replacer.Load() == nil {
		return w.out.Write(record)
	}
	_, err := io.WriteString(w.out, w.redactor.Redact(string(record)))
	return len(record), err
}
