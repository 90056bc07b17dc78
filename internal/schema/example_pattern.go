package schema

import (
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// textMatching returns a text that matches, repeating what may be repeated
// until it has at least so many characters.
func textMatching(expression *syntax.Regexp, least, variant int) string {
	shortest := matchWriter{variant: variant}
	shortest.write(expression)
	padded := matchWriter{variant: variant, spare: least - utf8.RuneCount(shortest.text)}
	padded.write(expression)
	return string(padded.text)
}

type matchWriter struct {
	text           []byte
	spare, variant int
}

func (m *matchWriter) write(e *syntax.Regexp) {
	if len(m.text) > maxExampleBytes {
		return
	}
	switch e.Op {
	case syntax.OpLiteral:
		m.text = append(m.text, string(e.Rune)...)
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		m.text = append(m.text, 'a')
	case syntax.OpCharClass:
		m.writeOneOf(e.Rune)
	case syntax.OpConcat, syntax.OpCapture:
		for _, sub := range e.Sub {
			m.write(sub)
		}
	case syntax.OpAlternate:
		m.write(e.Sub[m.variant%len(e.Sub)])
	case syntax.OpStar:
		m.repeat(e.Sub[0], 0, -1)
	case syntax.OpPlus:
		m.repeat(e.Sub[0], 1, -1)
	case syntax.OpQuest:
		m.repeat(e.Sub[0], 0, 1)
	case syntax.OpRepeat:
		m.repeat(e.Sub[0], e.Min, e.Max)
	}
}

func (m *matchWriter) repeat(e *syntax.Regexp, least, most int) {
	for done := 0; done < least || m.spare > 0 && done != most; done++ {
		before, spare := len(m.text), m.spare
		m.spare = 0
		m.write(e)
		if m.spare = spare; len(m.text) == before {
			return
		}
		if done >= least {
			m.spare -= utf8.RuneCount(m.text[before:])
		}
	}
}

// writeOneOf picks a character from a class's ranges, a readable one if it can.
func (m *matchWriter) writeOneOf(ranges []rune) {
	var readable []rune
	for _, c := range "abcdefABCDEF1234567890xX-_." {
		for pair := range slices.Chunk(ranges, 2) {
			if pair[0] <= c && c <= pair[1] {
				readable = append(readable, c)
			}
		}
	}
	if readable = append(readable, ranges...); len(readable) > 0 {
		m.text = utf8.AppendRune(m.text, readable[m.variant%len(readable)])
	}
}
