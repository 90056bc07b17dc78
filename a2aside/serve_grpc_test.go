package a2aside

import (
	"net/url"
	"regexp"
	"strings"
	"testing"

	a2apb "github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"

	"mcp-a2a-bridge/task"
)

func (d *servedDesk) grpcConn(t *testing.T) *grpc.ClientConn {
	t.Helper()
	at, _ := url.Parse(d.url)
	conn, err := grpc.NewClient(at.Host, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}

func deskProtoSend(tenant string, part task.Part) *a2apb.SendMessageRequest {
	message, _ := messageToProto(task.NewMessage(task.RoleUser, part))
	return &a2apb.SendMessageRequest{Tenant: tenant, Message: message}
}

func TestFieldLargeIDIsRefusedOnGRPCAndKept(t *testing.T) {
	desk := serveDesk(t, ServerOptions{})
	_, err := a2apb.NewA2AServiceClient(desk.grpcConn(t)).SendMessage(t.Context(), deskProtoSend("desk", task.TextPart("big id")))
	named := regexp.MustCompile(`task (\S+) cannot .*9007199254740993`).FindStringSubmatch(status.Convert(err).Message())
	if named == nil {
		t.Fatalf("want a refusal that names the task and the number, got %v", err)
	}
	if _, doc := desk.do(t, "GET", "/tasks/"+named[1], ""); !strings.Contains(doc, `{"id":9007199254740993}`) {
		t.Errorf("on JSON the task is %s", doc)
	}
}

func TestGRPCWithoutTenantReachesTheOnlyAgent(t *testing.T) {
	client := a2apb.NewA2AServiceClient(serveDesk(t, ServerOptions{}).grpcConn(t))
	if reply, err := client.SendMessage(t.Context(), deskProtoSend("", task.TextPart("greet"))); reply.GetMessage() == nil {
		t.Errorf("got %v, %v", reply, err)
	}
}

func TestGRPCRefusals(t *testing.T) {
	client := a2apb.NewA2AServiceClient(serveDesk(t, ServerOptions{MaxRequestBytes: 2000, MaxDepth: 20}).grpcConn(t))
	hello := task.TextPart("hello")
	for _, c := range []struct {
		name, version string
		request       *a2apb.SendMessageRequest
		want          codes.Code
	}{
		{"unknown tenant", "1.0", deskProtoSend("nobody", hello), codes.NotFound},
		{"the merged agents", "1.0", deskProtoSend(task.AllAgents, hello), codes.InvalidArgument},
		{"version", "0.3", deskProtoSend("desk", hello), codes.FailedPrecondition},
		{"too large", "1.0", deskProtoSend("desk", task.TextPart(strings.Repeat("x", 2000))), codes.ResourceExhausted},
		{"too deep", "1.0", deskProtoSend("desk", task.Part{Data: []byte(strings.Repeat("[", 30) + strings.Repeat("]", 30))}), codes.ResourceExhausted},
	} {
		if _, err := client.SendMessage(metadata.AppendToOutgoingContext(t.Context(), "a2a-version", c.version), c.request); status.Code(err) != c.want {
			t.Errorf("%s: got %v, want %s", c.name, err, c.want)
		}
	}
}

func TestGRPCHasHealthReflectionAndExtensions(t *testing.T) {
	conn := serveDesk(t, ServerOptions{}).grpcConn(t)
	service := a2apb.A2AService_ServiceDesc.ServiceName
	health, err := grpc_health_v1.NewHealthClient(conn).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{Service: service})
	if health.GetStatus() != grpc_health_v1.HealthCheckResponse_SERVING {
		t.Errorf("health: %v, %v", health, err)
	}

	stream, err := grpc_reflection_v1.NewServerReflectionClient(conn).ServerReflectionInfo(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	_ = stream.Send(&grpc_reflection_v1.ServerReflectionRequest{
		MessageRequest: &grpc_reflection_v1.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: service},
	})
	if reply, err := stream.Recv(); len(reply.GetFileDescriptorResponse().GetFileDescriptorProto()) == 0 {
		t.Errorf("reflection: %v, %v", reply, err)
	}

	var header metadata.MD
	ctx := metadata.AppendToOutgoingContext(t.Context(), "a2a-extensions", deskExtension)
	_, err = a2apb.NewA2AServiceClient(conn).SendMessage(ctx, deskProtoSend("desk", task.TextPart("hello")), grpc.Header(&header))
	if got := strings.Join(header.Get("a2a-extensions"), ""); err != nil || got != deskExtension {
		t.Errorf("activated %q, %v", got, err)
	}
}
