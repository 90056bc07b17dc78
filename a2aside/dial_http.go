package a2aside

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"mcp-a2a-bridge/internal/httpcall"
	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/internal/sse"
	"mcp-a2a-bridge/task"
)

// An httpWire is JSON-RPC or HTTP+JSON, in either version.
type httpWire struct {
	client  *http.Client
	binding httpBinding
	shown   string // the endpoint, for errors
	limits  replyLimits
}

// An httpBinding is what tells those two apart.
type httpBinding interface {
	request(call *wireCall) (method string, target *url.URL, body []byte)
	// read reads a response's body, or one of its events.
	read(call *wireCall, doc []byte) (wireReply, error)
}

const mediaTypeSSE = "text/event-stream"

func (h *httpWire) open(ctx context.Context, call *wireCall) (wireReplies, error) {
	response, err := h.do(ctx, call)
	if err != nil {
		if !call.leaving.Load() {
			return nil, notReached(h.shown, err)
		}
		return nil, connectionLost(h.shown, err)
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		defer response.Body.Close()
		return nil, httpRefusal(response, h.shown)
	}
	replies := &httpReplies{wire: h, call: call, response: response}
	if httpcall.IsEventStream(response) {
		replies.events = sse.NewReader(response.Body, h.limits.bytes)
	}
	return replies, nil
}

func (h *httpWire) do(ctx context.Context, call *wireCall) (*http.Response, error) {
	method, target, body := h.binding.request(call)
	request := http.Request{Method: method, URL: target, Header: make(http.Header, 6)}
	request.Header["Accept"] = []string{"application/json"}
	if call.op.streams() {
		request.Header["Accept"] = []string{mediaTypeSSE}
	}
	call.setHeaders(request.Header)
	if body != nil {
		request.Header["Content-Type"] = []string{"application/json"}
	}
	return httpcall.Do(ctx, h.client, &request, body, &call.leaving)
}

// httpRefusal reads a response whose status is not a success.
func httpRefusal(response *http.Response, endpoint string) *task.Error {
	const longest = 1 << 20
	body, _ := io.ReadAll(io.LimitReader(response.Body, longest)) // The status says enough without it.
	failure := errorFromHTTP(response.StatusCode, response.Header, body)
	if bytes.Contains(body, []byte(keyBridgeCode)) {
		return failure
	}
	if strings.HasPrefix(failure.Message, "HTTP ") {
		failure.Message += " from " + endpoint
	}
	// A proxy gives these also when the agent fell over in the middle of a call.
	if failure.Code == task.Timeout || failure.Code == task.Unavailable && failure.RetryAfter == 0 {
		failure.Code = task.OutcomeUnknown
	}
	if failure.Code == task.OutcomeUnknown {
		failure.Message += "; the call may have run"
	}
	return failure
}

func (*httpWire) close() {}

// httpReplies are a response's events or, whatever was asked for, its one body.
type httpReplies struct {
	wire     *httpWire
	call     *wireCall
	response *http.Response
	events   *sse.Reader // nil for a plain body
	ended    bool
}

func (r *httpReplies) next() (wireReply, error) {
	switch {
	case r.ended:
		return wireReply{}, io.EOF
	case r.events != nil:
		return r.nextEvent()
	}
	r.ended = true
	doc, err := jsonrpc.ReadBody(r.response.Body, r.response.ContentLength, r.wire.limits.bytes)
	if err != nil {
		return wireReply{}, r.readFailure(err)
	}
	if len(doc) == 0 {
		return wireReply{}, io.EOF
	}
	reply, err := r.wire.binding.read(r.call, doc)
	reply.last = true
	return reply, err
}

func (r *httpReplies) nextEvent() (wireReply, error) {
	for {
		event, err := r.events.Next()
		if err == io.EOF { //nolint:errorlint // A wrapped one is a broken connection.
			return wireReply{}, err
		}
		if err != nil {
			return wireReply{}, r.readFailure(err)
		}
		// Servers also send pings, and ends such as [DONE].
		if rawjson.NewReader(event.Data).Kind() == '{' {
			return r.wire.binding.read(r.call, event.Data)
		}
	}
}

func (r *httpReplies) readFailure(err error) error {
	if errors.Is(err, jsonrpc.ErrTooLarge) {
		return unreadableReply(err)
	}
	return connectionLost(r.wire.shown, err)
}

func (r *httpReplies) close() { r.response.Body.Close() }
