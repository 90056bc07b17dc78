package schema

import (
	"bytes"
	"encoding/json"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"mcp-a2a-bridge/internal/rawjson"
)

const (
	maxProblems = 8
	// A name given twice could be checked as one value and run as the other.
	repeatedName = "is given more than once"
	notAllowed   = "is not allowed"
)

// judge decodes a value and has the library check it.
func (c *checker) judge(n *node, value jsontext.Value) []Problem {
	if n.types == 0 {
		return []Problem{{Keyword: keywordAt(n.source.Location), Message: notAllowed}}
	}
	decoded, problems := c.decode(rawjson.NewReader(value))
	if problems != nil {
		return problems
	}
	if failure, ok := errors.AsType[*jsonschema.ValidationError](n.source.Validate(decoded)); ok {
		problems = appendCauses(nil, failure)
	}
	return problems[:min(len(problems), maxProblems)]
}

// decode returns a value as the library takes it, with numbers exact.
func (c *checker) decode(r *rawjson.Reader) (value any, problems []Problem) {
	c.meter.step()
	switch r.Kind() {
	case '{':
		object := map[string]any{}
		for name := range r.Object() {
			if _, repeated := object[name]; repeated {
				return nil, below(name, []Problem{{Message: repeatedName}})
			}
			if object[name], problems = c.decode(r); problems != nil {
				return nil, below(name, problems)
			}
		}
		return object, nil
	case '[':
		array := []any{}
		for index := range r.Array() {
			if value, problems = c.decode(r); problems != nil {
				return nil, below(strconv.Itoa(index), problems)
			}
			array = append(array, value)
		}
		return array, nil
	case '"':
		return r.Str(), nil
	case '0':
		number := r.Raw()
		if !modest(number) {
			return nil, []Problem{{Message: "is a number with too many digits to check"}}
		}
		return json.Number(number), nil
	case 't', 'f':
		return r.Bool(), nil
	}
	r.Raw()
	return nil, nil
}

// modest reports whether exact arithmetic on a number is cheap.
func modest(number []byte) bool {
	exponent := bytes.IndexAny(number, "eE")
	return len(number) <= 1000 && (exponent < 0 || len(bytes.TrimLeft(number[exponent+1:], "+-0")) <= 3)
}

func appendCauses(problems []Problem, failure *jsonschema.ValidationError) []Problem {
	for _, cause := range failure.Causes {
		if len(problems) < maxProblems {
			problems = appendCauses(problems, cause)
		}
	}
	if len(failure.Causes) > 0 {
		return problems
	}
	var found []Problem
	keyword := keywordAt(failure.SchemaURL, failure.ErrorKind.KeywordPath()...)
	switch what := failure.ErrorKind.(type) {
	case *kind.Required:
		for _, name := range what.Missing {
			found = append(found, missing(name, failure.SchemaURL))
		}
	case *kind.AdditionalProperties:
		for _, name := range what.Properties {
			found = append(found, below(name, []Problem{{Keyword: keyword, Message: notAllowed}})...)
		}
	case *kind.Pattern: // The library would quote the value, which may be long or secret.
		found = []Problem{{Keyword: keyword, Message: fmt.Sprintf("does not match the pattern %q", what.Want)}}
	default:
		found = []Problem{{Keyword: keyword, Message: failure.BasicOutput().Error.String()}}
	}
	for _, token := range slices.Backward(failure.InstanceLocation) {
		found = below(token, found)
	}
	return append(problems, found...)
}

func missing(name, location string) Problem {
	return Problem{Pointer: pointerTo(name), Keyword: keywordAt(location, "required"), Message: "is required"}
}

// below moves problems under a member or element.
func below(token string, problems []Problem) []Problem {
	for i := range problems {
		problems[i].Pointer = pointerTo(token) + problems[i].Pointer
	}
	return problems
}

func pointerTo(token string) string { return string(jsontext.Pointer("").AppendToken(token)) }

func keywordAt(location string, path ...string) string {
	_, pointer, _ := strings.Cut(location, "#")
	for _, token := range path {
		pointer += pointerTo(token)
	}
	return pointer
}
