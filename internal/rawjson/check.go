// Package rawjson reads and writes JSON around payloads that stay opaque.
//
// Bytes from a peer are checked once, by [Check]. After that a [Reader] finds
// values in them without copying or checking again, and a [Writer] puts those
// values into another document as they are.
package rawjson

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
)

// DefaultMaxDepth is the nesting that [Check] allows when given no limit.
const DefaultMaxDepth = 256

// libraryMaxDepth is the most that the standard library reads.
const libraryMaxDepth = 10000

// ErrTooDeep marks JSON that is nested past the limit.
var ErrTooDeep = errors.New("JSON is nested too deeply")

// Check reports why doc is not one JSON value nested at most maxDepth deep.
// Repeated names and half surrogate pairs pass: JavaScript peers send both,
// and what they mean is for the far end to say.
func Check(doc []byte, maxDepth int) error { return CheckMembers(doc, maxDepth, nil) }

// CheckMembers is [Check], and gives each the members of doc, if that is an
// object, in the same pass. It may do so before it meets an error.
func CheckMembers(doc []byte, maxDepth int, each MemberFunc) error {
	if maxDepth <= 0 {
		maxDepth = DefaultMaxDepth
	}
	c := checker{doc: doc, maxDepth: min(maxDepth, libraryMaxDepth)}
	_, start := c.token(0)
	if _, end := c.token(c.value(start, 0, each)); end == len(doc) {
		return nil
	}
	if c.tooDeep {
		return fmt.Errorf("%w: the limit is %d levels", ErrTooDeep, c.maxDepth)
	}
	return syntaxError(doc)
}

func syntaxError(doc []byte) error {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(doc), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	_, err := decoder.ReadValue()
	var syntax *jsontext.SyntacticError
	switch {
	case err == nil:
		return fmt.Errorf("invalid JSON: more text follows the value at byte %d", decoder.InputOffset())
	case errors.As(err, &syntax):
		return fmt.Errorf("invalid JSON at byte %d: %w", syntax.ByteOffset, syntax.Err)
	case errors.Is(err, io.EOF):
		return errors.New("invalid JSON: it is empty")
	default:
		return fmt.Errorf("invalid JSON: %w", err)
	}
}
