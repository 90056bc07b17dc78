package schema

import (
	"regexp"
	"strings"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// A meter ends a check that takes too long. Neither the library nor a regular
// expression can be cancelled, so it does that by panicking with outOfTime.
type meter struct {
	allowed  time.Duration
	steps    uint
	deadline time.Time
}

type outOfTime struct{}

// step counts a little work. A small check never reads the clock.
func (m *meter) step() {
	if m.steps++; m.steps%256 == 0 {
		m.readClock()
	}
}

func (m *meter) readClock() {
	switch {
	case m.deadline.IsZero():
		m.deadline = time.Now().Add(m.allowed)
	case time.Now().After(m.deadline):
		panic(outOfTime{})
	}
}

// asFormat returns a format that every value has. The library tests it before
// it descends into a subschema, which gives the meter its steps. Real formats
// are only annotations, as in JSON Schema 2020-12.
func (m *meter) asFormat() *jsonschema.Format {
	return &jsonschema.Format{Validate: func(any) error { m.step(); return nil }}
}

// A pattern is a regular expression under a meter. One that Go cannot compile,
// such as a lookahead, matches everything: its own server still checks it.
type pattern struct {
	source   string
	compiled *regexp.Regexp
	meter    *meter
}

func (m *meter) compilePattern(source string) (jsonschema.Regexp, error) {
	compiled, _ := regexp.Compile(source) // See pattern.
	return &pattern{source, compiled, m}, nil
}

func (p *pattern) String() string { return p.source }

func (p *pattern) MatchString(text string) bool {
	const short = 4096
	switch {
	case p.compiled == nil:
		return true
	case len(text) <= short:
		return p.compiled.MatchString(text)
	}
	return p.compiled.MatchReader(meteredRunes{strings.NewReader(text), p.meter})
}

type meteredRunes struct {
	text  *strings.Reader
	meter *meter
}

func (m meteredRunes) ReadRune() (rune, int, error) {
	m.meter.step()
	return m.text.ReadRune()
}
