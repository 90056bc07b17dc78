package scenario

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// The scripts that only the server plays.
const (
	Grow = "grow" // adds a tool named KEY, which plays Answer
	PID  = "pid"  // says its process id
	Exit = "exit" // ends the process; for a child only
)

// Stateless is the MCP revision without sessions.
const Stateless = "2026-07-28"

const keySchema = `{"type":"object","properties":{"message":{"type":"string"}},"required":["message"]}`

// A Server plays the scripts as tools. A test may add its own.
type Server struct {
	*mcp.Server
	journal  Journal
	revision string
}

// A toolCall is one request to play a script.
type toolCall struct {
	*mcp.CallToolRequest
	key string
}

type toolScript func(context.Context, toolCall) *mcp.CallToolResult

// NewServer returns a server that speaks one revision of MCP.
func NewServer(journal Journal, revision string) *Server {
	options := &mcp.ServerOptions{SupportedProtocolVersions: []string{revision}}
	s := &Server{mcp.NewServer(&mcp.Implementation{Name: "scenario", Version: "1"}, options), journal, revision}
	answer := func(_ context.Context, call toolCall) *mcp.CallToolResult { return said("answer to " + call.key) }
	for name, script := range map[string]toolScript{
		Answer:   answer,
		Stream:   streamTool,
		Ask:      s.interview("hello ", form("name")),
		AskTwice: s.interview("hello ", form("name"), form("town")),
		SignIn:   s.interview("signed in", s.signIn()),
		Slow:     s.slow,
		SlowAsk:  s.slowAsk,
		Media:    mediaTool,
		Long:     func(context.Context, toolCall) *mcp.CallToolResult { return said(LongText()) },
		PID:      func(context.Context, toolCall) *mcp.CallToolResult { return said(fmt.Sprint(os.Getpid())) },
		Exit:     func(context.Context, toolCall) *mcp.CallToolResult { os.Exit(3); return nil },
		Fail: func(_ context.Context, call toolCall) *mcp.CallToolResult {
			return &mcp.CallToolResult{IsError: true, Content: said("no luck for " + call.key).Content}
		},
		Echo: func(_ context.Context, call toolCall) *mcp.CallToolResult {
			return &mcp.CallToolResult{Content: []mcp.Content{}, StructuredContent: call.Params.Arguments}
		},
		Grow: func(_ context.Context, call toolCall) *mcp.CallToolResult {
			s.add(call.key, answer)
			return said("grown")
		},
	} {
		s.add(name, script)
	}
	return s
}

// Streamable serves Streamable HTTP.
func (s *Server) Streamable() http.Handler {
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s.Server }, &mcp.StreamableHTTPOptions{
		Stateless: s.revision == Stateless, MaxRequestBodyBytes: 32 << 20, PropagateRequestCancellation: true,
	})
}

// SSE serves the old HTTP+SSE transport.
func (s *Server) SSE() http.Handler {
	return mcp.NewSSEHandler(func(*http.Request) *mcp.Server { return s.Server }, nil)
}

func (s *Server) add(name string, script toolScript) {
	tool := &mcp.Tool{Name: name, Description: "Plays the script " + name + ".", InputSchema: json.RawMessage(keySchema)}
	s.AddTool(tool, func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		var arguments struct{ Message string }
		if err := json.Unmarshal(request.Params.Arguments, &arguments); err != nil {
			return nil, err
		}
		if request.Params.RequestState == "" {
			s.journal.Note(Started, arguments.Message)
		}
		result := script(ctx, toolCall{request, arguments.Message})
		switch {
		case ctx.Err() != nil:
			s.journal.Note(Cancelled, arguments.Message)
			return nil, ctx.Err()
		case result.InputRequests == nil:
			s.journal.Note(Finished, arguments.Message)
		}
		return result, nil
	})
}

func said(text string) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}
}

func (c toolCall) report(ctx context.Context, step int, message string) {
	if token := c.Params.GetProgressToken(); token != nil {
		_ = c.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: token, Progress: float64(step), Total: 3, Message: message})
	}
}

func streamTool(ctx context.Context, call toolCall) *mcp.CallToolResult {
	for step := 1; step <= 3; step++ {
		call.report(ctx, step, fmt.Sprint("step ", step))
	}
	return said("one two three")
}

func (s *Server) slow(ctx context.Context, call toolCall) *mcp.CallToolResult {
	call.report(ctx, 1, "working")
	s.journal.held(ctx, call.key)
	return said("finally " + call.key)
}

func (s *Server) slowAsk(ctx context.Context, call toolCall) *mcp.CallToolResult {
	s.slow(ctx, call)
	return s.interview("hello ", form("name"))(ctx, call)
}

func mediaTool(context.Context, toolCall) *mcp.CallToolResult {
	return &mcp.CallToolResult{StructuredContent: json.RawMessage(`{"seats":2}`), Content: []mcp.Content{
		&mcp.TextContent{Text: "a caption"},
		&mcp.ImageContent{MIMEType: "image/png", Data: []byte(PNG)},
		&mcp.EmbeddedResource{Resource: &mcp.ResourceContents{URI: "file:///ticket.pdf", MIMEType: "application/pdf", Blob: []byte(PDF)}},
		&mcp.ResourceLink{URI: FileURL, Name: "plan.csv", MIMEType: "text/csv"},
	}}
}

func form(field string) *mcp.ElicitParams {
	schema := fmt.Sprintf(`{"type":"object","properties":{%q:{"type":"string"}},"required":[%[1]q]}`, field)
	return &mcp.ElicitParams{Message: "Your " + field + "?", RequestedSchema: json.RawMessage(schema)}
}

func (s *Server) signIn() *mcp.ElicitParams {
	question := &mcp.ElicitParams{Mode: "url", Message: "Sign in first.", URL: SignInURL}
	if s.revision != Stateless {
		question.ElicitationID = "sign-in"
	}
	return question
}

// interview asks questions in turn: by round trips, with the answers so far as
// their state, or in a session by elicitation/create.
func (s *Server) interview(greeting string, questions ...*mcp.ElicitParams) toolScript {
	return func(ctx context.Context, call toolCall) *mcp.CallToolResult {
		answers := []string{}
		_ = json.Unmarshal([]byte(call.Params.RequestState), &answers) // The first round has none.
		reply, _ := call.Params.InputResponses["q"].(*mcp.ElicitResult)
		for ; len(answers) < len(questions); reply = nil {
			question := questions[len(answers)]
			if reply == nil && s.revision == Stateless {
				state, _ := json.Marshal(answers)
				return &mcp.CallToolResult{RequestState: string(state), InputRequests: mcp.InputRequestMap{"q": question}}
			}
			if reply == nil {
				var err error
				if reply, err = call.Session.Elicit(ctx, question); err != nil {
					return &mcp.CallToolResult{IsError: true, Content: said("could not ask: " + err.Error()).Content}
				}
			}
			if refusal := map[string]string{"decline": Declined, "cancel": Dismissed}[reply.Action]; refusal != "" {
				s.journal.Note(refusal, call.key)
				return said("the question was " + refusal)
			}
			answer := ""
			for _, value := range reply.Content {
				answer = fmt.Sprint(value)
			}
			answers = append(answers, answer)
		}
		return said(greeting + strings.Join(answers, " of "))
	}
}
