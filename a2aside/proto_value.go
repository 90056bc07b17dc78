package a2aside

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json/jsontext"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	"mcp-a2a-bridge/internal/rawjson"
)

// The field numbers of google/protobuf/struct.proto.
const (
	valueNull, valueNumber, valueString, valueBool, valueStruct, valueList protowire.Number = 1, 2, 3, 4, 5, 6

	structEntry, entryName, entryValue, listElement protowire.Number = 1, 1, 2, 1
)

func (c *toProto) object(object jsontext.Value) *structpb.Struct {
	if object == nil {
		return nil
	}
	return c.value(object).GetStructValue()
}

func (c *toProto) value(doc jsontext.Value) *structpb.Value {
	w := borrowProtoWriter()
	c.encode(w, rawjson.NewReader(doc))
	value := new(structpb.Value)
	if err := decodeAroundPayloads(w.finish(), value.ProtoReflect()); err != nil {
		c.fail("a value cannot be written as protobuf: %v", err)
	}
	return value
}

// encode writes the next JSON value as the field of a Value.
func (c *toProto) encode(w *protoWriter, r *rawjson.Reader) {
	nested := func(number protowire.Number) {
		value := w.begin(number)
		c.encode(w, r)
		w.end(value)
	}
	switch r.Kind() {
	case '{':
		object := w.begin(valueStruct)
		for name := range r.Object() {
			entry := w.begin(structEntry)
			w.body = protowire.AppendString(w.tag(entryName, protowire.BytesType), validUTF8(name))
			nested(entryValue)
			w.end(entry)
		}
		w.end(object)
	case '[':
		list := w.begin(valueList)
		for range r.Array() {
			nested(listElement)
		}
		w.end(list)
	case '"':
		w.body = protowire.AppendString(w.tag(valueString, protowire.BytesType), r.Str())
	case 't', 'f':
		w.body = protowire.AppendVarint(w.tag(valueBool, protowire.VarintType), protowire.EncodeBool(r.Bool()))
	case '0':
		literal := string(r.Raw())
		number, held := asDouble(literal)
		if !held {
			c.fail("gRPC's numbers are doubles, which cannot hold %.40s; use a JSON binding, or a string for this number", literal)
		}
		w.body = protowire.AppendFixed64(w.tag(valueNumber, protowire.Fixed64Type), math.Float64bits(number))
	default:
		w.body = protowire.AppendVarint(w.tag(valueNull, protowire.VarintType), 0)
	}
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
	return c.value(structpb.NewStructValue(object))
}

// value takes a Value whether or not its payload was left encoded.
func (c *fromProto) value(value *structpb.Value) jsontext.Value {
	wire, err := proto.Marshal(value)
	if err != nil {
		c.fail("a value is not valid protobuf: %v", err)
	}
	w := rawjson.Writer{Bytes: make([]byte, 0, len(wire))}
	c.decode(&w, wire)
	return w.Bytes
}

// field takes the first field off wire, and reports whether there was one.
func (c *fromProto) field(wire *[]byte) (protoField, bool) {
	if len(*wire) == 0 || c.err != nil {
		return protoField{}, false
	}
	f, err := nextField(wire)
	if err != nil {
		c.fail("a value is not valid protobuf: %v", err)
	}
	return f, err == nil
}

func (f *protoField) is(number protowire.Number, kind protowire.Type) bool {
	return f.number == number && f.kind == kind
}

// merged is what protobuf makes of a message that comes twice. It appends to
// earlier, which must be nil or its own result.
func merged(earlier, later []byte) []byte {
	if earlier == nil {
		return slices.Clip(later)
	}
	return append(earlier, later...)
}

// decode writes an encoded Value as JSON.
func (c *fromProto) decode(w *rawjson.Writer, wire []byte) {
	if limit := cmp.Or(c.maxDepth, rawjson.DefaultMaxDepth); c.depth > limit {
		c.err = fmt.Errorf("%w: the limit is %d levels", rawjson.ErrTooDeep, limit)
		return
	}
	c.depth++
	defer func() { c.depth-- }()
	switch kind, content := c.kindOf(wire); kind {
	case valueStruct:
		c.decodeStruct(w, content)
	case valueList:
		w.BeginArray()
		for f, ok := c.field(&content); ok; f, ok = c.field(&content) {
			if f.is(listElement, protowire.BytesType) {
				c.decode(w, f.value)
			}
		}
		w.EndArray()
	case valueString:
		w.Str(string(content))
	case valueBool:
		truth, _ := protowire.ConsumeVarint(content)
		w.Bool(truth != 0)
	case valueNumber:
		c.number(w, math.Float64frombits(binary.LittleEndian.Uint64(content)))
	default:
		w.Raw(nil)
	}
}

// kindOf returns the field of an encoded Value that counts, which is the last.
func (c *fromProto) kindOf(wire []byte) (kind protowire.Number, content []byte) {
	for f, ok := c.field(&wire); ok; f, ok = c.field(&wire) {
		switch {
		case f.is(valueStruct, protowire.BytesType), f.is(valueList, protowire.BytesType):
			if f.number != kind {
				content = nil
			}
			kind, content = f.number, merged(content, f.value)
		case f.is(valueString, protowire.BytesType), f.is(valueNumber, protowire.Fixed64Type),
			f.is(valueBool, protowire.VarintType), f.is(valueNull, protowire.VarintType):
			kind, content = f.number, f.value
		}
	}
	return kind, content
}

// decodeStruct sorts the members, so that a message that is sent again reads
// the same. Of two with one name, the last counts.
func (c *fromProto) decodeStruct(w *rawjson.Writer, wire []byte) {
	type member struct{ name, value []byte }
	members := make([]member, 0, 8)
	for entry, ok := c.field(&wire); ok; entry, ok = c.field(&wire) {
		if !entry.is(structEntry, protowire.BytesType) {
			continue
		}
		var m member
		for f, ok := c.field(&entry.value); ok; f, ok = c.field(&entry.value) {
			if f.is(entryName, protowire.BytesType) {
				m.name = f.value
			} else if f.is(entryValue, protowire.BytesType) {
				m.value = merged(m.value, f.value)
			}
		}
		if !utf8.Valid(m.name) { // Mended, it could pass for another member's.
			c.fail("the name %.40q is not UTF-8", m.name)
		}
		members = append(members, m)
	}
	slices.SortStableFunc(members, func(a, b member) int { return bytes.Compare(a.name, b.name) })
	w.BeginObject()
	for i, m := range members {
		if i+1 == len(members) || !bytes.Equal(m.name, members[i+1].name) {
			c.decode(w.Name(string(m.name)), m.value)
		}
	}
	w.EndObject()
}

func (c *fromProto) number(w *rawjson.Writer, number float64) {
	var digits [32]byte
	switch {
	case math.IsNaN(number) || math.IsInf(number, 0):
		c.fail("JSON cannot hold the number %v", number)
	case number == math.Trunc(number) && math.Abs(number) < 1<<63 && number != 0:
		w.Int(int64(number))
	case number == math.Trunc(number) && math.Abs(number) < 1e21:
		w.Raw(strconv.AppendFloat(digits[:0], number, 'f', 0, 64))
	default:
		w.Raw(jsontext.AppendFloat(digits[:0], number, 64))
	}
}
