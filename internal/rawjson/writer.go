package rawjson

import (
	"bytes"
	"strconv"
	"sync"
)

// A Writer appends JSON to Bytes, placing the commas. It checks nothing: raw
// values must have passed [Check]. The zero Writer is ready to use.
//
//	w.BeginObject()
//	w.Key("id").Str(id)
//	w.Member("data", data)
//	w.EndObject()
type Writer struct{ Bytes []byte }

var writers = sync.Pool{New: func() any { return new(Writer) }} // A pool holds no state.

// Borrow returns an empty Writer whose buffer is reused after [Writer.Release].
func Borrow() *Writer { return writers.Get().(*Writer) } // The pool holds nothing else.

// Release gives a borrowed Writer back. Its bytes must not be used afterwards.
func (w *Writer) Release() {
	w.Bytes = w.Bytes[:0]
	writers.Put(w)
}

// separate writes a comma if a value has just ended.
func (w *Writer) separate() {
	if n := len(w.Bytes); n > 0 {
		if last := w.Bytes[n-1]; last > ' ' && last != '{' && last != '[' && last != ':' {
			w.Bytes = append(w.Bytes, ',')
		}
	}
}

// BeginObject writes {.
func (w *Writer) BeginObject() { w.separate(); w.Bytes = append(w.Bytes, '{') }

// EndObject writes }.
func (w *Writer) EndObject() { w.Bytes = append(w.Bytes, '}') }

// BeginArray writes [.
func (w *Writer) BeginArray() { w.separate(); w.Bytes = append(w.Bytes, '[') }

// EndArray writes ].
func (w *Writer) EndArray() { w.Bytes = append(w.Bytes, ']') }

// Key writes a name that needs no escaping: a constant of ours, never a peer's.
func (w *Writer) Key(name string) *Writer {
	w.separate()
	w.Bytes = append(append(append(w.Bytes, '"'), name...), '"', ':')
	return w
}

// Name is Key for any name.
func (w *Writer) Name(name string) *Writer {
	w.Str(name)
	w.Bytes = append(w.Bytes, ':')
	return w
}

// Raw writes a value or a [Text] as it is; an absent one as null.
func (w *Writer) Raw(value []byte) {
	w.separate()
	if value = bytes.TrimSpace(value); len(value) == 0 {
		w.Bytes = append(w.Bytes, "null"...)
		return
	}
	w.Bytes = append(w.Bytes, value...)
}

// Str writes a string.
func (w *Writer) Str(s string) { w.separate(); w.Bytes = appendQuoted(w.Bytes, s) }

// Int writes a whole number.
func (w *Writer) Int(n int64) { w.separate(); w.Bytes = strconv.AppendInt(w.Bytes, n, 10) }

// Bool writes true or false.
func (w *Writer) Bool(b bool) { w.separate(); w.Bytes = strconv.AppendBool(w.Bytes, b) }

// Strings writes an array of strings.
func (w *Writer) Strings(all []string) {
	w.BeginArray()
	for _, s := range all {
		w.Str(s)
	}
	w.EndArray()
}

// Member writes a member of any name, unless its value is absent.
func (w *Writer) Member(name string, value []byte) {
	if len(value) > 0 {
		w.Name(name).Raw(value)
	}
}

// OptStr writes a member unless s is empty.
func (w *Writer) OptStr(key, s string) {
	if s != "" {
		w.Key(key).Str(s)
	}
}

// OptStrings writes a member unless all is empty.
func (w *Writer) OptStrings(key string, all []string) {
	if len(all) > 0 {
		w.Key(key).Strings(all)
	}
}

// OptInt writes a member unless n is zero.
func (w *Writer) OptInt(key string, n int64) {
	if n != 0 {
		w.Key(key).Int(n)
	}
}

// OptBool writes a member unless b is false.
func (w *Writer) OptBool(key string, b bool) {
	if b {
		w.Key(key).Bool(true)
	}
}

// OneLine turns doc's line ends into spaces, in place, for wires that frame by
// line. In JSON they can only be white space, so no value changes.
func OneLine(doc []byte) {
	for _, end := range []byte{'\n', '\r'} {
		for rest := doc; ; {
			at := bytes.IndexByte(rest, end)
			if at < 0 {
				break
			}
			rest[at], rest = ' ', rest[at+1:]
		}
	}
}
