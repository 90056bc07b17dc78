package a2aside

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"strings"
	"time"

	pb03 "github.com/a2aproject/a2a-go/a2apb"
	a2apb "github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"google.golang.org/grpc"
	grpcbackoff "google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/task"
)

// A grpcWire is gRPC, in either version.
type grpcWire struct {
	socketRoute
	conn *grpc.ClientConn
}

func newGRPCWire(route socketRoute) (*grpcWire, error) {
	security := insecure.NewCredentials()
	if route.endpoint.Scheme == "https" {
		security = credentials.NewTLS(route.tls)
	}
	// By default an agent that has come back is left alone for up to two minutes.
	reconnect := grpcbackoff.DefaultConfig
	reconnect.BaseDelay, reconnect.MaxDelay = 100*time.Millisecond, time.Second
	// With passthrough the name goes to our dialler, which guards the address.
	conn, err := grpc.NewClient("passthrough:///"+hostPort(route.endpoint),
		grpc.WithTransportCredentials(security),
		grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) { return route.dial(ctx, "tcp", address) }),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: connectTimeout}),
		grpc.WithDisableRetry(),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(newOpaqueCodec()), grpc.MaxCallRecvMsgSize(int(min(route.limits.bytes, math.MaxInt32)))),
	)
	return &grpcWire{socketRoute: route, conn: conn}, err
}

// open makes every call as a stream. On the wire that is the same, and it
// tells a failure to connect from a failure after the request has left.
func (g *grpcWire) open(ctx context.Context, call *wireCall) (wireReplies, error) {
	build := grpcCallV10
	if call.version == version03 {
		build = grpcCallV03
	}
	rpc, err := build(call, g.tenant)
	if err != nil {
		return nil, err
	}
	header, err := g.credentialHeaders(ctx)
	if err != nil {
		return nil, err
	}
	call.setHeaders(header)
	ctx, stop := context.WithCancel(metadata.NewOutgoingContext(ctx, grpcMetadataOf(header)))
	stream, err := g.conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: call.op.streams()}, rpc.method)
	if err != nil {
		stop()
		return nil, notReached(g.shown, errors.New(status.Convert(err).Message()))
	}
	call.leaving.Store(true)
	// With io.EOF the reason is for RecvMsg to give.
	if err := stream.SendMsg(rpc.request); err != nil && !errors.Is(err, io.EOF) {
		stop()
		return nil, g.failure(err)
	}
	return &grpcReplies{wire: g, stream: stream, stop: stop, reply: rpc.reply, unary: !call.op.streams()}, nil
}

func grpcMetadataOf(header http.Header) metadata.MD {
	pairs := make(metadata.MD, len(header))
	for name, values := range header {
		pairs.Append(name, values...)
	}
	return pairs
}

// failure tells the transport's errors, which have no details, from the agent's.
func (g *grpcWire) failure(err error) error {
	s := status.Convert(err)
	if len(s.Proto().GetDetails()) == 0 {
		switch code := s.Code(); {
		case code == codes.Unavailable, code == codes.Canceled, code == codes.DeadlineExceeded,
			code == codes.Internal && strings.Contains(s.Message(), "RST_STREAM"):
			return connectionLost(g.shown, errors.New(s.Message()))
		case code == codes.ResourceExhausted && strings.Contains(s.Message(), "larger than max"):
			return task.Errorf(task.TooLarge, "%v: %s", jsonrpc.ErrTooLarge, s.Message())
		}
	}
	return errorFromGRPC(err)
}

func (g *grpcWire) close() { g.conn.Close() }

type grpcReplies struct {
	wire   *grpcWire
	stream grpc.ClientStream
	stop   context.CancelFunc
	reply  proto.Message // of the type to expect
	unary  bool
}

func (r *grpcReplies) next() (wireReply, error) {
	message := r.reply.ProtoReflect().New().Interface()
	if err := r.stream.RecvMsg(message); errors.Is(err, io.EOF) {
		return wireReply{}, io.EOF
	} else if err != nil {
		return wireReply{}, r.wire.failure(err)
	}
	reply, err := readProtoReply(message, r.wire.limits.depth)
	if err != nil {
		return wireReply{}, unreadableReply(err)
	}
	reply.size, reply.last = proto.Size(message), r.unary
	return reply, nil
}

func (r *grpcReplies) close() { r.stop() }

func readProtoReply(message proto.Message, maxDepth int) (wireReply, error) {
	var reply wireReply
	c := fromProto{conversion{maxDepth: maxDepth}}
	switch m := message.(type) {
	case *a2apb.StreamResponse:
		reply.event = c.event(m)
	case *a2apb.SendMessageResponse:
		reply.event = task.Event{Task: c.task(m.GetTask()), Message: c.message(m.GetMessage())}
	case *a2apb.Task:
		reply.event.Task = c.task(m)
	case *pb03.StreamResponse:
		reply.event = c.eventV03(m)
	case *pb03.Task:
		reply.event = c.eventV03(&pb03.StreamResponse{Payload: &pb03.StreamResponse_Task{Task: m}})
	default:
		reply.card, c.err = protojson.Marshal(m)
	}
	return reply, c.err
}

// A grpcCall is a method, its request, and a reply of its type.
type grpcCall struct {
	method         string
	request, reply proto.Message
}

func grpcCallV10(call *wireCall, tenant string) (grpcCall, error) {
	method := "/lf.a2a.v1.A2AService/" + string(call.op)
	extra, err := structToProto(call.metadata)
	if err != nil {
		return grpcCall{}, err
	}
	switch call.op {
	case opGet:
		return grpcCall{method, &a2apb.GetTaskRequest{Tenant: tenant, Id: call.taskID}, new(a2apb.Task)}, nil
	case opCancel:
		return grpcCall{method, &a2apb.CancelTaskRequest{Tenant: tenant, Id: call.taskID, Metadata: extra}, new(a2apb.Task)}, nil
	case opSubscribe:
		return grpcCall{method, &a2apb.SubscribeToTaskRequest{Tenant: tenant, Id: call.taskID}, new(a2apb.StreamResponse)}, nil
	case opExtendedCard:
		return grpcCall{method, &a2apb.GetExtendedAgentCardRequest{Tenant: tenant}, new(a2apb.AgentCard)}, nil
	}
	message, err := messageToProto(call.message)
	request := &a2apb.SendMessageRequest{
		Tenant: tenant, Message: message, Metadata: extra,
		Configuration: &a2apb.SendMessageConfiguration{AcceptedOutputModes: call.outputModes, ReturnImmediately: !call.block},
	}
	if call.op == opSend {
		return grpcCall{method, request, new(a2apb.SendMessageResponse)}, err
	}
	return grpcCall{method, request, new(a2apb.StreamResponse)}, err
}

// grpcCallV03 ignores the tenant, which version 0.3 does not have.
func grpcCallV03(call *wireCall, _ string) (grpcCall, error) {
	const service = "/a2a.v1.A2AService/"
	name := "tasks/" + call.taskID
	switch call.op {
	case opGet:
		return grpcCall{service + "GetTask", &pb03.GetTaskRequest{Name: name, HistoryLength: historyLengthV03}, new(pb03.Task)}, nil
	case opCancel:
		return grpcCall{service + "CancelTask", &pb03.CancelTaskRequest{Name: name}, new(pb03.Task)}, nil
	case opSubscribe:
		return grpcCall{service + "TaskSubscription", &pb03.TaskSubscriptionRequest{Name: name}, new(pb03.StreamResponse)}, nil
	case opExtendedCard:
		return grpcCall{service + "GetAgentCard", new(pb03.GetAgentCardRequest), new(pb03.AgentCard)}, nil
	}
	message, messageErr := messageToProtoV03(call.message)
	extra, metadataErr := structToProto(call.metadata)
	request := &pb03.SendMessageRequest{
		Request: message, Metadata: extra,
		Configuration: &pb03.SendMessageConfiguration{AcceptedOutputModes: call.outputModes, Blocking: call.block},
	}
	// A SendMessageResponse is, field for field, a StreamResponse without updates.
	return grpcCall{service + string(call.op), request, new(pb03.StreamResponse)}, cmp.Or(messageErr, metadataErr)
}
