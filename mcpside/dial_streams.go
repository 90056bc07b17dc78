package mcpside

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"time"

	"mcp-a2a-bridge/internal/httpcall"
	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/internal/sse"
	"mcp-a2a-bridge/task"
)

const (
	// defaultReconnect is the pause before a stream is opened again, unless the server names one.
	defaultReconnect = time.Second
	longestReconnect = 30 * time.Second
	// maxFailedResumes is how often in a row a call's stream may fail to come back.
	maxFailedResumes = 3
	// lingerTime is how long a stream that has given its answer is left to end
	// by itself, which saves its connection.
	lingerTime = time.Second
	// standingWait is how long a new session waits for its GET stream, whose
	// header some servers hold back until they have something to say.
	standingWait = 500 * time.Millisecond
)

// A streamPlace is where an event stream had got to, and when to come back.
type streamPlace struct {
	lastID string
	pause  time.Duration
}

func (p *streamPlace) advance(event sse.Event) {
	if event.ID != "" {
		p.lastID = event.ID
	}
	if event.Retry != "" {
		if ms, err := strconv.ParseUint(event.Retry, 10, 31); err == nil {
			p.pause = min(max(time.Duration(ms)*time.Millisecond, 10*time.Millisecond), longestReconnect)
		}
	}
}

// receiveEvent passes on an event that holds a message. Servers also send
// keep-alives that are no JSON, which are skipped.
func (c *serverConn) receiveEvent(event sse.Event, origin *exchange) {
	doc := bytes.TrimSpace(event.Data)
	if len(doc) == 0 || doc[0] != '{' && doc[0] != '[' || event.Type != "" && event.Type != "message" {
		return
	}
	if problem := c.receive(doc, origin); problem != nil && !c.unreadable(doc, problem) {
		c.client.log.Debug("the server sent an event that is no JSON-RPC message", "error", problem)
	}
}

// readStream reads a stream to its end, and closes it. origin may be nil.
func (t *streamableTransport) readStream(stream *http.Response, origin *exchange, place *streamPlace) error {
	defer stream.Body.Close()
	events := sse.NewReader(stream.Body, t.conn.client.options.MaxReplyBytes)
	var linger *time.Timer
	for {
		event, err := events.Next()
		if err != nil {
			if linger != nil {
				linger.Stop()
			}
			return err
		}
		place.advance(event)
		t.conn.receiveEvent(event, origin)
		if linger == nil && origin != nil && origin.hasEnded() {
			linger = time.AfterFunc(lingerTime, origin.hangUp)
		}
	}
}

// readAnswer reads a request's stream until the exchange ends. In a session, a
// stream that stops early is taken up where it left off.
func (t *streamableTransport) readAnswer(ctx context.Context, x *exchange, stream *http.Response) {
	client, place := t.conn.client, streamPlace{pause: defaultReconnect}
	err := t.readStream(stream, x, &place)
	for failed := 0; !x.hasEnded(); {
		if errors.Is(err, jsonrpc.ErrTooLarge) {
			x.fail(client.badReply(err))
			return
		}
		if place.lastID == "" || t.conn.stateless || failed == maxFailedResumes || !rest(ctx, place.pause) {
			if errors.Is(err, io.EOF) {
				err = errors.New("the server closed it")
			}
			x.fail(mayHaveRun(client.errorf(task.Unavailable, "its stream ended without an answer: %v", err)))
			return
		}
		if stream, err = t.openStream(ctx, place.lastID); err != nil {
			failed++
			continue
		}
		failed, err = 0, t.readStream(stream, x, &place)
	}
}

// openStream asks for a stream with GET.
func (t *streamableTransport) openStream(ctx context.Context, lastID string) (*http.Response, error) {
	header := t.header(mediaEvents)
	if lastID != "" {
		header.Set("Last-Event-ID", lastID)
	}
	return t.endpoint.events(ctx, header)
}

// events returns the response to a GET if it is an event stream.
func (e serverEndpoint) events(ctx context.Context, header http.Header) (*http.Response, error) {
	response, err := e.do(ctx, http.MethodGet, header, nil)
	if err != nil {
		return nil, err
	}
	if succeeded(response) && httpcall.IsEventStream(response) {
		return response, nil
	}
	defer response.Body.Close()
	refusal := e.refusal(response)
	if succeeded(response) {
		refusal.err = e.client.errorf(task.Unavailable, "%s answered GET with no event stream", e)
	}
	return nil, refusal
}

// openStanding starts the stream on which a session's server speaks unasked.
func (t *streamableTransport) openStanding(ctx context.Context) {
	waiting, opened := context.WithTimeout(ctx, standingWait)
	defer opened()
	if client := t.conn.client; client.spawn(&client.work, func() { t.keepStanding(opened) }) {
		<-waiting.Done()
	}
}

func (t *streamableTransport) keepStanding(tried func()) {
	conn, place := t.conn, streamPlace{pause: defaultReconnect}
	for offered, failed := false, 0; ; {
		stream, err := t.openStream(conn.ctx, place.lastID)
		tried()
		refusal, refused := errors.AsType[*serverRefusal](err)
		switch {
		case err == nil:
			if offered {
				conn.doubt() // A change may have been announced meanwhile.
			}
			offered, failed = true, 0
			if errors.Is(t.readStream(stream, nil, &place), jsonrpc.ErrTooLarge) {
				place.lastID = ""
			}
		case refused && !offered && refusal.status < http.StatusInternalServerError:
			return // A server need not have such a stream.
		case refused && t.isStale(refusal):
			conn.lose(errStaleSession)
		default:
			failed, place.lastID = min(failed+1, 5), ""
			conn.doubt()
		}
		if !rest(conn.ctx, min(place.pause<<failed, longestReconnect)) {
			return
		}
	}
}
