// Package sse reads and writes server-sent events that carry JSON.
package sse

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"mcp-a2a-bridge/internal/jsonrpc"
)

// An Event is one server-sent event. Data is the reader's to keep.
type Event struct {
	Type, ID string
	Retry    string // milliseconds, as sent
	Data     []byte
}

// A Reader reads events, with any of the three line ends.
type Reader struct {
	lines    *bufio.Scanner
	limit    int64
	searched int  // bytes of the next line known to hold no line end
	afterCR  bool // a line feed next belongs to the last line's end
	started  bool
}

// NewReader returns a Reader that refuses an event over limit bytes.
func NewReader(stream io.Reader, limit int64) *Reader {
	const fieldRoom = 64
	r := &Reader{lines: bufio.NewScanner(stream), limit: limit}
	r.lines.Buffer(nil, int(limit)+fieldRoom)
	r.lines.Split(r.splitLine)
	return r
}

// Next returns the next event, or io.EOF. An event with only an id or a retry
// is returned too, with no data. So is one whose closing blank line never came,
// which browsers drop: servers leave it out, and cut JSON shows itself.
func (r *Reader) Next() (Event, error) {
	var event Event
	for r.lines.Scan() {
		line := r.lines.Bytes()
		if !r.started {
			line, r.started = bytes.TrimPrefix(line, []byte("\uFEFF")), true
		}
		if len(line) > 0 {
			if event.add(line); int64(len(event.Data)) > r.limit {
				return Event{}, jsonrpc.TooLarge(r.limit)
			}
			continue
		}
		if len(event.Data) > 0 || event.ID != "" || event.Retry != "" {
			return event, nil
		}
		event = Event{}
	}
	switch err := r.lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return Event{}, jsonrpc.TooLarge(r.limit)
	case err != nil:
		return Event{}, err
	case len(event.Data) > 0:
		return event, nil
	}
	return Event{}, io.EOF
}

func (e *Event) add(line []byte) {
	field, value, _ := bytes.Cut(line, []byte(":"))
	value = bytes.TrimPrefix(value, []byte(" "))
	switch string(field) {
	case "data":
		if e.Data == nil {
			e.Data = append([]byte{}, value...) // Never nil, so that an empty first line counts.
		} else {
			e.Data = append(append(e.Data, '\n'), value...)
		}
	case "event":
		e.Type = string(value)
	case "id":
		e.ID = string(value)
	case "retry":
		e.Retry = string(value)
	}
}

// splitLine does not wait to see what follows a carriage return, which could
// hold back an event, and looks at each byte of a long line once.
func (r *Reader) splitLine(data []byte, atEOF bool) (advance int, line []byte, err error) {
	start := 0
	if r.afterCR && len(data) > 0 && data[0] == '\n' {
		start = 1
	}
	from := max(start, r.searched)
	end := len(data)
	if at := bytes.IndexByte(data[from:], '\n'); at >= 0 {
		end = from + at
	}
	if at := bytes.IndexByte(data[from:end], '\r'); at >= 0 {
		end = from + at
	}
	switch {
	case end < len(data):
		r.searched, r.afterCR = 0, data[end] == '\r'
		return end + 1, data[start:end], nil
	case atEOF && end > start:
		r.searched, r.afterCR = 0, false
		return end, data[start:], nil
	case atEOF:
		r.searched = 0 // The scanner drops what is left, and may call again.
		return 0, nil, nil
	}
	r.searched = end
	return 0, nil, nil
}
