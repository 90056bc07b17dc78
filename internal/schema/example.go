package schema

import (
	"encoding/json/jsontext"
	"maps"
	"math"
	"math/big"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"

	"mcp-a2a-bridge/internal/rawjson"
)

// Past these, an example gives up on fitting rather than grow.
const (
	maxExampleBytes = 8 << 10
	maxExampleDepth = 12
)

// Below this depth, null and the empty array are preferred: they end a recursive schema.
const shallow = 3

// Example returns a small value that fits a schema: its own example or default
// where it has one, and of an object only the required members. It may miss
// for a schema that needs a search, as "not" and "if" can.
func Example(raw jsontext.Value) jsontext.Value {
	var w rawjson.Writer
	OutlineOf(raw).writeExample(&w, 0, 0)
	return w.Bytes
}

// writeExample writes a value; another variant gives another value if it can.
func (o *Outline) writeExample(w *rawjson.Writer, depth, variant int) {
	if o.nullable && depth >= shallow {
		w.Raw(nil)
		return
	}
	if given := o.givenExample(variant); given != nil {
		compact := slices.Clone(given)
		_ = compact.Compact() // It is as good with its spaces.
		w.Raw(compact)
		return
	}
	room := func() bool { return depth < maxExampleDepth && len(w.Bytes) < maxExampleBytes }
	switch o.Type() {
	case "object":
		w.BeginObject()
		for _, name := range o.neededMembers() {
			if room() {
				o.Member(name).writeExample(w.Name(name), depth+1, variant)
			}
		}
		w.EndObject()
	case "array":
		w.BeginArray()
		tuple := o.tuple()
		for index, count := 0, o.neededElements(len(tuple), depth); index < count && room(); index++ {
			o.element(tuple, index).writeExample(w, depth+1, variant+index)
		}
		w.EndArray()
	case "integer", "number":
		w.Raw(o.exampleNumber(variant))
	case "boolean":
		w.Bool(variant%2 == 1)
	case "null":
		w.Raw(nil)
	default:
		w.Str(o.exampleString(variant))
	}
}

func (o *Outline) givenExample(variant int) jsontext.Value {
	if constant := o.keywords["const"]; constant != nil {
		return constant
	}
	if choices := slices.Collect(rawjson.Elements(o.keywords["enum"])); len(choices) > 0 {
		return choices[variant%len(choices)]
	}
	// A default that is null or empty often stands for "not set", and does not fit.
	given := append(slices.Collect(rawjson.Elements(o.keywords["examples"])), o.keywords["default"])
	given = slices.DeleteFunc(given, func(value jsontext.Value) bool {
		empty := slices.Contains([]string{"", "0", `""`, "[]", "{}"}, string(value))
		return empty || len(value) > maxExampleBytes || typesOf(value.Kind())&typeNamed(o.Type()) == 0
	})
	if variant < len(given) {
		return given[variant]
	}
	return nil
}

func (o *Outline) count(keyword string, absent int) int {
	if value := o.keywords[keyword]; value != nil {
		return int(max(0, min(rawjson.NewReader(value).Int(), maxExampleBytes)))
	}
	return absent
}

func (o *Outline) neededMembers() []string {
	names := slices.Clone(o.Required)
	add := func(name string) {
		if len(names) < maxExampleBytes/8 && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	for _, name := range o.Properties {
		if len(names) < o.count("minProperties", 0) {
			add(name)
		}
	}
	dependents := maps.Collect(rawjson.Members(o.keywords["dependentRequired"]))
	for i := 0; i < len(names); i++ {
		for dependent := range rawjson.Elements(dependents[names[i]]) {
			add(rawjson.GetString(dependent))
		}
	}
	return names
}

func (o *Outline) tuple() []jsontext.Value {
	return slices.AppendSeq(slices.Collect(rawjson.Elements(o.keywords["prefixItems"])), rawjson.Elements(o.keywords["items"]))
}

func (o *Outline) neededElements(inTuple, depth int) int {
	shown := inTuple
	if shown == 0 && depth < shallow {
		shown = 1
	}
	return min(max(shown, o.count("minItems", 0)), o.count("maxItems", math.MaxInt))
}

func (o *Outline) element(tuple []jsontext.Value, index int) *Outline {
	if index < len(tuple) {
		return o.source.outline(tuple[index])
	}
	return o.source.outline(o.keywords["items"])
}

func (o *Outline) rational(keyword string) *big.Rat {
	if value := o.keywords[keyword]; value.Kind() == '0' && modest(value) {
		number, _ := new(big.Rat).SetString(string(value))
		return number
	}
	return nil
}

// exampleNumber tries 1, then the multiples of a step beside each bound, then
// finer steps, and returns the first that is within bounds.
func (o *Outline) exampleNumber(variant int) []byte {
	low, above := o.rational("minimum"), o.rational("exclusiveMinimum")
	high, under := o.rational("maximum"), o.rational("exclusiveMaximum")
	fits := func(n *big.Rat) bool {
		return (low == nil || n.Cmp(low) >= 0) && (above == nil || n.Cmp(above) > 0) && (high == nil || n.Cmp(high) <= 0) &&
			(under == nil || n.Cmp(under) < 0) && (n.IsInt() || o.Type() == "number")
	}
	steps := []*big.Rat{big.NewRat(1, 1), big.NewRat(1, 10), big.NewRat(1, 1000), big.NewRat(1, 1e9)}
	if step := o.rational("multipleOf"); step != nil && step.Sign() > 0 {
		steps = []*big.Rat{step}
	}
	for _, step := range steps {
		for _, start := range []*big.Rat{step, low, above, high, under} {
			if start == nil {
				continue
			}
			quotient := new(big.Rat).Quo(start, step)
			floor := new(big.Int).Div(quotient.Num(), quotient.Denom())
			for _, offset := range []int{variant, variant + 1, -variant, -variant - 1} {
				n := new(big.Rat).SetInt(new(big.Int).Add(floor, big.NewInt(int64(offset))))
				if fits(n.Mul(n, step)) {
					digits, _ := n.FloatPrec()
					return []byte(n.FloatString(digits))
				}
			}
		}
	}
	return []byte("1")
}

func (o *Outline) exampleString(variant int) string {
	least, most := o.count("minLength", 0), o.count("maxLength", math.MaxInt)
	if source := rawjson.GetString(o.keywords["pattern"]); source != "" {
		if parsed, err := syntax.Parse(source, syntax.Perl); err == nil {
			return textMatching(parsed, least, variant)
		}
	}
	if text := exampleOfFormat(rawjson.GetString(o.keywords["format"])); text != "" {
		return text
	}
	text := "example"
	if variant > 0 {
		text = strconv.Itoa(variant+1) + text
	}
	text += strings.Repeat("x", max(0, least-len(text)))
	return text[:min(len(text), most)]
}

func exampleOfFormat(format string) string {
	switch format {
	case "date-time":
		return "2026-01-31T09:00:00Z"
	case "date":
		return "2026-01-31"
	case "time":
		return "09:00:00Z"
	case "duration":
		return "PT1H"
	case "email", "idn-email":
		return "user@example.com"
	case "hostname", "idn-hostname":
		return "example.com"
	case "uri", "url", "iri", "uri-reference":
		return "https://example.com/"
	case "uuid":
		return "00000000-0000-4000-8000-000000000000"
	case "ipv4":
		return "192.0.2.1"
	case "ipv6":
		return "2001:db8::1"
	}
	return ""
}
