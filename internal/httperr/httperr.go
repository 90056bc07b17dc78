// Package httperr reads and writes the headers by which HTTP and gRPC refuse a request.
package httperr

import (
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
)

// RetryAfter returns how long a response asks its client to wait, or 0. A date
// counts from the response's own, since the two clocks may differ.
func RetryAfter(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	until, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return max(until.Sub(now), 0)
}

// SetRetryAfter asks a client to wait, unless wait is 0.
func SetRetryAfter(header http.Header, wait time.Duration) {
	if wait > 0 {
		header.Set("Retry-After", strconv.Itoa(int(math.Ceil(wait.Seconds()))))
	}
}

// IsGRPC reports whether a request is a gRPC call.
func IsGRPC(r *http.Request) bool {
	return r.ProtoMajor == 2 && strings.HasPrefix(r.Header.Get("Content-Type"), "application/grpc")
}

// RefuseGRPC answers a gRPC call that never reaches the gRPC server.
func RefuseGRPC(w http.ResponseWriter, code codes.Code, message string) {
	header := w.Header()
	header.Set("Content-Type", "application/grpc")
	header.Set("Grpc-Status", strconv.Itoa(int(code)))
	header.Set("Grpc-Message", url.PathEscape(message))
	w.WriteHeader(http.StatusOK)
}
