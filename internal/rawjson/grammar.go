package rawjson

import (
	"encoding/binary"
	"encoding/json/jsontext"
	"math/bits"
)

// A checker holds a document to JSON's grammar, as jsontext does, which is its
// oracle in FuzzReader. It is here because jsontext reads strings a byte at a
// time, which was over a third of the CPU of a large call, and because it finds
// the depth and the outermost members in the same pass.
//
// Each method takes the index where something starts, and returns the index
// after it, or invalid.
type checker struct {
	doc      []byte
	maxDepth int
	tooDeep  bool
}

const invalid = -1

// A MemberFunc is given an object's member. Both point into the document.
type MemberFunc func(name string, value jsontext.Value)

// byteAt returns 0, which JSON has nowhere, past the end.
func (c *checker) byteAt(at int) byte {
	if uint(at) < uint(len(c.doc)) {
		return c.doc[at]
	}
	return 0
}

// token returns the first byte from at that is not white space, and its index.
func (c *checker) token(at int) (byte, int) {
	for ; ; at++ {
		if b := c.byteAt(at); b > ' ' || b != ' ' && b != '\n' && b != '\r' && b != '\t' {
			return b, at
		}
	}
}

func (c *checker) value(at, depth int, each MemberFunc) int {
	switch first := c.byteAt(at); first {
	case '"':
		return c.text(at)
	case '{', '[':
		if c.tooDeep = depth == c.maxDepth; c.tooDeep {
			return invalid
		}
		if first == '{' {
			return c.object(at, depth+1, each)
		}
		return c.array(at, depth+1)
	case 't':
		return c.word(at, "true")
	case 'f':
		return c.word(at, "false")
	case 'n':
		return c.word(at, "null")
	}
	return c.number(at)
}

func (c *checker) object(at, depth int, each MemberFunc) int {
	next, at := c.token(at + 1)
	if next == '}' {
		return at + 1
	}
	for next == '"' {
		nameStart := at
		if next, at = c.token(c.text(at)); next != ':' {
			break
		}
		_, start := c.token(at + 1)
		if at = c.value(start, depth, nil); at == invalid {
			break
		}
		if each != nil {
			name, _ := nameAt(c.doc, nameStart)
			each(name, c.doc[start:at:at])
		}
		if next, at = c.token(at); next == '}' {
			return at + 1
		} else if next != ',' {
			break
		}
		next, at = c.token(at + 1)
	}
	return invalid
}

func (c *checker) array(at, depth int) int {
	next, at := c.token(at + 1)
	if next == ']' {
		return at + 1
	}
	for {
		if next, at = c.token(c.value(at, depth, nil)); next == ']' {
			return at + 1
		} else if next != ',' {
			return invalid
		}
		_, at = c.token(at + 1)
	}
}

func (c *checker) word(at int, word string) int {
	if end := at + len(word); end <= len(c.doc) && string(c.doc[at:end]) == word {
		return end
	}
	return invalid
}

func (c *checker) number(at int) int {
	if c.byteAt(at) == '-' {
		at++
	}
	if c.byteAt(at) == '0' {
		at++
	} else {
		at = c.digits(at)
	}
	if c.byteAt(at) == '.' {
		at = c.digits(at + 1)
	}
	if c.byteAt(at)|0x20 == 'e' {
		if at++; c.byteAt(at) == '+' || c.byteAt(at) == '-' {
			at++
		}
		at = c.digits(at)
	}
	return at
}

func (c *checker) digits(start int) int {
	at := start
	for c.byteAt(at)-'0' <= 9 {
		at++
	}
	if at == start {
		return invalid
	}
	return at
}

func (c *checker) text(at int) int {
	for at++; ; {
		if at = plainEnd(c.doc, at); c.byteAt(at) == '"' {
			return at + 1
		} else if c.byteAt(at) != '\\' {
			return invalid
		}
		if escaped := c.byteAt(at + 1); isShortEscape[escaped] {
			at += 2
		} else if escaped == 'u' && c.isHex(at+2) && c.isHex(at+3) && c.isHex(at+4) && c.isHex(at+5) {
			at += 6
		} else {
			return invalid
		}
	}
}

var isShortEscape = [256]bool{'"': true, '\\': true, '/': true, 'b': true, 'f': true, 'n': true, 'r': true, 't': true}

func (c *checker) isHex(at int) bool {
	b := c.byteAt(at)
	return b-'0' <= 9 || b|0x20-'a' <= 'f'-'a'
}

// plainEnd returns the index of the first quote, backslash or control character
// from at, or len(doc). It looks at eight bytes at once: a subtraction sets the
// high bit of the first ASCII byte that is below what is taken from it.
func plainEnd(doc []byte, at int) int {
	const eachByte = 0x0101010101010101
	for ; at+8 <= len(doc); at += 8 {
		word := binary.LittleEndian.Uint64(doc[at : at+8])
		control, quote, backslash := word-eachByte*' ', (word^eachByte*'"')-eachByte, (word^eachByte*'\\')-eachByte
		if found := (control | quote | backslash) &^ word & (eachByte * 0x80); found != 0 {
			return at + bits.TrailingZeros64(found)/8
		}
	}
	for at < len(doc) && doc[at] >= ' ' && doc[at] != '"' && doc[at] != '\\' {
		at++
	}
	return at
}
