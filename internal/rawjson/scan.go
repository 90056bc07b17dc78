package rawjson

import (
	"bytes"
	"unsafe"
)

// The functions here find where a value ends. They rely on Check for the
// grammar, and on other input promise only to stay in bounds and to advance.

func skipSpace(doc []byte, at int) int {
	for at < len(doc) && doc[at] <= ' ' {
		at++
	}
	return at
}

// stringEnd returns the index after the string whose opening quote is at start.
func stringEnd(doc []byte, start int) int {
	at := start + 1
	// Most strings are short, and for them a call to IndexByte costs more than it saves.
	const short = 48
	if at = plainEnd(doc[:min(at+short, len(doc))], at); at < len(doc) && doc[at] == '"' {
		return at + 1
	}
	for {
		next := bytes.IndexByte(doc[at:], '"')
		if next < 0 {
			return len(doc)
		}
		at += next + 1
		backslashes := 0
		for doc[at-2-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return at
		}
	}
}

// nameAt returns the string at start, with no copy unless it has an escape, and the index after it.
func nameAt(doc []byte, start int) (name string, end int) {
	if end = plainEnd(doc, start+1); end < len(doc) && doc[end] == '"' {
		return unsafe.String(&doc[start+1], end-start-1), end + 1 // The document does not change.
	}
	end = stringEnd(doc, start)
	return Text(doc[start:end]).String(), end
}

// valueEnd returns the index after the value at start.
func valueEnd(doc []byte, start int) int {
	if start >= len(doc) {
		return len(doc)
	}
	switch doc[start] {
	case '"':
		return stringEnd(doc, start)
	case '{', '[':
		return containerEnd(doc, start)
	}
	end := start + 1
	for end < len(doc) && doc[end] > ' ' && doc[end] != ',' && doc[end] != '}' && doc[end] != ']' {
		end++
	}
	return end
}

func containerEnd(doc []byte, start int) int {
	depth := 0
	for at := start; at < len(doc); at++ {
		switch doc[at] {
		case '"':
			at = stringEnd(doc, at) - 1
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth == 0 {
				return at + 1
			}
		}
	}
	return len(doc)
}
