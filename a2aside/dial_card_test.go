package a2aside

import (
	"context"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2acrypto"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/internal/testkit/scenario"
	"mcp-a2a-bridge/task"
)

func scriptedCardAt(endpoint string) string {
	return strings.Replace(scriptedCard, "/rpc", endpoint, 1)
}

func wantDialWarning(t *testing.T, client *Client, words string) {
	t.Helper()
	if card, err := client.Card(t.Context(), nil); err != nil || !strings.Contains(strings.Join(card.Warnings, "\n"), words) {
		t.Errorf("no warning says %q in %+v (%v)", words, card, err)
	}
}

func TestFieldDialFindsTheCardByBaseURLCardURLOrFile(t *testing.T) {
	agent, _ := dialScripted(t, scriptResult(scriptedWhole))
	file := filepath.Join(t.TempDir(), "card.json")
	if err := os.WriteFile(file, []byte(scriptedCardAt(agent.URL)), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, location := range []string{agent.URL, agent.URL + "/.well-known/agent-card.json", file} {
		sendText(t, dialForTest(t, ClientOptions{URL: location}), "hi").want(t, task.Completed, "whole")
	}
	empty := startLoopbackSite(t, http.NotFoundHandler())
	wantDialError(t, sendText(t, dialForTest(t, ClientOptions{URL: empty.URL + "/a2a"}), "hi").err, task.Unavailable, `agent "travel": no Agent Card`, "/a2a/.well-known/agent.json (404)")
}

func TestDialWarnsWhenAPathLeadsOnlyToTheHostsOwnCard(t *testing.T) {
	site := startLoopbackSite(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/.well-known/agent-card.json" {
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprint(w, scriptedCard)
	}))
	wantDialWarning(t, dialForTest(t, ClientOptions{URL: site.URL + "/agents/tarvel"}), "no card under /agents/tarvel")
	for _, path := range []string{"", "/rpc/", "/.well-known/agent-card.json"} {
		if card, err := dialForTest(t, ClientOptions{URL: site.URL + path}).Card(t.Context(), nil); err != nil || strings.Contains(fmt.Sprint(card.Warnings), "no card under") {
			t.Errorf("at %q: %+v (%v)", path, card, err)
		}
	}
}

func TestFieldDialTriesTheCardsPortThenTheOrigins(t *testing.T) {
	own, _ := dialScripted(t, scriptResult(scriptedWhole))
	card := scriptedCardAt(strings.Replace(own.URL, "127.0.0.1", "0.0.0.0", 1) + "/rpc")
	origin := startScriptedAgent(t, card, scriptResult(scriptedWhole))
	sendText(t, dialForTest(t, ClientOptions{URL: origin.URL}), "hi").want(t, task.Completed, "whole")
	own.wantCalls(t, "SendStreamingMessage")

	client := dialForTest(t, ClientOptions{URL: origin.URL, DialContext: func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.New("connection refused")
	}})
	sendText(t, client, "hi").want(t, task.Completed, "whole")
	origin.wantCalls(t, "SendStreamingMessage")
	wantDialWarning(t, client, "using "+origin.URL+"/rpc")
}

func TestFieldAnEndpointOnAnotherOriginGetsNoCredentials(t *testing.T) {
	var authorization atomic.Value
	backend, _ := dialScripted(t, scriptResult(scriptedWhole))
	front := scenario.WebSocketFront(backend.Config.Handler, nil)
	elsewhere := startLoopbackSite(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		authorization.Store(r.Header.Get("Authorization"))
		front.ServeHTTP(w, r)
	}))
	origin := startScriptedAgent(t, strings.Replace(scriptedCardAt("ws://elsewhere.test/ws"), "JSONRPC", agentcard.BindingWebSocket, 1))
	options := ClientOptions{
		URL: origin.URL,
		DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, elsewhere.Listener.Addr().String())
		},
		Credentials: func(context.Context, *url.URL) (http.Header, error) {
			return http.Header{"Authorization": {"Bearer secret"}}, nil
		},
	}
	wantSent := func(want string) {
		t.Helper()
		sendText(t, dialForTest(t, options), "hi").want(t, task.Completed, "whole")
		if got := authorization.Load(); got != want {
			t.Errorf("got credentials %q, want %q", got, want)
		}
	}
	wantSent("")
	options.HasCredentials = true
	wantDialError(t, sendText(t, dialForTest(t, options), "hi").err, task.Unavailable, `"endpoint:"`)
	options.Endpoint = "ws://elsewhere.test/ws"
	wantSent("Bearer secret")
}

func TestFieldTheOtherDialectIsRemembered(t *testing.T) {
	agent, client := dialScripted(t, scriptError(-32601, "Method not found"), scriptResult(`{"kind":"task","id":"t1","status":{"state":"completed"}}`))
	for range 2 {
		sendText(t, client, "hi").want(t, task.Completed, "")
	}
	agent.wantCalls(t, "SendStreamingMessage", "message/stream", "message/stream")
	wantDialWarning(t, client, "the card says A2A 1.0")
}

func TestFieldARefusalNamesAnUnknownRequiredExtension(t *testing.T) {
	card := strings.Replace(scriptedCard, `"streaming":true`, fmt.Sprintf(`"extensions":[{"uri":"urn:example:pay","required":true},{"uri":%q}]`, agentcard.StructuredInputExtension), 1)
	agent := startScriptedAgent(t, card, scriptError(-32008, "extension required"))
	wantDialError(t, sendText(t, dialForTest(t, ClientOptions{URL: agent.URL}), "hi").err, task.ExtensionRequired, "urn:example:pay")
	if got := agent.call(0).header.Get("A2A-Extensions"); got != "" {
		t.Errorf("activated %q", got)
	}
}

func TestDialActivatesStructuredInputForThoseWhoCanAnswer(t *testing.T) {
	const uri = agentcard.StructuredInputExtension
	for name, c := range map[string]struct {
		from     task.Call
		required bool
		want     string
	}{
		"a plain client":            {},
		"a client that asks for it": {from: task.Call{Extensions: []string{uri}}, want: uri},
		"a host":                    {from: task.Call{Host: &task.Host{}}, want: uri},
		"an agent that requires it": {from: task.Call{Host: &task.Host{}, Extensions: []string{uri}}, required: true, want: uri},
	} {
		card := strings.Replace(scriptedCard, `"streaming":true`, fmt.Sprintf(`"extensions":[{"uri":%q,"required":%t}]`, uri, c.required), 1)
		agent, request := startScriptedAgent(t, card, scriptResult(scriptedWhole)), textRequest("hi")
		request.Call = c.from
		foldTurn(dialForTest(t, ClientOptions{URL: agent.URL}).Send(t.Context(), request), nil).want(t, task.Completed, "whole")
		if got := agent.call(0).header.Get("A2A-Extensions"); got != c.want {
			t.Errorf("for %s, activated %q", name, got)
		}
	}
}

func TestFieldDialFollowsA307BodyAndAll(t *testing.T) {
	agent, client := dialScripted(t, http.RedirectHandler("/rpc/", http.StatusTemporaryRedirect).ServeHTTP, scriptResult(scriptedWhole))
	sendText(t, client, "hi").want(t, task.Completed, "whole")
	agent.wantCalls(t, "SendStreamingMessage", "SendStreamingMessage")
}

func TestDialShowsNoSecretOfItsEndpoint(t *testing.T) {
	agent, _ := dialScripted(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	client := dialForTest(t, ClientOptions{URL: agent.URL, Endpoint: agent.URL + "/rpc?key=hush"})
	err := sendText(t, client, "hi").err
	wantDialError(t, err, task.OutcomeUnknown)
	if card, _ := client.Card(t.Context(), nil); strings.Contains(err.Error(), "hush") || card.Reached.Endpoint != agent.URL+"/rpc" {
		t.Errorf("got %v and %+v", err, card.Reached)
	}
}

func TestDialWithPinnedKeysRefusesUnsignedAndAlteredCards(t *testing.T) {
	public, private, _ := ed25519.GenerateKey(nil)
	signer, err := a2acrypto.NewSigner(a2acrypto.SignerConfig{PrivateKey: private, KeyID: "k"})
	if err != nil {
		t.Fatal(err)
	}
	unsigned := strings.Replace(scriptedCard, `"streaming"`, `"extendedAgentCard"`, 1)
	signature, err := signer.Sign(t.Context(), []byte(unsigned))
	if err != nil {
		t.Fatal(err)
	}
	signatures, _ := json.Marshal([]any{signature})
	signed := string(rawjson.Set([]byte(unsigned), "signatures", signatures))
	altered := strings.Replace(signed, "echo", "wipe", 1)
	for _, c := range []struct{ public, extended, problem string }{
		{signed, signed, ""},
		{unsigned, signed, "not signed"},
		{altered, signed, "altered"},
		{signed, unsigned, "extended card: the card is not signed"},
		{signed, altered, "extended card: no key"},
	} {
		agent := startScriptedAgent(t, c.public, scriptResult(c.extended))
		_, err := dialForTest(t, ClientOptions{URL: agent.URL, Keys: agentcard.Keys{public}, HasCredentials: true}).Card(t.Context(), nil)
		if c.problem != "" {
			wantDialError(t, err, task.Unavailable, c.problem)
		} else if err != nil {
			t.Error(err)
		}
	}
}

func TestDialWatchRefreshesTheCardAndReportsALostAgent(t *testing.T) {
	var name atomic.Value
	name.Store("first")
	unchanged := make(chan struct{}, 1)
	site := startLoopbackSite(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		current := name.Load().(string)
		w.Header().Set("ETag", `"`+current+`"`)
		switch {
		case current == "":
			w.WriteHeader(http.StatusBadGateway)
		case r.Header.Get("If-None-Match") == `"`+current+`"`:
			w.WriteHeader(http.StatusNotModified)
			select {
			case unchanged <- struct{}{}:
			default:
			}
		default:
			_, _ = io.WriteString(w, strings.Replace(scriptedCard, "scripted", current, 1))
		}
	}))
	client := dialForTest(t, ClientOptions{URL: site.URL, Refresh: time.Millisecond})
	first, _ := client.Card(t.Context(), nil)
	next, stop := iter.Pull2(client.Watch(t.Context(), new(task.WatchRequest)))
	defer stop()
	if change, err, _ := next(); change != (task.Change{}) || err != nil {
		t.Fatalf("it began with %+v, %v", change, err)
	}
	go func() {
		<-unchanged
		<-unchanged
		if again, _ := client.Card(t.Context(), nil); again != first {
			t.Error("an unchanged card has a new pointer")
		}
		name.Store("second")
	}()
	change, err, _ := next()
	if card, _ := client.Card(t.Context(), nil); !change.Card || err != nil || card.Name != "second" {
		t.Fatalf("got %+v, %v and the card of %q", change, err, card.Name)
	}

	name.Store("")
	_, err, _ = next()
	wantDialError(t, err, task.Unavailable, "502")
	_, err = client.Card(t.Context(), nil)
	wantDialError(t, err, task.Unavailable, "502")
	name.Store("third")
	if card, err := client.Card(t.Context(), nil); err != nil || card.Name != "third" {
		t.Errorf("got %+v, %v", card, err)
	}
}

func TestDialWatchLooksAtOnceWhenACallFindsTheAgentGone(t *testing.T) {
	agent := startScriptedAgent(t, scriptedCard)
	client := dialForTest(t, ClientOptions{URL: agent.URL, Refresh: time.Hour})
	var last error
	for _, last = range client.Watch(t.Context(), new(task.WatchRequest)) {
		if last == nil {
			agent.stop()
			client.options.HTTPClient.CloseIdleConnections()
			wantDialError(t, sendText(t, client, "hi").err, task.Unavailable)
		}
	}
	wantDialError(t, last, task.Unavailable, "no Agent Card")
}

func TestDialFindsThatTheAgentOfACardFileIsGoneAndBack(t *testing.T) {
	agent, _ := dialScripted(t, scriptResult(scriptedWhole))
	file := filepath.Join(t.TempDir(), "card.json")
	if err := os.WriteFile(file, []byte(scriptedCardAt(agent.URL)), 0o600); err != nil {
		t.Fatal(err)
	}
	var back atomic.Bool
	transport := &http.Transport{DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
		if !back.Load() {
			return nil, &net.OpError{Op: "dial", Err: errors.New("connection refused")}
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}}
	defer transport.CloseIdleConnections()
	client := NewClient(ClientOptions{URL: file, HTTPClient: &http.Client{Transport: transport}})
	defer client.Close()
	for _, err := range client.Watch(t.Context(), &task.WatchRequest{}) {
		if err != nil {
			wantDialError(t, err, task.Unavailable, "connection refused")
			break
		}
		wantDialError(t, sendText(t, client, "hi").err, task.Unavailable)
	}
	_, err := client.Card(t.Context(), &task.Call{})
	wantDialError(t, err, task.Unavailable, "connection refused")

	back.Store(true)
	if _, err := client.Card(t.Context(), &task.Call{}); err != nil {
		t.Fatal(err)
	}
	sendText(t, client, "hi").want(t, task.Completed, "whole")
	agent.wantCalls(t, "GetTask", "SendStreamingMessage")
}
