package rawjson

import (
	"bytes"
	"encoding/json/jsontext"
	"fmt"
	"iter"
	"math"
	"strconv"
)

// A Reader walks JSON that has passed [Check], or that we wrote.
//
// Names, raw values and texts point into the document, which must not change
// while they are in use. A null reads as the zero value of any type. A value
// of the wrong type does too, and the first one is reported by [Reader.Err].
type Reader struct {
	doc   []byte
	at    int
	field string
	err   error
}

// NewReader returns a Reader at the start of doc.
func NewReader(doc []byte) *Reader { return &Reader{doc: doc, at: skipSpace(doc, 0)} }

// A FieldError names the member whose value could not be used.
type FieldError struct{ Field, Problem string }

func (e *FieldError) Error() string {
	if e.Field == "" {
		return "the value " + e.Problem
	}
	return fmt.Sprintf("%q %s", e.Field, e.Problem)
}

// Err returns the first problem met, as a [*FieldError].
func (r *Reader) Err() error { return r.err }

// Fail records a problem with the member being read, such as "must be a date".
func (r *Reader) Fail(problem string) {
	if r.err == nil {
		r.err = &FieldError{Field: r.field, Problem: problem}
	}
}

// Kind returns the kind of the next value; 0 when there is none.
func (r *Reader) Kind() jsontext.Kind { return jsontext.Value(r.doc[r.at:]).Kind() }

// Raw returns the next value as it was written.
func (r *Reader) Raw() jsontext.Value {
	start := r.at
	r.at = valueEnd(r.doc, start)
	if start == r.at {
		return nil
	}
	return r.doc[start:r.at:r.at]
}

// Optional is Raw, with nil for null.
func (r *Reader) Optional() jsontext.Value {
	if value := r.Raw(); len(value) > 0 && value[0] != 'n' {
		return value
	}
	return nil
}

// RawObject is Optional for a value that has to be an object.
func (r *Reader) RawObject() jsontext.Value {
	if !r.expect('{', "must be an object") {
		return nil
	}
	return r.Raw()
}

// expect reports whether the next value starts with first, and skips it if not.
func (r *Reader) expect(first byte, problem string) bool {
	if r.at < len(r.doc) && r.doc[r.at] == first {
		return true
	}
	if r.Optional() != nil {
		r.Fail(problem)
	}
	return false
}

// Object yields each member's name. The loop may read that member's value, and
// must not break unless it is done with r; an unread value is skipped.
func (r *Reader) Object() iter.Seq[string] {
	return func(yield func(string) bool) {
		if !r.expect('{', "must be an object") {
			return
		}
		for r.at++; r.more(); {
			r.readName()
			start := r.at
			if !yield(r.field) {
				return
			}
			r.skipIfAt(start)
		}
	}
}

// Array yields each element's index, under the same rules as Object.
func (r *Reader) Array() iter.Seq[int] {
	return func(yield func(int) bool) {
		if !r.expect('[', "must be an array") {
			return
		}
		r.at++
		for index := 0; r.more(); index++ {
			start := r.at
			if !yield(index) {
				return
			}
			r.skipIfAt(start)
		}
	}
}

func (r *Reader) skipIfAt(start int) {
	if r.at == start {
		r.at = valueEnd(r.doc, start)
	}
}

// more moves to a container's next entry, or past its end.
func (r *Reader) more() bool {
	for ; r.at < len(r.doc); r.at++ {
		switch c := r.doc[r.at]; {
		case c == '}' || c == ']':
			r.at++
			return false
		case c > ' ' && c != ',':
			return true
		}
	}
	return false
}

func (r *Reader) readName() {
	var end int
	r.field, end = nameAt(r.doc, r.at)
	for r.at = end; r.at < len(r.doc) && (r.doc[r.at] == ':' || r.doc[r.at] <= ' '); {
		r.at++
	}
}

// Text returns the next value, a string, still quoted.
func (r *Reader) Text() Text {
	if !r.expect('"', "must be a string") {
		return nil
	}
	return Text(r.Raw())
}

// Str returns a copy of the next value, a string.
func (r *Reader) Str() string { return r.Text().String() }

// Strings returns the next value, an array of strings.
func (r *Reader) Strings() []string {
	var all []string
	for range r.Array() {
		all = append(all, r.Str())
	}
	return all
}

// Bool returns the next value, true or false.
func (r *Reader) Bool() bool {
	value := r.Optional()
	if value != nil && value[0] != 't' && value[0] != 'f' {
		r.Fail("must be true or false")
	}
	return value != nil && value[0] == 't'
}

// Int returns the next value, a whole number. As in ProtoJSON, 5.0 and "5" count.
func (r *Reader) Int() int64 {
	value := r.Optional()
	if value == nil {
		return 0
	}
	digits := string(bytes.Trim(value, `"`))
	if whole, err := strconv.ParseInt(digits, 10, 64); err == nil {
		return whole
	}
	number, err := strconv.ParseFloat(digits, 64)
	if err != nil || number != math.Trunc(number) || math.Abs(number) > 1<<53 {
		r.Fail("must be a whole number")
		return 0
	}
	return int64(number)
}
