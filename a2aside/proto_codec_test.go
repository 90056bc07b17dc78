package a2aside

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"

	a2apb "github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"
	"pgregory.net/rapid"

	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

func anyJSON(depth int) *rapid.Generator[any] {
	kinds := []*rapid.Generator[any]{
		rapid.Just[any](nil), rapid.Bool().AsAny(), rapid.Float64Range(-1e15, 1e15).AsAny(), rapid.StringN(0, 200, -1).AsAny(),
	}
	if depth > 0 {
		inner := anyJSON(depth - 1)
		kinds = append(kinds, rapid.SliceOfN(inner, 0, 5).AsAny(), rapid.MapOfN(rapid.StringN(0, 2, -1), inner, 0, 5).AsAny())
	}
	return rapid.OneOf(kinds...)
}

func encodedData(t *rapid.T, data any) []byte {
	value, err := structpb.NewValue(data)
	if err != nil {
		t.Fatal(err)
	}
	wire, err := proto.Marshal(&a2apb.Part{Filename: "f", Content: &a2apb.Part_Data{Data: value}})
	if err != nil {
		t.Fatal(err)
	}
	return wire
}

func readOpaquePart(wire []byte) (task.Part, error) {
	part := new(a2apb.Part)
	if err := decodeAroundPayloads(wire, part.ProtoReflect()); err != nil {
		return task.Part{}, err
	}
	return convert((*fromProto).part, part)
}

func TestDataIsWrittenAsProtobufWritesIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		data := anyJSON(3).Draw(t, "data")
		doc, _ := json.MarshalIndent(data, "", " ")
		part, err := convert((*toProto).part, task.Part{Filename: "f", Data: doc})
		wire, _ := proto.Marshal(part)
		var got, want a2apb.Part
		if err != nil || proto.Unmarshal(wire, &got) != nil || proto.Unmarshal(encodedData(t, data), &want) != nil || !proto.Equal(&got, &want) {
			t.Fatalf("%s became %v, %v", doc, &got, err)
		}
	})
}

// Two messages end to end are one merged message, and a damaged one may still be valid.
func TestDataIsReadAsProtobufReadsIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var wire []byte
		for _, data := range rapid.SliceOfN(anyJSON(3), 1, 2).Draw(t, "data") {
			wire = append(wire, encodedData(t, data)...)
		}
		if rapid.Bool().Draw(t, "damaged") {
			wire[rapid.IntRange(0, len(wire)-1).Draw(t, "at")] = rapid.ByteMax(0x7f).Draw(t, "byte")
		}
		got, err := readOpaquePart(wire)
		if err == nil && got.Data != nil && rawjson.Check(got.Data, rawjson.DefaultMaxDepth) != nil {
			t.Fatalf("%x became %s, which is not JSON", wire, got.Data)
		}
		var decoded a2apb.Part
		if proto.Unmarshal(wire, &decoded) != nil || decoded.GetData() == nil {
			return
		}
		want, wantErr := convert((*fromProto).part, &decoded)
		if (err == nil) != (wantErr == nil) || err == nil && !bytes.Equal(got.Data, want.Data) {
			t.Fatalf("%x became %s, %v; want %s, %v", wire, got.Data, err, want.Data, wantErr)
		}
		var read any
		if err == nil && (json.Unmarshal(got.Data, &read) != nil || !reflect.DeepEqual(read, decoded.GetData().AsInterface())) {
			t.Fatalf("%v became %s", decoded.GetData(), got.Data)
		}
	})
}
