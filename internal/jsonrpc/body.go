package jsonrpc

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
)

// Default limits on one message.
const (
	DefaultMaxRequestBytes = 16 << 20
	DefaultMaxReplyBytes   = 64 << 20
)

// trustedLength is how much memory a peer gets on its Content-Length alone.
const trustedLength = 4 << 20

// ErrTooLarge marks a message past its size limit.
var ErrTooLarge = errors.New("message too large")

// TooLarge returns [ErrTooLarge] with the limit spelt out.
func TooLarge(limit int64) error {
	return fmt.Errorf("%w: the limit is %d bytes", ErrTooLarge, limit)
}

// ReadBody reads an HTTP body of the declared length, -1 if unknown. One that
// is declared past the limit is refused unread.
func ReadBody(body io.Reader, length, limit int64) ([]byte, error) {
	if length > limit {
		return nil, TooLarge(limit)
	}
	if length >= 0 && length <= trustedLength {
		doc := make([]byte, length)
		_, err := io.ReadFull(body, doc)
		return doc, err
	}
	doc, err := io.ReadAll(io.LimitReader(body, limit+1))
	if int64(len(doc)) > limit {
		return nil, TooLarge(limit)
	}
	return doc, err
}

// Respond sends doc as a whole JSON response.
func Respond(w http.ResponseWriter, status int, doc []byte) {
	header := w.Header()
	header["Content-Type"] = []string{"application/json"}
	header["Content-Length"] = []string{strconv.Itoa(len(doc))}
	w.WriteHeader(status)
	_, _ = w.Write(doc) // A caller that has gone cannot be told.
}
