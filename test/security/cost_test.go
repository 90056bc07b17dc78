package security

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"mcp-a2a-bridge/internal/auth/authtest"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/internal/testkit"
)

// bulkServer is an MCP server that costs next to nothing. Its one tool says as
// many bytes as its message asks for, or with "hold" waits to be cancelled.
func bulkServer(t testing.TB) string {
	server := mcp.NewServer(&mcp.Implementation{Name: "bulk", Version: "1"}, nil)
	server.AddTool(&mcp.Tool{Name: "bulk", InputSchema: json.RawMessage(`{"type":"object","properties":{"message":{"type":"string"}},"required":["message"]}`)}, nil)
	discovery := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})
	filler := bytes.Repeat([]byte("x"), 64<<10)
	return testkit.ServeHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		call, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		// Not by Mcp-Method: if a flood delays the answer to its probe, the bridge speaks an older revision.
		if rawjson.GetString(call, "method") != "tools/call" {
			r.Body = io.NopCloser(bytes.NewReader(call))
			discovery.ServeHTTP(w, r)
			return
		}
		size, err := strconv.Atoi(rawjson.GetString(call, "params", "arguments", "message"))
		if err != nil {
			<-r.Context().Done()
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":{"resultType":"complete","content":[{"type":"text","text":"`, rawjson.Get(call, "id"))
		for ; size > 0; size -= len(filler) {
			_, _ = w.Write(filler[:min(size, len(filler))])
		}
		_, _ = io.WriteString(w, `"}]}}`)
	}))
}

// BenchmarkWhatATokenAdds makes small calls through three bridges in turn, so
// that whatever else the machine does weighs on all alike, and compares medians.
func BenchmarkWhatATokenAdds(b *testing.B) {
	issuer, upstreams := authtest.NewIssuer(b), fmt.Sprintf("mcpServers: {server: {url: %q}}\n", bulkServer(b))
	setups := []struct{ name, url, token string }{
		{"open", testkit.Start(b, upstreams).URL(), ""},
		{"named", testkit.Start(b, upstreams+"callers: {alice: {token: token-of-alice}}").URL(), tokenOf("alice")},
		{"jwt", testkit.Start(b, upstreams+fmt.Sprintf("oauth: {issuer: %q, audience: %q}", issuer.URL, audience)).URL(), issuer.Token(authtest.Claims{"aud": audience})},
	}
	const meta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}`
	for _, d := range []door{plain(b, "", mcpNew, "server"), plain(b, "", jsonRPC, "server")} {
		b.Run(d.wire, func(b *testing.B) {
			times := make([][]time.Duration, len(setups))
			for b.Loop() {
				for _, i := range mathrand.Perm(len(setups)) {
					body := request("tools/call", `{"name":"bulk","arguments":{"message":"5"},`+meta+`}`)
					if !d.isMCP() {
						body = request("SendMessage", `{"message":`+d.message("", `{"text":"5"}`)+`}`)
					}
					sent, _ := http.NewRequest(http.MethodPost, setups[i].url+d.path(), strings.NewReader(body))
					sent.Header = http.Header{"Content-Type": {"application/json"}, "Mcp-Protocol-Version": {"2026-07-28"}, "Mcp-Method": {"tools/call"}, "Mcp-Name": {"bulk"}}
					if setups[i].token != "" {
						sent.Header.Set("Authorization", "Bearer "+setups[i].token)
					}
					began := time.Now()
					got := testkit.Do(b, sent)
					times[i] = append(times[i], time.Since(began))
					if !strings.Contains(got.Body, `"xxxxx"`) {
						b.Fatal(got.Body)
					}
				}
			}
			median := func(i int) float64 {
				slices.Sort(times[i])
				return float64(times[i][len(times[i])/2])
			}
			b.ReportMetric(median(0)/1000, "open-µs")
			for i := 1; i < len(setups); i++ {
				b.ReportMetric(100*(median(i)/median(0)-1), setups[i].name+"-%")
			}
		})
	}
}
