package schema

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

func check(t testing.TB, schema, value string) []Problem {
	t.Helper()
	problems, err := New(jsontext.Value(schema), Limits{MaxTime: time.Minute}).Check(jsontext.Value(value))
	if err != nil {
		t.Fatalf("checking %s against %s: %v", value, schema, err)
	}
	return problems
}

func TestCheckNamesTheField(t *testing.T) {
	const order = `{"type":"object","additionalProperties":false,"required":["id"],"properties":{
		"id":{"type":"integer","maximum":9007199254740992},
		"code":{"type":"string","pattern":"^[A-Z]+$"},
		"free":{"type":"object"},
		"a/b":{"type":"boolean"},
		"lines":{"type":"array","items":{"$ref":"#/$defs/line"}}},
		"$defs":{"line":{"type":"object","required":["n"],"properties":{"n":{"type":"number","minimum":1}}}}}`
	for value, want := range map[string]string{
		`{"id":9007199254740992}`:            "",
		`{"id":5.0}`:                         "",
		`{"id":1,"free":{"x":1,"x":2}}`:      "",
		`{}`:                                 "/id: is required",
		`{"id":9007199254740993}`:            "/id: maximum",
		`{"id":"1"}`:                         "/id: got string, want integer",
		`{"id":1,"i\u0064":2}`:               "/id: is given more than once",
		`{"id":1,"other":2}`:                 "/other: is not allowed",
		`{"id":1,"a/b":2}`:                   "/a~1b: got number",
		`{"id":1,"code":"secret"}`:           `/code: does not match the pattern "^[A-Z]+$"`,
		`{"id":1,"lines":[{"n":1},{"n":0}]}`: "/lines/1/n: minimum",
		`{"id":1e999999999}`:                 "/id: is a number with too many digits",
		`[]`:                                 "got array, want object",
	} {
		got := ""
		if problems := check(t, order, value); problems != nil {
			got = problems[0].String()
		}
		if !strings.HasPrefix(got, want) || want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", value, got, want)
		}
	}
}

func TestPatternThatGoCannotCompile(t *testing.T) {
	const schema = `{"required":["a"],"properties":{"a":{"type":"string","pattern":"^(?!x)"}},
		"patternProperties":{"^(?=n)":{"type":"number"}},"additionalProperties":false}`
	if problems := check(t, schema, `{"a":"x","n":1}`); problems != nil {
		t.Errorf("refused: %v", problems)
	}
	if check(t, schema, `{"a":1}`) == nil {
		t.Error("the rest of the schema was not applied")
	}
}

func TestOutsideReferencesAreNeverLoaded(t *testing.T) {
	file := filepath.Join(t.TempDir(), "schema.json")
	if err := os.WriteFile(file, []byte(`{}`), 0o600); err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a $ref was fetched") }))
	defer server.Close()
	for _, reference := range []string{"file://" + filepath.ToSlash(file), server.URL} {
		if New(fmt.Appendf(nil, `{"$ref":%q}`, reference), Limits{}).Err() == nil {
			t.Errorf("%s was loaded", reference)
		}
	}
}

func TestLimits(t *testing.T) {
	if err := New([]byte(`{"type":"object"}`), Limits{MaxBytes: 5}).Err(); !errors.Is(err, ErrLimit) {
		t.Errorf("a schema past the size limit: %v", err)
	}
	if err := New([]byte(`{"anyOf":[true,true,{}]}`), Limits{MaxBytes: 3 * bytesPerSubschema}).Err(); !errors.Is(err, ErrLimit) {
		t.Errorf("a schema with too many subschemas: %v", err)
	}
	// Each level doubles the work. The library alone judges a root that has "not".
	for _, root := range []string{"", `"not":false,`} {
		var definitions strings.Builder
		for level := range 60 {
			fmt.Fprintf(&definitions, `"d%d":{"allOf":[{"$ref":"#/$defs/d%d"},{"$ref":"#/$defs/d%[2]d"}]},`, level, level+1)
		}
		doubling := fmt.Appendf(nil, `{%s"$ref":"#/$defs/d0","$defs":{%s"d60":{}}}`, root, &definitions)
		if _, err := New(doubling, Limits{MaxTime: 10 * time.Millisecond}).Check([]byte(`1`)); !errors.Is(err, ErrLimit) {
			t.Errorf("endless work under {%s}: %v", root, err)
		}
		if example := Example(doubling); !example.IsValid() {
			t.Errorf("example: %s", example)
		}
	}
	long := []byte(`"` + strings.Repeat("a", 1<<20) + `"`)
	if _, err := New([]byte(`{"pattern":"a{500}b"}`), Limits{MaxTime: time.Millisecond}).Check(long); !errors.Is(err, ErrLimit) {
		t.Errorf("a slow pattern: %v", err)
	}
	if check(t, `{"$ref":"#"}`, `1`) == nil {
		t.Error("a schema that is only a cycle passed a value")
	}
}

func TestConcurrentChecks(t *testing.T) {
	shared := New([]byte(`{"items":{"type":"integer"}}`), Limits{})
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			for range 50 {
				if problems, err := shared.Check([]byte(`[1,"2"]`)); err != nil || len(problems) != 1 || problems[0].Pointer != "/1" {
					t.Errorf("got %v, %v", problems, err)
				}
			}
		})
	}
	group.Wait()
}

type generator struct{ *rand.Rand }

func (g generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g generator) schema(depth int) string {
	if g.IntN(12) == 0 {
		return g.pick("true", "false")
	}
	return g.objectSchema(depth)
}

func (g generator) objectSchema(depth int) string {
	keywords := map[string]bool{}
	var members []string
	for range g.IntN(4) {
		member := g.pick(`"type":"object"`, `"type":"integer"`, `"type":["string","null"]`, `"type":"number"`, `"type":"array"`,
			`"required":["a"]`, `"required":["b","c"]`, `"enum":["a","é",1,null]`, `"const":"a"`, `"const":1`, `"minimum":1`, `"minimum":0.1`,
			`"maximum":9007199254740992`, `"exclusiveMaximum":2`, `"exclusiveMinimum":0.1`, `"multipleOf":2`, `"minLength":2`, `"maxLength":1`,
			`"pattern":"^a"`, `"minItems":1`, `"maxItems":1`, `"uniqueItems":true`, `"additionalProperties":false`, `"minProperties":1`)
		if depth > 0 && g.IntN(2) == 0 {
			member = g.pick(`"properties":{"a":@,"b":@}`, `"items":@`, `"additionalProperties":@`, `"anyOf":[@,@]`, `"oneOf":[@,@]`,
				`"allOf":[@,@]`, `"not":@`, `"prefixItems":[@]`, `"unevaluatedProperties":@`, `"items":{"$ref":"#"}`)
			for strings.Contains(member, "@") {
				member = strings.Replace(member, "@", g.schema(depth-1), 1)
			}
		}
		if keyword, _, _ := strings.Cut(member, ":"); !keywords[keyword] {
			keywords[keyword], members = true, append(members, member)
		}
	}
	return "{" + strings.Join(members, ",") + "}"
}

func (g generator) value(depth int) string {
	value := g.pick(`null`, `true`, `1`, `1.0`, `2`, `0.1`, `1e0`, `-3`, `9007199254740993`, `""`, `"a"`, `"\u0061"`, `"ab"`, `"é"`, `"\ud83d\ude00"`, `{}`, `[]`)
	if depth > 0 && g.IntN(2) == 0 {
		value = g.pick(`{"a":@}`, `{ "b" : @ , "c" : @ }`, `{"a":@,"b":@,"z":@}`, `[@]`, `[ @ , @ ]`)
	}
	for strings.Contains(value, "@") {
		value = strings.Replace(value, "@", g.value(depth-1), 1)
	}
	return value
}

func decoded(t *testing.T, doc string) any {
	t.Helper()
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(doc))
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func TestScanAgreesWithTheLibrary(t *testing.T) {
	g, verdicts := generator{rand.New(rand.NewPCG(1, 2))}, map[bool]int{}
	for range 600 {
		raw := g.objectSchema(3)
		compiler := jsonschema.NewCompiler()
		if err := compiler.AddResource("test:///schema", decoded(t, raw)); err != nil {
			t.Fatal(err)
		}
		theirs, ours := compiler.MustCompile("test:///schema"), New([]byte(raw), Limits{MaxTime: time.Minute})
		for range 40 {
			value := g.value(3)
			problems, err := ours.Check([]byte(value))
			want := theirs.Validate(decoded(t, value)) == nil
			if verdicts[want]++; err != nil || (problems == nil) != want {
				t.Fatalf("%s against %s: got %v, %v; the library says valid=%v", value, raw, problems, err, want)
			}
		}
	}
	if verdicts[true] < 1000 || verdicts[false] < 1000 {
		t.Errorf("the generator is one-sided: %v", verdicts)
	}
}

const strictRows = `{"type":"object","required":["rows"],"properties":{"rows":{"type":"array","items":{
	"type":"object","additionalProperties":false,"required":["id","name"],"properties":{
	"id":{"type":"integer","minimum":0},"name":{"type":"string","maxLength":40},"price":{"anyOf":[{"type":"null"},{"type":"number"}]},
	"active":{"type":"boolean"},"tags":{"type":"array","items":{"enum":["a","b"]}}}}}}}`

func rows(size int) []byte {
	const row = `{"id":123456789,"name":"Zürich","price":42.25,"active":true,"tags":["a","b"]}`
	return []byte(`{"rows":[` + strings.Repeat(row+",", size/len(row)) + row + `]}`)
}

func TestALargeValidValueIsNotDecoded(t *testing.T) {
	strict, value := New([]byte(strictRows), Limits{MaxTime: time.Minute}), rows(64<<10)
	allocations := testing.AllocsPerRun(3, func() {
		if problems, err := strict.Check(value); problems != nil || err != nil {
			t.Fatal(problems, err)
		}
	})
	if allocations > 10 {
		t.Errorf("%v allocations for %d rows", allocations, bytes.Count(value, []byte(`"id"`)))
	}
}

func BenchmarkCheck(b *testing.B) {
	long := []byte(`{"message":"` + strings.Repeat(`some \"quoted\" words and more of them\n`, 1<<20/40) + `"}`)
	for _, c := range []struct {
		name, schema string
		value        []byte
	}{
		{"small", `{"properties":{"message":{"type":"string"}},"required":["message"]}`, []byte(`{"message":"hello"}`)},
		{"string", `{"properties":{"message":{"type":"string"}},"required":["message"]}`, long},
		{"loose", `{"type":"object"}`, rows(64 << 10)},
		{"strict", strictRows, rows(64 << 10)},
	} {
		b.Run(c.name, func(b *testing.B) {
			compiled := New([]byte(c.schema), Limits{})
			b.SetBytes(int64(len(c.value)))
			for b.Loop() {
				if problems, err := compiled.Check(c.value); problems != nil || err != nil {
					b.Fatal(problems, err)
				}
			}
		})
	}
}
