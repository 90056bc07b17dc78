package a2aside

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"google.golang.org/protobuf/types/known/structpb"

	"mcp-a2a-bridge/internal/rawjson"
)

func (c *toProto) object(object jsontext.Value) *structpb.Struct {
	if object == nil {
		return nil
	}
	return c.value(rawjson.NewReader(object)).GetStructValue()
}

func (c *toProto) value(r *rawjson.Reader) *structpb.Value {
	switch r.Kind() {
	case '{':
		fields := map[string]*structpb.Value{}
		for name := range r.Object() {
			fields[validUTF8(name)] = c.value(r)
		}
		return structpb.NewStructValue(&structpb.Struct{Fields: fields})
	case '[':
		var values []*structpb.Value
		for range r.Array() {
			values = append(values, c.value(r))
		}
		return structpb.NewListValue(&structpb.ListValue{Values: values})
	case '"':
		return structpb.NewStringValue(r.Str())
	case 't', 'f':
		return structpb.NewBoolValue(r.Bool())
	case '0':
		literal := string(r.Raw())
		number, held := asDouble(literal)
		if !held {
			c.fail("gRPC's numbers are doubles, which cannot hold %.40s; use a JSON binding, or a string for this number", literal)
		}
		return structpb.NewNumberValue(number)
	}
	return structpb.NewNullValue()
}

// asDouble reports whether a double keeps every digit of a JSON number. A whole
// number may be an id, so it has to be held exactly; a fraction such as 0.1
// only has to read the same at the precision that it was written with.
func asDouble(literal string) (number float64, held bool) {
	const safeDigits = 15
	number, err := strconv.ParseFloat(literal, 64)
	switch {
	case err != nil:
		return 0, false
	case len(literal) <= safeDigits && number != 0:
		return number, true
	case !strings.ContainsAny(literal, ".eE"):
		return number, strconv.FormatFloat(number, 'f', 0, 64) == literal
	}
	digits := significantDigits(literal)
	return number, significantDigits(strconv.FormatFloat(number, 'e', -1, 64)) == digits ||
		significantDigits(strconv.FormatFloat(number, 'e', len(digits)-1, 64)) == digits
}

func significantDigits(number string) string {
	mantissa, _, _ := strings.Cut(strings.ToLower(number), "e")
	return strings.Trim(strings.Replace(mantissa, ".", "", 1), "-0")
}

func (c *fromProto) object(object *structpb.Struct) jsontext.Value {
	if object == nil {
		return nil
	}
	var w rawjson.Writer
	c.value(&w, structpb.NewStructValue(object))
	return w.Bytes
}

func (c *fromProto) value(w *rawjson.Writer, value *structpb.Value) {
	if limit := cmp.Or(c.maxDepth, rawjson.DefaultMaxDepth); c.depth > limit {
		c.err = fmt.Errorf("%w: the limit is %d levels", rawjson.ErrTooDeep, limit)
		return
	}
	c.depth++
	defer func() { c.depth-- }()
	switch kind := value.GetKind().(type) {
	case *structpb.Value_StructValue:
		// Sorted, so that a message that is sent again reads the same.
		fields := kind.StructValue.GetFields()
		names := slices.AppendSeq(make([]string, 0, len(fields)), maps.Keys(fields))
		slices.Sort(names)
		w.BeginObject()
		for _, name := range names {
			c.value(w.Name(name), fields[name])
		}
		w.EndObject()
	case *structpb.Value_ListValue:
		w.BeginArray()
		for _, element := range kind.ListValue.GetValues() {
			c.value(w, element)
		}
		w.EndArray()
	case *structpb.Value_StringValue:
		w.Str(kind.StringValue)
	case *structpb.Value_BoolValue:
		w.Bool(kind.BoolValue)
	case *structpb.Value_NumberValue:
		c.number(w, kind.NumberValue)
	default:
		w.Raw(nil)
	}
}

func (c *fromProto) number(w *rawjson.Writer, number float64) {
	var digits [32]byte
	switch {
	case math.IsNaN(number) || math.IsInf(number, 0):
		c.fail("JSON cannot hold the number %v", number)
	case number == math.Trunc(number) && math.Abs(number) < 1e21:
		w.Raw(strconv.AppendFloat(digits[:0], number, 'f', 0, 64))
	default:
		w.Raw(jsontext.AppendFloat(digits[:0], number, 64))
	}
}
