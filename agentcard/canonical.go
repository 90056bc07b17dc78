package agentcard

import (
	"encoding/json/jsontext"
	"slices"

	a2apb "github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"google.golang.org/genproto/googleapis/api/annotations"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"mcp-a2a-bridge/internal/rawjson"
)

// An omission is a signer's rule for what to leave out of the signed bytes.
type omission int

const (
	// omitDefaults is the specification's: default values, unless the field is
	// required or has explicit presence.
	omitDefaults omission = iota
	// omitEmpties is the JavaScript SDK's: those, and every empty value at any depth.
	omitEmpties
)

// signedForms returns the payloads that a card's signature may cover. The Go
// SDK signs a card as it is served. The forms differ only in empty values, and
// each keeps the members that the protocol does not know, so that none can be
// added to a signed card.
func signedForms(card jsontext.Value) ([]jsontext.Value, error) {
	served := rawjson.Without(card, "signatures")
	if err := served.Canonicalize(); err != nil {
		return nil, err
	}
	message := (&a2apb.AgentCard{}).ProtoReflect().Descriptor()
	forms := []jsontext.Value{omitDefaults.apply(served, message), omitEmpties.apply(served, message)}
	for i := range forms {
		if err := forms[i].Canonicalize(); err != nil {
			return nil, err
		}
	}
	return append(forms, served), nil
}

// apply returns a canonical value less what the rule omits. message describes
// the value, or each of its elements; it is nil for free-form JSON.
func (o omission) apply(value jsontext.Value, message protoreflect.MessageDescriptor) jsontext.Value {
	if message != nil && message.ParentFile().Package() == "google.protobuf" {
		message = nil
	}
	var w rawjson.Writer
	switch value.Kind() {
	case '[':
		w.BeginArray()
		for element := range rawjson.Elements(value) {
			if element = o.apply(element, message); o != omitEmpties || !isEmpty(element) {
				w.Raw(element)
			}
		}
		w.EndArray()
	case '{':
		w.BeginObject()
		for name, member := range rawjson.Members(value) {
			w.Member(name, o.member(name, member, message))
		}
		w.EndObject()
	default:
		return value
	}
	return w.Bytes
}

// member returns what is signed of one of an object's members; nil if nothing.
func (o omission) member(name string, value jsontext.Value, message protoreflect.MessageDescriptor) jsontext.Value {
	var inner protoreflect.MessageDescriptor
	if message != nil && message.IsMapEntry() {
		inner = message.Fields().ByName("value").Message()
	} else if message != nil {
		field := message.Fields().ByJSONName(name)
		if field == nil {
			return value
		}
		if !field.HasPresence() && !isRequired(field) && (isEmpty(value) || value.Kind() == 'f') {
			return nil
		}
		inner = field.Message()
	}
	if value = o.apply(value, inner); o == omitEmpties && isEmpty(value) {
		return nil
	}
	return value
}

func isRequired(field protoreflect.FieldDescriptor) bool {
	behaviours, _ := proto.GetExtension(field.Options(), annotations.E_FieldBehavior).([]annotations.FieldBehavior)
	return slices.Contains(behaviours, annotations.FieldBehavior_REQUIRED)
}

func isEmpty(value jsontext.Value) bool {
	return slices.Contains([]string{`""`, "[]", "{}", "null"}, string(value))
}
