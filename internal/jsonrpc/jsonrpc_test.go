package jsonrpc

import (
	"bytes"
	"encoding/json"
	"encoding/json/jsontext"
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"mcp-a2a-bridge/internal/rawjson"
)

func TestParseRefusals(t *testing.T) {
	for _, c := range []struct {
		doc  string
		code int64
		id   string
	}{
		{`{"jsonrpc":"2.0","id":1`, ParseError, ""},
		{`[]`, InvalidRequest, ""},
		{`{"jsonrpc":"2.0","id":{},"method":"m"}`, InvalidRequest, ""},
		{`{"jsonrpc":"1.0","id":1,"method":"m"}`, InvalidRequest, "1"},
		{`{"jsonrpc":"2.0","id":"a","method":5}`, InvalidRequest, `"a"`},
		{`{"jsonrpc":"2.0","id":1,"params":{}}`, InvalidRequest, "1"},
		{`{"jsonrpc":"2.0","method":"m","params":[[[[1]]]]}`, InvalidRequest, ""},
	} {
		if m, failure := Parse([]byte(c.doc), 4); failure == nil || failure.Code != c.code || string(m.ID) != c.id {
			t.Errorf("Parse(%s) = id %s, %v", c.doc, m.ID, failure)
		}
	}
}

func TestWhateverIsInErrorIsAnError(t *testing.T) {
	for value, message := range map[string]string{`"down"`: "down", `{"code":"E1"}`: `{"code":"E1"}`, `500`: "500"} {
		if m, _ := Parse([]byte(`{"id":1,"error":`+value+`}`), 0); m.Error == nil || m.Error.Message != message {
			t.Errorf("error %s is read as %v", value, m.Error)
		}
	}
}

func TestReadBody(t *testing.T) {
	for _, length := range []int64{5, -1} {
		if body, err := ReadBody(strings.NewReader("12345"), length, 5); string(body) != "12345" || err != nil {
			t.Errorf("at the limit: %q, %v", body, err)
		}
		if _, err := ReadBody(strings.NewReader("12345"), length, 4); !errors.Is(err, ErrTooLarge) {
			t.Errorf("past the limit: %v", err)
		}
	}
	if _, err := ReadBody(iotest.ErrReader(io.ErrClosedPipe), 9, 4); !errors.Is(err, ErrTooLarge) {
		t.Errorf("a body that is declared too large was read: %v", err)
	}
	if _, err := ReadBody(strings.NewReader("123"), 5, 5); err == nil {
		t.Error("a body that broke off is accepted")
	}
}

// membersOf is jsontext's reading of an object.
func membersOf(t *testing.T, doc []byte) map[string]jsontext.Value {
	decoder := jsontext.NewDecoder(bytes.NewReader(doc), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	members := map[string]jsontext.Value{}
	_, err := decoder.ReadToken()
	for err == nil && decoder.PeekKind() == '"' {
		token, _ := decoder.ReadToken()
		name := token.String()
		var value jsontext.Value
		value, err = decoder.ReadValue()
		members[name] = value.Clone()
	}
	if err != nil {
		t.Fatalf("jsontext cannot read %q: %v", doc, err)
	}
	return members
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		`{"jsonrpc":"2.0","id":9007199254740993,"method":"m","params":{"b":1,"a":1.10}}`, `{"jsonrpc":"2\u002e0","method":"\n"}`,
		` { "result" : null , "id" : "a" } `, `{"id":null,"error":{"code":-1,"message":"m","data":[1e400]}}`, `{"error":"no"}`, `{"id":1,"id":2}`, `[`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, doc []byte) {
		m, failure := Parse(doc, 0)
		if failure != nil {
			if id, _ := Glimpse(doc); id != nil && !json.Valid(id) {
				t.Fatalf("%q is given the id %s", doc, id)
			}
			if failure.Code == ParseError && json.Valid(doc) {
				t.Fatalf("%q is JSON, but: %v", doc, failure)
			}
			return
		}
		members := membersOf(t, doc)
		if members["params"].Kind() == 'n' {
			delete(members, "params")
		}
		if !json.Valid(doc) || !bytes.Equal(m.ID, members["id"]) || !bytes.Equal(m.Params, members["params"]) || !bytes.Equal(m.Result, members["result"]) {
			t.Fatalf("%q is read as %+v", doc, m)
		}

		var w rawjson.Writer
		want := Message{ID: m.ID}
		switch {
		case !m.IsResponse():
			want.Method, want.Params = m.Method, m.Params
			BeginCall(&w, m.ID, m.Method)
			w.Raw(m.Params)
			w.EndObject()
		case m.ID == nil:
			return
		case m.Error != nil:
			want.Error = &Error{Code: m.Error.Code, Message: string([]rune(m.Error.Message)), Data: m.Error.Data}
			WriteError(&w, m.ID, m.Error)
		case m.Result != nil:
			want.Result = m.Result
			BeginResult(&w, m.ID)
			w.Raw(m.Result)
			w.EndObject()
		default:
			return
		}
		if again, failure := Parse(w.Bytes, 0); failure != nil || !reflect.DeepEqual(again, want) {
			t.Fatalf("%q, written as %q, is read as %+v, %v", doc, w.Bytes, again, failure)
		}
	})
}
