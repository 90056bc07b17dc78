package mcpside_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"

	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/internal/rawjson"
)

// The servers here are written by hand, to do what no SDK will.

// A dialScript says how to answer each JSON-RPC method, and GET and DELETE.
type dialScript map[string]func(*scriptedRequest)

// A scriptedServer speaks 2026-07-28 over HTTP, unless its script says otherwise.
type scriptedServer struct {
	script dialScript

	mu   sync.Mutex
	seen map[string]int
}

type scriptedRequest struct {
	jsonrpc.Message
	w    http.ResponseWriter
	http *http.Request
	// nth counts the requests of this method, from 1.
	nth int
}

const scriptedTool = `{"name":"work","inputSchema":{"type":"object"}}`

func (s *scriptedServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	request := &scriptedRequest{w: w, http: r}
	if request.Message, _ = jsonrpc.Parse(body, 0); r.Method != http.MethodPost {
		request.Method = r.Method
	}
	s.mu.Lock()
	if s.seen == nil {
		s.seen = map[string]int{}
	}
	s.seen[request.Method]++
	request.nth = s.seen[request.Method]
	s.mu.Unlock()

	switch play := s.script[request.Method]; {
	case play != nil:
		play(request)
	case r.Method != http.MethodPost:
		w.WriteHeader(http.StatusMethodNotAllowed)
	case !request.IsRequest():
		w.WriteHeader(http.StatusAccepted)
	case request.Method == "server/discover" && s.script["initialize"] == nil:
		request.result(`{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}}`)
	case request.Method == "tools/list":
		request.result(`{"tools":[` + scriptedTool + `]}`)
	default:
		request.refuse(http.StatusNotFound, jsonrpc.MethodNotFound, "no such method")
	}
}

func (s *scriptedServer) count(method string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.seen[method]
}

func scriptedResponse(id []byte, result string) string {
	return fmt.Sprintf(`{"result":%s,"jsonrpc":"2.0","id":%s}`, result, id)
}

func scriptedText(text string) string {
	return fmt.Sprintf(`{"content":[{"type":"text","text":%s}]}`, []byte(rawjson.Quote(text)))
}

func scriptedWelcome(revision string) string {
	return `{"protocolVersion":"` + revision + `","capabilities":{"tools":{}},"serverInfo":{"name":"odd","version":"1"}}`
}

func (r *scriptedRequest) result(result string) {
	jsonrpc.Respond(r.w, http.StatusOK, []byte(scriptedResponse(r.ID, result)))
}

func (r *scriptedRequest) refuse(status int, code int64, message string) {
	var w rawjson.Writer
	jsonrpc.WriteError(&w, r.ID, &jsonrpc.Error{Code: code, Message: message})
	jsonrpc.Respond(r.w, status, w.Bytes)
}

func (r *scriptedRequest) stream(text string) {
	r.w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprint(r.w, text)
	_ = http.NewResponseController(r.w).Flush()
}

// welcomeSession answers initialize with a new session each time.
func welcomeSession(r *scriptedRequest) {
	r.w.Header().Set("Mcp-Session-Id", fmt.Sprint("s", r.nth))
	r.result(scriptedWelcome("2025-11-25"))
}

// runOddChild is a stdio server of 2024-11-05 with one bad habit.
func runOddChild(habit string) {
	if habit == "noisy" {
		fmt.Println("Welcome to odd 1.0!\n" + `{"level":"info","id":1,"msg":"starting"}`)
		fmt.Fprint(os.Stderr, strings.Repeat("so much to say\n", 100_000))
	}
	lines := bufio.NewScanner(os.Stdin)
	lines.Buffer(nil, 4<<20)
	for lines.Scan() {
		m, _ := jsonrpc.Parse(lines.Bytes(), 0)
		if habit == "noisy" {
			fmt.Print(`working on {"it"}... `)
		}
		switch {
		case !m.IsRequest(), m.Method == "server/discover" && habit == "silent":
		case m.Method == "server/discover" && habit == "exits":
			os.Exit(1)
		case m.Method == "initialize":
			fmt.Println(scriptedResponse(m.ID, scriptedWelcome("2024-11-05")))
		case m.Method == "tools/list":
			fmt.Println(scriptedResponse(m.ID, `{"tools":[`+scriptedTool+`]}`))
		case m.Method == "tools/call":
			fmt.Println(scriptedResponse(m.ID, oddResult(m.Params)))
		default:
			fmt.Printf(`{"jsonrpc":"2.0","id":%s,"error":{"code":-32602,"message":"what?"}}`+"\n", m.ID)
		}
	}
}

// oddResult is the text, or as large or as deep, as a call's arguments say.
func oddResult(params []byte) string {
	number := func(name string) int { return int(rawjson.NewReader(rawjson.Get(params, "arguments", name)).Int()) }
	if depth := number("depth"); depth > 0 {
		return `{"content":[],"structuredContent":` + strings.Repeat("[", depth) + strings.Repeat("]", depth) + `}`
	}
	if text := rawjson.Get(params, "arguments", "text"); text != nil {
		return `{"content":[{"type":"text","text":` + string(text) + `}]}`
	}
	return scriptedText("worked" + strings.Repeat("!", number("size")))
}
