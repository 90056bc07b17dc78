package rawjson

import (
	"bytes"
	"encoding/json"
	"encoding/json/jsontext"
	"errors"
	"strings"
	"testing"
)

func lenient() []jsontext.Options {
	return []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}
}

// rebuild copies the value at r through a Writer, piece by piece.
func rebuild(w *Writer, r *Reader) {
	switch r.Kind() {
	case '{':
		w.BeginObject()
		for name := range r.Object() {
			rebuild(w.Name(name), r)
		}
		w.EndObject()
	case '[':
		w.BeginArray()
		for range r.Array() {
			rebuild(w, r)
		}
		w.EndArray()
	case '"':
		w.Str(r.Str())
	default:
		w.Raw(r.Raw())
	}
}

// tokensOf returns jsontext's reading of a document, and how deep it nests.
func tokensOf(t *testing.T, doc []byte) (tokens string, deepest int) {
	decoder := jsontext.NewDecoder(bytes.NewReader(doc), lenient()...)
	var all strings.Builder
	for first := true; first || decoder.StackDepth() > 0; first = false {
		token, err := decoder.ReadToken()
		if err != nil {
			t.Fatalf("jsontext cannot read %q: %v", doc, err)
		}
		all.WriteString(token.Kind().String() + string([]rune(token.String())) + "\x00")
		deepest = max(deepest, decoder.StackDepth())
	}
	return all.String(), deepest
}

func FuzzReader(f *testing.F) {
	for _, seed := range []string{
		` { "a" : [ 1 , -2.5e3 , true , null ] , "b" : { } , "a" : "" } `, `{"\"":"\\","\u0061":"\\\"}"}`, `["\ud83d","\ud83d\ude00"]`,
		"{\"\xff\":\"\xc3\"}", `9007199254740993`, `[[[[[[[[[1]]]]]]]]]`, `["[[[[[[[[[["]`, `{"a":`, `"\`, `{]`, `{"a":1}x`, ``, "{\r\n\"a\"\n:\t1\n}",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, doc []byte) {
		const limit = 8
		err := Check(doc, limit)
		var w Writer
		if !json.Valid(doc) {
			if err == nil {
				t.Fatalf("Check accepts %q", doc)
			}
			rebuild(&w, NewReader(doc[:min(len(doc), 1000)])) // It has only to stay in bounds and end.
			return
		}
		want, deepest := tokensOf(t, doc)
		if deepest > limit != errors.Is(err, ErrTooDeep) || deepest <= limit && err != nil {
			t.Fatalf("Check(%q) = %v at depth %d", doc, err, deepest)
		}
		if raw := NewReader(doc).Raw(); !bytes.Equal(raw, bytes.TrimSpace(doc)) {
			t.Fatalf("Raw(%q) = %q", doc, raw)
		}
		rebuild(&w, NewReader(doc))
		flat := bytes.Clone(doc)
		OneLine(flat)
		for name, copied := range map[string][]byte{"rebuilt": w.Bytes, "on one line": flat} {
			if got, _ := tokensOf(t, copied); got != want || bytes.ContainsAny(copied, "\r\n") {
				t.Fatalf("%q %s is %q", doc, name, copied)
			}
		}
	})
}

func TestCheckAgreesWithTheLibraryOnEveryByteInEveryPlace(t *testing.T) {
	const sample = ` {"name":"a longer text, é \\ \" \u00e9 and so on","list":[-0.5e+10,10,true,false,null,{},[]],"":"x"} `
	for at := range len(sample) {
		docs := []string{sample[:at], sample[:at] + sample[at+1:]}
		for b := range 256 {
			other := string([]byte{byte(b)})
			docs = append(docs, sample[:at]+other+sample[at:], sample[:at]+other+sample[at+1:])
		}
		for _, doc := range docs {
			if err := Check([]byte(doc), 0); (err == nil) != jsontext.Value(doc).IsValid(lenient()...) {
				t.Fatalf("Check(%q) = %v", doc, err)
			}
		}
	}
}

func TestCheckSaysWhere(t *testing.T) {
	for doc, words := range map[string]string{``: "empty", `{"a":}`: "byte 5", `{} {}`: "more text follows"} {
		if err := Check([]byte(doc), 0); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("Check(%q) = %v, want %q in it", doc, err, words)
		}
	}
}

func TestReaderNamesTheFirstWrongField(t *testing.T) {
	r := NewReader([]byte(`{"none":null,"count":5,"later":[],"name":"x"}`))
	var last string
	for range r.Object() {
		last = r.Str()
	}
	if field, ok := errors.AsType[*FieldError](r.Err()); !ok || field.Field != "count" || last != "x" {
		t.Errorf("error = %v, last = %q", r.Err(), last)
	}
}

func TestInt(t *testing.T) {
	for doc, want := range map[string]int64{`9007199254740993`: 9007199254740993, `5.0`: 5, `"-5"`: -5, `1e3`: 1000, `null`: 0} {
		if r := NewReader([]byte(doc)); r.Int() != want || r.Err() != nil {
			t.Errorf("Int(%s) is not %d: %v", doc, want, r.Err())
		}
	}
	for _, doc := range []string{`5.5`, `1e300`, `"NaN"`, `"Inf"`, `true`, `{}`} {
		if r := NewReader([]byte(doc)); r.Int() != 0 || r.Err() == nil {
			t.Errorf("Int(%s) is accepted", doc)
		}
	}
}

func TestObjects(t *testing.T) {
	object := []byte(`{"b":1,"a":{"c":1.10},"b":2}`)
	for _, c := range []struct {
		got  jsontext.Value
		want string
	}{
		{Get(object, "b"), `2`},
		{Get(object, "a", "c"), `1.10`},
		{Get(object, "b", "c"), ``},
		{Set(object, "b", []byte(`3`)), `{"b":3,"a":{"c":1.10}}`},
		{Set(object, "b", nil), `{"a":{"c":1.10}}`},
		{Set(nil, `"`, []byte(`0`)), `{"\"":0}`},
		{Without(object, "a"), `{"b":1,"b":2}`},
		{Without(object, "a", "b"), ``},
	} {
		if string(c.got) != c.want {
			t.Errorf("got %s, want %s", []byte(c.got), c.want)
		}
	}
}

func TestJoinMendsASplitPair(t *testing.T) {
	if got := Join(Text(`"a\ud83d"`), nil, Text(`"\ude00"`)).String(); got != "a😀" {
		t.Errorf("joined = %q", got)
	}
}
