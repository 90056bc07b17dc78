package scenarios

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/internal/testkit"
	"mcp-a2a-bridge/internal/testkit/scenario"
)

func forEachUpstream(t *testing.T, prefixes string, test func(*testing.T, farEnd, *testkit.Bridge)) {
	t.Parallel()
	for _, wire := range dialledWires {
		if regexp.MustCompile("^(" + prefixes + ")").MatchString(wire.name) {
			t.Run(wire.name, func(t *testing.T) {
				far := wire.start(t)
				test(t, far, testkit.Start(t, far.config))
			})
		}
	}
}

// contentOf sums up each block of a result in a line.
func contentOf(result called) (blocks []string) {
	for _, block := range result.Content {
		switch block := block.(type) {
		case *mcp.TextContent:
			if !strings.Contains(block.Text, "context_id") {
				blocks = append(blocks, block.Text)
			}
		case *mcp.ImageContent:
			blocks = append(blocks, block.MIMEType+" "+string(block.Data))
		case *mcp.EmbeddedResource:
			blocks = append(blocks, block.Resource.MIMEType+" "+string(block.Resource.Blob))
		case *mcp.ResourceLink:
			blocks = append(blocks, block.MIMEType+" "+block.URI)
		}
	}
	return blocks
}

// linesOf sums up each part as contentOf does a block.
func linesOf(parts a2a.ContentParts) (lines []string) {
	for _, part := range parts {
		switch data, _ := json.Marshal(part.Data()); {
		case part.Data() != nil:
			lines = append(lines, string(data))
		case part.Text() != "":
			lines = append(lines, part.Text())
		default:
			lines = append(lines, part.MediaType+" "+string(part.Raw())+string(part.URL()))
		}
	}
	return lines
}

func same[T any](t testing.TB, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got  %.2000s\nwant %.2000s", fmt.Sprintf("%#v", got), fmt.Sprintf("%#v", want))
	}
}

const (
	imageLine = "image/png " + scenario.PNG
	fileLine  = "application/pdf " + scenario.PDF
	linkLine  = "text/csv " + scenario.FileURL
)

// a2a-go's REST and gRPC of 0.3 put file bytes in base64 twice, against the
// specification, so they are left out here.
func TestTextDataImagesAndFilesCrossToAndFromAnAgent(t *testing.T) {
	forEachUpstream(t, "agent (jsonrpc|rest$|grpc$|websocket)", func(t *testing.T, _ farEnd, bridge *testkit.Bridge) {
		want := []string{"a caption", `{"seats":2}`, imageLine, fileLine, linkLine}
		forEachHost(t, func(t *testing.T, kind hostKind) {
			host := kind.open(t, bridge, "far", nil)
			same(t, contentOf(host.say(scenario.Media, "").says()), want)
			same(t, contentOf(host.call(scenario.Echo, arguments{"message": "a caption", "data": arguments{"seats": 2}, "files": []arguments{
				{"media_type": "image/png", "base64": []byte(scenario.PNG)},
				{"media_type": "application/pdf", "base64": []byte(scenario.PDF), "name": "ticket.pdf"},
				{"media_type": "text/csv", "url": scenario.FileURL},
			}}).says()), want)
		})
	})
}

func TestTextDataImagesAndFilesCrossToAndFromAServer(t *testing.T) {
	forEachUpstream(t, "server|chain", func(t *testing.T, _ farEnd, bridge *testkit.Bridge) {
		forEachClient(t, func(t *testing.T, kind clientKind) {
			client := kind.open(t, bridge.URL()+"/a2a/far")
			got := client.send(forSkill(scenario.Media, text("hi")), a2a.TaskStateCompleted)
			same(t, linesOf(partsOf(got)), []string{"a caption", imageLine, fileLine, linkLine, `{"seats":2}`})
			sent := arguments{"message": "añ€😀", "image": base64.StdEncoding.EncodeToString([]byte(scenario.PNG)), "rows": []any{1.5, nil}}
			got = client.send(forSkill(scenario.Echo, a2a.NewDataPart(sent)), a2a.TaskStateCompleted)
			same(t, partsOf(got)[0].Data(), any(sent))
		})
	})
}

func TestContextIDContinuesAConversation(t *testing.T) {
	contextID := regexp.MustCompile(`context_id\W+([\w.~-]+\w)`)
	forEachUpstream(t, "agent", func(t *testing.T, _ farEnd, bridge *testkit.Bridge) {
		host := hostAt(t, mcpURL(bridge, ""))
		id := host.say("far__recall", "first").find(contextID)
		same(t, contentOf(host.say("far__recall", "apart")), []string{"apart"})
		second := host.call("far__recall", arguments{"message": "second", "context_id": id})
		same(t, contentOf(second), []string{"first second"})
		same(t, second.find(contextID), id)
	})
}

const (
	// Members out of order, and numbers that a float64 would change.
	exactValue  = `{"z":9007199254740993,"message":"hi","a":{"y":1.0,"b":[-9223372036854775808,1e300]}}`
	exactSchema = `{"type":"object","x-unknown":{"z":1,"a":2},"properties":{"z":{"$ref":"#/$defs/id"},"message":{"type":"string"},"a":{}},` +
		`"$defs":{"id":{"type":"integer","minimum":9007199254740993}},"required":["z"]}`
)

// patientWait is for 8 MiB, which the SDKs can take a minute over with the race detector on.
const patientWait = "wait: 10m\n"

// exactValues returns that value, and one with 8 MiB more.
func exactValues() map[string]string {
	return map[string]string{"small": exactValue, "8 MiB": strings.Replace(exactValue, "hi", strings.Repeat(`añ€😀\n0123`, 1<<19), 1)}
}

// Both SDKs decode data into maps, so these tests read the bytes. Each far end
// returns what it got, which shows both ways at once.
func TestJSONCrossesUnchangedFromAHostToAnAgent(t *testing.T) {
	t.Parallel()
	card := fmt.Sprintf(`{"name":"exact","skills":[{"id":"typed"},{"id":"plain"}],
		"supportedInterfaces":[{"url":"/","protocolBinding":"JSONRPC","protocolVersion":"1.0"}],
		"capabilities":{"extensions":[{"uri":%q,"params":{"schemas":[{"mediaType":"application/x.exact+json","schema":%s}],
		"skills":[{"skillId":"typed","canonicalInputMode":"application/x.exact+json","canonicalOutputMode":"application/x.exact+json"}]}}]}}`,
		agentcard.SchemasExtension, exactSchema)
	url := testkit.ServeHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if call, _ := io.ReadAll(r.Body); r.Method == http.MethodGet {
			fmt.Fprint(w, card)
		} else {
			fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":{"message":{"messageId":"m","role":"ROLE_AGENT","parts":%s}}}`,
				rawjson.Get(call, "id"), rawjson.Get(call, "params", "message", "parts"))
		}
	}))
	bridge := testkit.Start(t, patientWait+"inlineLimit: 0\nagents: {far: "+url+"}")
	host := newRawHost(t, mcpGoTransport(t, "http", bridge, ""), false)
	host.offersSchema(t, "far__typed")
	for size, value := range exactValues() {
		t.Run(size, func(t *testing.T) {
			same(t, string(rawjson.Get(host.result(t, "far__typed", value), "structuredContent")), value)
			plain, _ := reread[toolResult](host.result(t, "far__plain", `{"message":"see","data":`+value+`}`), nil)
			same(t, plain.Content[1].Text, value)
		})
	}
}

func startExactServer(t *testing.T) farEnd {
	server := scenario.NewServer(testkit.NewJournal(t), newest)
	server.AddTool(&mcp.Tool{Name: "exact", InputSchema: json.RawMessage(exactSchema), OutputSchema: json.RawMessage(exactSchema)},
		func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{}, StructuredContent: r.Params.Arguments}, nil
		})
	return farEnd{config: "mcpServers: {far: " + testkit.ServeHTTP(t, server.Streamable()) + "}"}
}

func TestJSONCrossesUnchangedFromAClientToAServer(t *testing.T) {
	t.Parallel()
	url := testkit.Start(t, startExactServer(t).config).URL() + "/a2a/far"
	if card := get(t, url+"/.well-known/agent-card.json").Body; strings.Count(card, exactSchema) != 2 {
		t.Errorf("the card lacks the tool's two schemas: %s", card)
	}
	for size, value := range exactValues() {
		t.Run(size, func(t *testing.T) {
			send := `{"message":{"messageId":"` + size + `","role":"ROLE_USER","metadata":{"skillId":"exact"},"parts":[{"data":` + value + `}]}}`
			mentions(t, post(t, url, `{"jsonrpc":"2.0","id":1,"method":"SendMessage","params":`+send+`}`).Body, `"data":`+value)
			id := rawjson.GetString([]byte(post(t, url+"/message:send", send).Body), "task", "id")
			mentions(t, get(t, url+"/tasks/"+id).Body, `"data":`+value)
		})
	}
}

func TestJSONCrossesTwoBridgesUnchanged(t *testing.T) {
	t.Parallel()
	for _, binding := range []string{"jsonrpc", "rest", "websocket"} {
		t.Run(binding, func(t *testing.T) {
			bridge := testkit.Start(t, patientWait+throughBridge(binding, startExactServer)(t).config)
			host := newRawHost(t, mcpGoTransport(t, "stdio", bridge, "far"), false)
			host.offersSchema(t, "exact")
			for size, value := range exactValues() {
				if size == "small" || binding == "jsonrpc" || *exhaustive {
					same(t, string(rawjson.Get(host.result(t, "exact", value), "structuredContent")), value)
				}
			}
		})
	}
}

func (h *rawHost) offersSchema(t *testing.T, name string) {
	t.Helper()
	type tool struct {
		Name                      string
		InputSchema, OutputSchema json.RawMessage
	}
	list, err := h.request(t.Context(), "tools/list", arguments{}, nil)
	var listed struct{ Tools []tool }
	if err != nil || json.Unmarshal(list, &listed) != nil {
		t.Fatalf("got %s and error %v", list, err)
	}
	for _, offered := range listed.Tools {
		if offered.Name == name {
			same(t, []string{string(offered.InputSchema), string(offered.OutputSchema)}, []string{exactSchema, exactSchema})
			return
		}
	}
	t.Fatalf("%s is not in %s", name, list)
}

func (h *rawHost) result(t *testing.T, name, args string) json.RawMessage {
	t.Helper()
	h.capabilities = arguments{} // With tasks, a slow machine would turn the result into one.
	result, err := h.request(t.Context(), "tools/call", arguments{"name": name, "arguments": json.RawMessage(args)}, nil)
	if err != nil || bytes.Contains(result, []byte(`"isError":true`)) {
		t.Fatalf("got %.2000s and error %v", result, err)
	}
	return result
}

func TestALongResultIsKeptWholeAndReadInPieces(t *testing.T) {
	t.Parallel()
	bridge := testkit.Start(t, agentOn(jsonRPC, "")(t).config)
	nextOffset := regexp.MustCompile(`"offset": (\d+)`)
	forEachHost(t, func(t *testing.T, kind hostKind) {
		host := kind.open(t, bridge, "", nil)
		first := host.say("far__long", "").says("bridge_read")
		var read strings.Builder
		for piece := first; ; {
			words := piece.Content[0].(*mcp.TextContent).Text
			if read.WriteString(words); len(words) > 64<<10 {
				t.Fatalf("a piece has %d bytes", len(words))
			}
			if strings.Contains(piece.text, "End of the result") {
				break
			}
			offset, _ := strconv.Atoi(piece.find(nextOffset))
			piece = host.call("bridge_read", arguments{"task_id": first.find(taskIDInText), "offset": offset}).says()
		}
		same(t, read.String(), scenario.LongText())

		var uri string
		for _, block := range first.Content {
			if link, isLink := block.(*mcp.ResourceLink); isLink {
				uri = link.URI
			}
		}
		whole, err := host.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: uri})
		if err != nil {
			t.Fatal(err)
		}
		same(t, whole.Contents[0].Text, scenario.LongText())
	})
}
