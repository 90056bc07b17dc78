package a2aside

import (
	"sync"

	a2apb "github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"google.golang.org/grpc/encoding"
	grpcproto "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/structpb"
)

// Payloads are opaque on gRPC too. Decoded, a Struct is a map and several
// allocations for each value, which costs four times the rest of a call. So a
// Struct or a ListValue stays encoded, as its message's unknown fields, which
// protobuf writes out as they are. Only proto_value.go looks inside.

// An opaqueCodec is gRPC's own, but leaves the payloads of messages and tasks encoded.
type opaqueCodec struct{ encoding.CodecV2 }

func newOpaqueCodec() opaqueCodec { return opaqueCodec{encoding.GetCodecV2(grpcproto.Name)} }

// Name is empty so that the content type stays plain application/grpc.
func (opaqueCodec) Name() string { return "" }

func (c opaqueCodec) Unmarshal(data mem.BufferSlice, into any) error {
	switch into.(type) {
	case *a2apb.SendMessageRequest, *a2apb.SendMessageResponse, *a2apb.StreamResponse, *a2apb.Task:
		wire := data.MaterializeToBuffer(mem.DefaultBufferPool())
		defer wire.Free()
		return decodeAroundPayloads(wire.ReadOnlyData(), into.(proto.Message).ProtoReflect())
	}
	return c.CodecV2.Unmarshal(data, into)
}

// decodeAroundPayloads needs no limit on depth, since only payloads nest freely.
func decodeAroundPayloads(wire []byte, into protoreflect.Message) error {
	switch into.Interface().(type) {
	case *structpb.Struct, *structpb.ListValue:
		into.SetUnknown(append(into.GetUnknown(), wire...))
		return nil
	}
	for fields := into.Descriptor().Fields(); len(wire) > 0; {
		f, err := nextField(&wire)
		if err != nil {
			return err
		}
		switch declared := fields.ByNumber(f.number); {
		case declared == nil || declared.Message() == nil || declared.IsMap() || f.kind != protowire.BytesType:
			err = proto.UnmarshalOptions{Merge: true, AllowPartial: true}.Unmarshal(f.whole, into.Interface())
		case declared.IsList():
			err = decodeAroundPayloads(f.value, into.Mutable(declared).List().AppendMutable().Message())
		default:
			err = decodeAroundPayloads(f.value, into.Mutable(declared).Message())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// A protoField is one field of an encoded message.
type protoField struct {
	number protowire.Number
	kind   protowire.Type
	whole  []byte
	value  []byte // without its tag and length
}

// nextField takes the first field off an encoded message.
func nextField(wire *[]byte) (f protoField, err error) {
	var tag, size int
	if f.number, f.kind, tag = protowire.ConsumeTag(*wire); tag < 0 {
		return f, protowire.ParseError(tag)
	}
	if f.kind == protowire.BytesType {
		f.value, size = protowire.ConsumeBytes((*wire)[tag:])
	} else if size = protowire.ConsumeFieldValue(f.number, f.kind, (*wire)[tag:]); size >= 0 {
		f.value = (*wire)[tag : tag+size]
	}
	if size < 0 {
		return f, protowire.ParseError(size)
	}
	f.whole, *wire = (*wire)[:tag+size], (*wire)[tag+size:]
	return f, nil
}

// A protoWriter encodes nested messages in one pass. A message's length goes in
// front of it, and is known only at its end, so lengths are put in last.
type protoWriter struct {
	body        []byte
	lengths     []protoLength
	lengthBytes int // of the messages that have ended
}

type protoLength struct{ at, length int }

var protoWriters = sync.Pool{New: func() any { return new(protoWriter) }} // A pool holds no state.

func borrowProtoWriter() *protoWriter { return protoWriters.Get().(*protoWriter) }

func (w *protoWriter) tag(number protowire.Number, kind protowire.Type) []byte {
	return protowire.AppendTag(w.body, number, kind)
}

// begin opens a field that is a message, and returns what end needs.
func (w *protoWriter) begin(number protowire.Number) int {
	w.body = w.tag(number, protowire.BytesType)
	w.lengths = append(w.lengths, protoLength{at: len(w.body), length: -len(w.body) - w.lengthBytes})
	return len(w.lengths) - 1
}

func (w *protoWriter) end(opened int) {
	w.lengths[opened].length += len(w.body) + w.lengthBytes
	w.lengthBytes += protowire.SizeVarint(uint64(w.lengths[opened].length))
}

// finish returns the message, and gives the writer back.
func (w *protoWriter) finish() []byte {
	wire, copied := make([]byte, 0, len(w.body)+w.lengthBytes), 0
	for _, l := range w.lengths {
		wire = protowire.AppendVarint(append(wire, w.body[copied:l.at]...), uint64(l.length))
		copied = l.at
	}
	wire = append(wire, w.body[copied:]...)
	*w = protoWriter{body: w.body[:0], lengths: w.lengths[:0]}
	protoWriters.Put(w)
	return wire
}
