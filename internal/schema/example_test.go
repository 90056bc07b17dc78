package schema

import (
	"strings"
	"testing"
)

func TestExamplesFit(t *testing.T) {
	for _, schema := range []string{
		`{}`, `{"type":"null"}`, `{"type":["null","boolean"]}`, `{"const":{"a": 1}}`, `{"enum":[3,4]}`,
		`{"type":"string","minLength":20}`, `{"type":"string","maxLength":2}`, `{"type":"string","default":null}`,
		`{"type":"string","pattern":"^[A-Z]{3}-\\d+(\\.x|y)?$","minLength":9}`, `{"type":"string","pattern":"^\\p{Han}+$"}`,
		`{"type":"integer","exclusiveMinimum":9007199254740992}`, `{"type":"integer","maximum":-5,"multipleOf":7}`,
		`{"type":"number","exclusiveMinimum":0,"exclusiveMaximum":0.05}`, `{"type":"integer","multipleOf":0.5}`,
		`{"type":"integer","minimum":1,"default":0}`, `{"type":"string","minLength":1,"default":""}`,
		`{"type":"array","minItems":3,"uniqueItems":true,"items":{"type":"string"}}`, `{"type":"array","maxItems":0}`,
		`{"type":"array","minItems":2,"uniqueItems":true,"items":{"type":"integer","minimum":10}}`,
		`{"type":"array","prefixItems":[{"type":"number"},{"type":"boolean"}],"items":false}`,
		`{"type":"object","minProperties":1,"properties":{"a":{"type":"integer"}}}`,
		`{"required":["a"],"dependentRequired":{"a":["b"]},"additionalProperties":{"type":"integer"}}`,
		`{"allOf":[{"required":["a"]},{"required":["a","b"],"properties":{"b":{"anyOf":[{"type":"null"},{"type":"integer"}]}}}]}`,
		`{"$ref":"#/$defs/tree","$defs":{"tree":{"type":"object","required":["children"],"properties":{"children":{"type":"array","items":{"$ref":"#/$defs/tree"}}}}}}`,
		`{"type":"object","required":["next"],"properties":{"next":{"anyOf":[{"$ref":"#"},{"type":"null"}]}}}`,
	} {
		example := Example([]byte(schema))
		if problems := check(t, schema, string(example)); problems != nil || !example.IsValid() {
			t.Errorf("%s: the example %s has %v", schema, example, problems)
		}
	}
}

func TestExamplePrefersTheSchemasOwn(t *testing.T) {
	const schema = `{"required":["city","day","n"],"properties":{"city":{"type":"string","examples":["Oslo"]},
		"day":{"type":"string","format":"date"},"n":{"type":"integer","default":9007199254740993},"optional":{}}}`
	if got, want := string(Example([]byte(schema))), `{"city":"Oslo","day":"2026-01-31","n":9007199254740993}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestCoerce(t *testing.T) {
	shapes := New([]byte(`{"properties":{"n":{"type":"integer"},"x":{"type":"number"},"s":{"type":"string"},
		"either":{"type":["string","object"]},"o":{"anyOf":[{"$ref":"#/$defs/o"},{"type":"null"}]},"list":{"type":"array","items":{"type":"integer"}}},
		"$defs":{"o":{"type":"object","properties":{"n":{"type":"integer"}}}}}`), Limits{})
	for value, want := range map[string]string{
		`{"x":5.0,"n":5.0,"free":5.0}`: `{"x":5.0,"n":5,"free":5.0}`,
		`{"n":9007199254740993.00}`:    `{"n":9007199254740993}`,
		`{"n":5.5}`:                    `{"n":5.5}`,
		`{"o":"{\"n\":2.0}"}`:          `{"o":{"n":2}}`,
		`{"list":" [1.0, 2] "}`:        `{"list":[1,2]}`,
		`{"s":"{}","either":"{}"}`:     `{"s":"{}","either":"{}"}`,
		`{"o":"{oops","list":"{}"}`:    `{"o":"{oops","list":"{}"}`,
	} {
		if got := string(shapes.Coerce([]byte(value))); got != want {
			t.Errorf("%s: got %s, want %s", value, got, want)
		}
	}
}

func TestCoerceLeavesWhatAnotherKeywordDescribes(t *testing.T) {
	shapes := New([]byte(`{"patternProperties":{"^zip":{"type":"string"}},"additionalProperties":{"type":"integer"},
		"properties":{"row":{"prefixItems":[{"type":"string"}],"items":{"type":"integer"}}}}`), Limits{})
	const value = `{"zip":"10115","row":["7",8]}`
	if got := string(shapes.Coerce([]byte(value))); got != value {
		t.Errorf("got %s", got)
	}
}

func TestNestKeepsReferencesRight(t *testing.T) {
	const inner = `{"$id":"urn:x","anyOf":[{"$ref":"#/$defs/leaf"},{"type":"array","items":{"$ref":"#"}},{"const":{"$ref":"#"}}],
		"$defs":{"leaf":{"type":"integer"}}}`
	nested := string(Nest([]byte(`{"type":"object"}`), "a b/c", []byte(inner)))
	for value, fits := range map[string]bool{`[1,[2]]`: true, `{"$ref":"#"}`: true, `[["x"]]`: false, `[{}]`: false} {
		if problems := check(t, nested, `{"a b/c":`+value+`}`); (problems == nil) != fits {
			t.Errorf("%s against %s: %v", value, nested, problems)
		}
	}
}

func TestFlaw(t *testing.T) {
	for schema, want := range map[string]string{
		`{"properties":{"type":{"type":"string"},"$ref":{"default":{"type":5}}}}`: "",
		`{"items":{"$ref":"#/$defs/a~1b"},"$defs":{"a/b":{}}}`:                    "",
		`"object"`:                              "not a JSON object",
		`{"properties":[]}`:                     "not an object",
		`{"properties":{"a":{"type":"strng"}}}`: `"strng" is not`,
		`{"anyOf":[{"$ref":"#/$defs/gone"}]}`:   "leads nowhere",
	} {
		if err := Flaw([]byte(schema)); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", schema, err, want)
		}
	}
}
