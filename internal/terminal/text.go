// Package terminal makes a peer's text safe to print, and asks a person for lines.
package terminal

import (
	"strings"
	"unicode"
)

// Text replaces what a terminal would obey, or would use to reorder the line,
// with U+FFFD. Line feeds and tabs stay.
func Text(text string) string {
	return strings.Map(func(c rune) rune {
		if c != '\n' && c != '\t' && (unicode.IsControl(c) || unicode.Is(unicode.Bidi_Control, c)) {
			return unicode.ReplacementChar
		}
		return c
	}, strings.ReplaceAll(text, "\r\n", "\n"))
}

// Line is Text on one line of at most width characters.
func Line(text string, width int) string {
	line := []rune(Text(strings.Join(strings.Fields(text), " ")))
	if len(line) > width {
		line = append(line[:width-1], '…')
	}
	return string(line)
}
