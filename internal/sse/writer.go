package sse

import (
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"mcp-a2a-bridge/internal/rawjson"
)

// Defaults for a stream's two timers.
const (
	DefaultHeartbeat    = 15 * time.Second
	DefaultWriteTimeout = 30 * time.Second
)

// Timing says how long a stream may be quiet, and how long its reader may
// stall. Zero means the default.
type Timing struct{ Heartbeat, WriteTimeout time.Duration }

// A Writer sends events on one response. It is safe for concurrent use.
type Writer struct {
	mu        sync.Mutex
	response  http.ResponseWriter
	control   *http.ResponseController
	timing    Timing
	heartbeat *time.Timer
	err       error
}

var errClosed = errors.New("the event stream is closed")

// Start turns the response into an event stream with heartbeats. The header
// goes out with the first event or [Writer.Flush]. The handler must call Close
// before it returns.
func Start(response http.ResponseWriter, timing Timing) *Writer {
	if timing.Heartbeat <= 0 {
		timing.Heartbeat = DefaultHeartbeat
	}
	if timing.WriteTimeout <= 0 {
		timing.WriteTimeout = DefaultWriteTimeout
	}
	header := response.Header()
	header.Set("Content-Type", "text/event-stream")
	header.Set("Cache-Control", "no-cache")
	header.Set("X-Accel-Buffering", "no") // Or nginx holds events back.
	response.WriteHeader(http.StatusOK)

	w := &Writer{response: response, control: http.NewResponseController(response), timing: timing}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.heartbeat = time.AfterFunc(timing.Heartbeat, func() { _ = w.write(": heartbeat", nil, true) })
	return w
}

// Send sends doc as one event, flattening it to a line in place.
func (w *Writer) Send(doc []byte) error {
	rawjson.OneLine(doc)
	return w.write("data: ", doc, true)
}

// Queue is Send without the flush, for an event that more will follow at once.
func (w *Writer) Queue(doc []byte) error {
	rawjson.OneLine(doc)
	return w.write("data: ", doc, false)
}

// Flush sends the header and whatever is queued.
func (w *Writer) Flush() error { return w.write("", nil, true) }

func (w *Writer) write(prefix string, doc []byte, flush bool) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err != nil {
		return w.err
	}
	// Not every ResponseWriter has deadlines; such a one is written without.
	_ = w.control.SetWriteDeadline(time.Now().Add(w.timing.WriteTimeout))
	if prefix != "" {
		// The response keeps its first error, so the last write reports it.
		_, _ = io.WriteString(w.response, prefix)
		_, _ = w.response.Write(doc)
		_, w.err = io.WriteString(w.response, "\n\n")
	}
	if flush && w.err == nil {
		w.err = w.control.Flush()
		w.heartbeat.Reset(w.timing.Heartbeat)
	}
	// On HTTP/2 a deadline that passes ends the stream even while it is idle.
	_ = w.control.SetWriteDeadline(time.Time{})
	return w.err
}

// Close stops the heartbeats. Later sends fail.
func (w *Writer) Close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.heartbeat.Stop()
	w.err = errClosed
}
