package a2aside

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	a2apb "github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/reflection"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

// ServeGRPC answers a gRPC request, which has to come over HTTP/2. A call's
// tenant is its upstream's name. One without a tenant is for [task.AllServers],
// unless the bridge has just one upstream and that is an agent.
func (s *Server) ServeGRPC(w http.ResponseWriter, r *http.Request) {
	response := &grpcResponse{ResponseWriter: w, request: r, control: http.NewResponseController(w), timeout: s.options.WriteTimeout}
	s.grpc.ServeHTTP(response, r.WithContext(context.WithValue(r.Context(), grpcResponseKey{}, response)))
}

type grpcResponseKey struct{}

// A grpcResponse adds what gRPC lacks on an HTTP handler: an end to a client
// that does not read, and one flush for a burst of events.
type grpcResponse struct {
	http.ResponseWriter
	request *http.Request
	control *http.ResponseController
	timeout time.Duration

	more     atomic.Bool // more follows at once, so a flush can wait
	deadline time.Time
}

func (r *grpcResponse) Write(data []byte) (int, error) {
	// Setting a deadline is slow on HTTP/2, so one is renewed only when half spent.
	if time.Until(r.deadline) < r.timeout/2 {
		r.setDeadline(time.Now().Add(r.timeout))
	}
	return r.ResponseWriter.Write(data)
}

func (r *grpcResponse) Flush() {
	if r.more.Load() {
		return
	}
	_ = r.control.Flush() // gRPC learns of a lost client from the request's context.
	if !r.deadline.IsZero() {
		r.setDeadline(time.Time{}) // Or it would end the stream while it is idle.
	}
}

func (r *grpcResponse) setDeadline(deadline time.Time) {
	r.deadline = deadline
	_ = r.control.SetWriteDeadline(deadline) // Not every ResponseWriter has deadlines.
}

func newGRPCServer(s *Server) *grpc.Server {
	server := grpc.NewServer(grpc.ForceServerCodecV2(newOpaqueCodec()), grpc.MaxRecvMsgSize(int(s.options.MaxRequestBytes)))
	a2apb.RegisterA2AServiceServer(server, &grpcService{server: s})
	probes := health.NewServer()
	probes.SetServingStatus(a2apb.A2AService_ServiceDesc.ServiceName, grpc_health_v1.HealthCheckResponse_SERVING)
	grpc_health_v1.RegisterHealthServer(server, probes)
	reflection.Register(server)
	return server
}

// A grpcService converts messages, tasks and events directly. Everything else
// is small, and goes by way of its JSON form.
type grpcService struct {
	a2apb.UnimplementedA2AServiceServer
	server *Server
}

// Every A2A request has a tenant.
type grpcRequest interface {
	proto.Message
	GetTenant() string
}

func grpcResponseOf(ctx context.Context) *grpcResponse {
	return ctx.Value(grpcResponseKey{}).(*grpcResponse) // ServeGRPC is the only way in.
}

func (g *grpcService) read(ctx context.Context, op operation, request grpcRequest) (*inbound, error) {
	r := grpcResponseOf(ctx).request
	if err := requireVersion10(askedVersion(r)); err != nil {
		return nil, err
	}
	upstream := request.GetTenant()
	switch upstream {
	case "":
		upstream = g.defaultUpstream()
	case task.AllAgents:
		return nil, invalidField("tenant", "must be the name of an agent or a server")
	}
	in := newInbound(r, r.Header, upstream)
	in.op = op
	if activated := g.server.activated(ctx, in); activated != "" {
		_ = grpc.SetHeader(ctx, metadata.Pairs(strings.ToLower(headerExtensions), activated)) // Nothing has been sent yet.
	}
	if send, ok := request.(*a2apb.SendMessageRequest); ok {
		return in, g.readSend(in, send)
	}
	params, err := protojson.Marshal(request)
	if err != nil {
		return nil, task.Errorf(task.InvalidParams, "the request has a value that A2A's JSON cannot hold: %v", err)
	}
	err = cmp.Or(rawjson.Check(params, g.server.options.MaxDepth), in.readParams(params))
	in.pageSize.set = in.pageSize.n != 0 // a2a-go sends a zero for a size that was left out.
	return in, err
}

func (g *grpcService) defaultUpstream() string {
	if all := g.server.hub.Catalog().Upstreams; len(all) == 1 && all[0].Kind == task.KindAgent {
		return all[0].Name
	}
	return task.AllServers
}

func (g *grpcService) readSend(in *inbound, send *a2apb.SendMessageRequest) error {
	c := fromProto{conversion{maxDepth: g.server.options.MaxDepth}}
	in.Message, in.Metadata = c.message(send.Message), c.object(send.Metadata)
	if config := send.Configuration; config != nil {
		in.AcceptedOutputModes, in.returnImmediately = config.AcceptedOutputModes, config.ReturnImmediately
		in.historyLength = optionalCount{int64(config.GetHistoryLength()), config.HistoryLength != nil}
		if push := config.TaskPushNotificationConfig; push != nil {
			in.Push = &task.PushConfig{
				ID: push.Id, TaskID: push.TaskId, URL: push.Url, Token: push.Token,
				Scheme: push.Authentication.GetScheme(), Credentials: push.Authentication.GetCredentials(),
			}
		}
	}
	return c.err
}

// grpcUnary runs an operation, and has write make its response.
func grpcUnary[Response any](ctx context.Context, g *grpcService, op operation, request grpcRequest,
	write func(*inbound, *outcome) (*Response, error),
) (_ *Response, err error) {
	defer func() { err = errorToGRPC(err) }()
	defer g.server.contain(&err)
	in, err := g.read(ctx, op, request)
	if err != nil {
		return nil, err
	}
	out, err := g.server.answer(ctx, in)
	if err != nil {
		return nil, err
	}
	response, err := write(in, &out)
	grpcResponseOf(ctx).more.Store(err == nil) // The handler's return sends header, message and status at once.
	return response, err
}

func (g *grpcService) stream(op operation, request grpcRequest, stream grpc.ServerStreamingServer[a2apb.StreamResponse]) (err error) {
	defer func() { err = errorToGRPC(err) }()
	defer g.server.contain(&err)
	ctx := stream.Context()
	in, err := g.read(ctx, op, request)
	if err != nil {
		return err
	}
	response := grpcResponseOf(ctx)
	defer response.more.Store(false)
	return g.server.stream(ctx, in, func(e task.Event) error {
		converted, err := eventToProto(e)
		if err != nil {
			return unsendable(e, err)
		}
		response.more.Store(e.More)
		return stream.Send(converted)
	})
}

// unsendable names the task whose content gRPC cannot carry, which is not lost.
func unsendable(e task.Event, err error) error {
	if err == nil {
		return nil
	}
	what := "the answer"
	if id, _ := e.IDs(); id != "" {
		what = "task " + id
	}
	return task.Errorf(task.UnsupportedOperation, "%s cannot be sent on gRPC: %v", what, err)
}

func grpcTask(_ *inbound, out *outcome) (*a2apb.Task, error) {
	converted, err := taskToProto(out.event.Task)
	return converted, unsendable(out.event, err)
}

func grpcAnswer(_ *inbound, out *outcome) (*a2apb.SendMessageResponse, error) {
	converted, err := eventToProto(out.event)
	response := &a2apb.SendMessageResponse{Payload: &a2apb.SendMessageResponse_Task{Task: converted.GetTask()}}
	if out.event.Task == nil {
		response.Payload = &a2apb.SendMessageResponse_Message{Message: converted.GetMessage()}
	}
	return response, unsendable(out.event, err)
}

func grpcPage(in *inbound, out *outcome) (*a2apb.ListTasksResponse, error) {
	response := &a2apb.ListTasksResponse{NextPageToken: out.page.NextPageToken, PageSize: int32(in.pageSize.n), TotalSize: int32(out.page.Total)}
	for _, t := range out.page.Tasks {
		converted, err := taskToProto(t)
		if err != nil {
			return nil, unsendable(task.Event{Task: t}, err)
		}
		response.Tasks = append(response.Tasks, converted)
	}
	return response, nil
}

func grpcByJSON[Response any, Message interface {
	*Response
	proto.Message
}](in *inbound, out *outcome) (*Response, error) {
	var w rawjson.Writer
	in.writeOutcome(&w, out)
	if _, err := structToProto(w.Bytes); err != nil { // protojson would round in silence.
		return nil, unsendable(task.Event{}, err)
	}
	response := new(Response)
	return response, protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(w.Bytes, Message(response))
}

func (g *grpcService) SendMessage(ctx context.Context, r *a2apb.SendMessageRequest) (*a2apb.SendMessageResponse, error) {
	return grpcUnary(ctx, g, opSend, r, grpcAnswer)
}

func (g *grpcService) SendStreamingMessage(r *a2apb.SendMessageRequest, stream grpc.ServerStreamingServer[a2apb.StreamResponse]) error {
	return g.stream(opStream, r, stream)
}

func (g *grpcService) GetTask(ctx context.Context, r *a2apb.GetTaskRequest) (*a2apb.Task, error) {
	return grpcUnary(ctx, g, opGet, r, grpcTask)
}

func (g *grpcService) ListTasks(ctx context.Context, r *a2apb.ListTasksRequest) (*a2apb.ListTasksResponse, error) {
	return grpcUnary(ctx, g, opList, r, grpcPage)
}

func (g *grpcService) CancelTask(ctx context.Context, r *a2apb.CancelTaskRequest) (*a2apb.Task, error) {
	return grpcUnary(ctx, g, opCancel, r, grpcTask)
}

func (g *grpcService) SubscribeToTask(r *a2apb.SubscribeToTaskRequest, stream grpc.ServerStreamingServer[a2apb.StreamResponse]) error {
	return g.stream(opSubscribe, r, stream)
}

func (g *grpcService) CreateTaskPushNotificationConfig(ctx context.Context, r *a2apb.TaskPushNotificationConfig) (*a2apb.TaskPushNotificationConfig, error) {
	return grpcUnary(ctx, g, opSetPush, r, grpcByJSON[a2apb.TaskPushNotificationConfig])
}

func (g *grpcService) GetTaskPushNotificationConfig(ctx context.Context, r *a2apb.GetTaskPushNotificationConfigRequest) (*a2apb.TaskPushNotificationConfig, error) {
	return grpcUnary(ctx, g, opGetPush, r, grpcByJSON[a2apb.TaskPushNotificationConfig])
}

func (g *grpcService) ListTaskPushNotificationConfigs(ctx context.Context, r *a2apb.ListTaskPushNotificationConfigsRequest) (*a2apb.ListTaskPushNotificationConfigsResponse, error) {
	return grpcUnary(ctx, g, opListPushes, r, grpcByJSON[a2apb.ListTaskPushNotificationConfigsResponse])
}

func (g *grpcService) DeleteTaskPushNotificationConfig(ctx context.Context, r *a2apb.DeleteTaskPushNotificationConfigRequest) (*emptypb.Empty, error) {
	return grpcUnary(ctx, g, opDeletePush, r, grpcByJSON[emptypb.Empty])
}

func (g *grpcService) GetExtendedAgentCard(ctx context.Context, r *a2apb.GetExtendedAgentCardRequest) (*a2apb.AgentCard, error) {
	return grpcUnary(ctx, g, opExtendedCard, r, grpcByJSON[a2apb.AgentCard])
}
