// Package httpcall makes HTTP requests that must not arrive twice, and tells
// whether one that failed can have arrived at all.
package httpcall

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
)

// Do sends request with body, which may be nil. It keeps left true while the
// request can have reached the server. Its error holds no URL, which may hold a key.
func Do(ctx context.Context, client *http.Client, request *http.Request, body []byte, left *atomic.Bool) (*http.Response, error) {
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { left.Store(false) }, // net/http only tries again when it may.
		GotConn: func(httptrace.GotConnInfo) { left.Store(true) },
	})
	for retried := false; ; retried = true {
		try := request.WithContext(ctx)
		if body != nil {
			// With GetBody net/http follows a 307, and tries another connection
			// when it could write nothing. It repeats a POST in no other case.
			try.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
			try.Body, try.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		}
		response, err := client.Do(try)
		if err == nil {
			return response, nil
		}
		if withURL, ok := errors.AsType[*url.Error](err); ok {
			err = withURL.Err
		}
		// This error, which net/http does not export, means that the connection
		// was found closed before the request was put on it.
		if !strings.HasSuffix(err.Error(), "server closed idle connection") {
			return nil, err
		}
		if left.Store(false); retried {
			return nil, err
		}
	}
}

// IsEventStream reports whether a response is server-sent events.
func IsEventStream(response *http.Response) bool {
	const events = "text/event-stream"
	media := response.Header.Get("Content-Type")
	return len(media) >= len(events) && strings.EqualFold(media[:len(events)], events)
}
