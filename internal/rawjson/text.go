package rawjson

import (
	"bytes"
	"encoding/json/jsontext"
	"unicode/utf8"
	"unsafe"
)

// Text is a JSON string as it was written, quotes and escapes included, so
// that a long text crosses without being decoded. Nil means absent.
type Text []byte

// Quote returns s as a Text. Invalid UTF-8 becomes U+FFFD.
func Quote(s string) Text { return appendQuoted(make([]byte, 0, len(s)+2), s) }

func appendQuoted(dst []byte, s string) []byte {
	// Ids and names have nothing to escape, which is quicker to see than to do.
	if text := unsafe.Slice(unsafe.StringData(s), len(s)); plainEnd(text, 0) == len(text) && utf8.Valid(text) {
		return append(append(append(dst, '"'), s...), '"')
	}
	dst, _ = jsontext.AppendQuote(dst, s) // The error only reports the U+FFFD.
	return dst
}

// String decodes t. Invalid UTF-8 and half surrogate pairs become U+FFFD.
func (t Text) String() string {
	if body := t.body(); bytes.IndexByte(body, '\\') < 0 && utf8.Valid(body) {
		return string(body)
	}
	decoded, _ := jsontext.AppendUnquote(make([]byte, 0, len(t)), t) // As above.
	return string(decoded)
}

// Empty reports whether t is absent or "".
func (t Text) Empty() bool { return len(t) <= 2 }

func (t Text) body() []byte {
	if t.Empty() {
		return nil
	}
	return t[1 : len(t)-1]
}

// Join concatenates texts without decoding them, which also mends a surrogate
// pair that was split between two.
func Join(texts ...Text) Text {
	if len(texts) == 1 && texts[0] != nil {
		return texts[0]
	}
	size := 2
	for _, text := range texts {
		size += len(text.body())
	}
	joined := append(make(Text, 0, size), '"')
	for _, text := range texts {
		joined = append(joined, text.body()...)
	}
	return append(joined, '"')
}
