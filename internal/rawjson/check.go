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

// ErrTooDeep marks well-formed JSON that is nested past the limit.
var ErrTooDeep = errors.New("JSON is nested too deeply")

// Check reports why doc is not one JSON value nested at most maxDepth deep.
// Repeated names and half surrogate pairs pass: JavaScript peers send both,
// and what they mean is for the far end to say.
func Check(doc []byte, maxDepth int) error {
	if maxDepth <= 0 {
		maxDepth = DefaultMaxDepth
	}
	if len(doc) > maxDepth && bytes.Count(doc, []byte("{"))+bytes.Count(doc, []byte("[")) > maxDepth {
		if _, deepest := valueEnd(doc, skipSpace(doc, 0)); deepest > maxDepth {
			return fmt.Errorf("%w: the limit is %d levels", ErrTooDeep, maxDepth)
		}
	}
	if jsontext.Value(doc).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) {
		return nil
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
