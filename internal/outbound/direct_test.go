//go:build unix

package outbound

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

type directFixture struct {
	*httptest.Server
	client *http.Client
	dials  atomic.Int32
	closed chan struct{}
}

func newDirectFixture(t *testing.T, handler http.HandlerFunc) *directFixture {
	f := &directFixture{Server: httptest.NewUnstartedServer(handler), closed: make(chan struct{}, 16)}
	f.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateClosed {
			f.closed <- struct{}{}
		}
	}
	f.Start()
	f.client = &http.Client{Transport: newPool(func(ctx context.Context, network, address string) (net.Conn, error) {
		f.dials.Add(1)
		return new(net.Dialer).DialContext(ctx, network, address)
	}, nil)}
	t.Cleanup(f.Close)
	t.Cleanup(f.client.CloseIdleConnections)
	return f
}

func (f *directFixture) post(ctx context.Context, body string) (*http.Response, error) {
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, f.URL, strings.NewReader(body))
	return f.client.Do(request)
}

func (f *directFixture) echo(t *testing.T, body string) {
	t.Helper()
	response, err := f.post(t.Context(), body)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if got, err := io.ReadAll(response.Body); err != nil || string(got) != body {
		t.Fatalf("got %q, %v; want %q", got, err, body)
	}
}

func echoAfterHints(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	w.WriteHeader(http.StatusEarlyHints)
	_, _ = w.Write(body)
}

func TestSmallPostsShareAConnection(t *testing.T) {
	f := newDirectFixture(t, echoAfterHints)
	for _, body := range []string{"short", strings.Repeat("chunked", 4000), "again"} {
		f.echo(t, body)
	}
	if dials := f.dials.Load(); dials != 1 {
		t.Errorf("dialled %d times, want 1", dials)
	}
}

func TestAConnectionClosedWhileIdleIsNotUsed(t *testing.T) {
	f := newDirectFixture(t, echoAfterHints)
	f.echo(t, "first")
	f.CloseClientConnections()
	<-f.closed
	f.echo(t, "second")
}

func TestEndingTheContextOrClosingTheBodyHangsUp(t *testing.T) {
	f := newDirectFixture(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.ReadAll(r.Body)
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	for _, byContext := range []bool{true, false} {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		response, err := f.post(ctx, "stream")
		if err != nil {
			t.Fatal(err)
		}
		if byContext {
			cancel()
			if _, err := io.ReadAll(response.Body); !errors.Is(err, context.Canceled) {
				t.Errorf("read gave %v, want the context's error", err)
			}
		}
		response.Body.Close()
		<-f.closed
	}
}

func TestAnEndlessHeaderIsRefused(t *testing.T) {
	f := newDirectFixture(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Long", strings.Repeat("x", 2<<20))
	})
	response, err := f.post(t.Context(), "call")
	if err == nil {
		response.Body.Close()
	}
	if err == nil || !strings.Contains(err.Error(), "header is too large") {
		t.Errorf("got %v, want a refusal of the header", err)
	}
}
