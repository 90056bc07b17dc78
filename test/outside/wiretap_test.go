//go:build outside

package outside

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	a2apb "github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"google.golang.org/genproto/googleapis/api/annotations"
	_ "google.golang.org/genproto/googleapis/rpc/errdetails" // The types of an error's details.
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/anypb"
)

// A wiretap is a proxy that records A2A on JSON-RPC, and fails the test if any
// of it is not what the specification's protobuf file describes.
type wiretap struct {
	url    string
	server *httptest.Server

	mu        sync.Mutex
	exchanges []*tappedExchange
}

type tappedExchange struct {
	path              string
	status            int
	streamed          bool
	request, response bytes.Buffer
}

// newWiretap takes a port, so that the agent's card can name it.
func newWiretap(t *testing.T) *wiretap {
	server := httptest.NewUnstartedServer(nil)
	tap := &wiretap{url: "http://" + server.Listener.Addr().String(), server: server}
	t.Cleanup(func() {
		server.Close()
		tap.judge(t)
	})
	return tap
}

func (w *wiretap) forwardTo(t *testing.T, agent string) {
	target, err := url.Parse(agent)
	if err != nil {
		t.Fatal(err)
	}
	w.server.Config.Handler = http.HandlerFunc(func(writer http.ResponseWriter, request *http.Request) {
		exchange := &tappedExchange{path: request.URL.Path}
		if _, err := exchange.request.ReadFrom(request.Body); err != nil {
			return
		}
		request.Body = io.NopCloser(bytes.NewReader(exchange.request.Bytes()))
		proxy := httputil.NewSingleHostReverseProxy(target)
		proxy.ErrorLog = log.New(io.Discard, "", 0) // Hanging up is how a stream ends.
		proxy.ModifyResponse = func(response *http.Response) error {
			exchange.status = response.StatusCode
			exchange.streamed = strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream")
			if !exchange.streamed {
				_, err := exchange.response.ReadFrom(response.Body)
				response.Body.Close()
				if response.Body = io.NopCloser(bytes.NewReader(exchange.response.Bytes())); err != nil {
					return err
				}
			} else {
				response.Body = struct {
					io.Reader
					io.Closer
				}{io.TeeReader(response.Body, &exchange.response), response.Body}
			}
			w.mu.Lock()
			defer w.mu.Unlock()
			w.exchanges = append(w.exchanges, exchange)
			return nil
		}
		proxy.ServeHTTP(writer, request)
	})
	w.server.Start()
}

func (w *wiretap) judge(t *testing.T) {
	seen := wireCensus{}
	for _, exchange := range w.exchanges {
		if err := seen.readExchange(exchange); err != nil {
			t.Errorf("not valid A2A at %s: %.1000s", exchange.path, err)
		}
	}
	for _, kind := range []protoreflect.Name{"AgentCard", "SendMessageRequest", "StreamResponse"} {
		if seen[kind] == 0 {
			t.Errorf("no %s passed between the bridges", kind)
		}
	}
	t.Logf("valid A2A between the bridges: %v", seen)
}

// A wireCensus counts the valid messages of each type.
type wireCensus map[protoreflect.Name]int

type tappedEnvelope struct {
	JSONRPC, Method    string
	ID, Params, Result json.RawMessage
	Error              *struct {
		Code    int
		Message string
		Data    []json.RawMessage
	}
}

func readEnvelope(text []byte) (envelope tappedEnvelope, err error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&envelope); err != nil || envelope.JSONRPC != "2.0" || envelope.ID == nil {
		return envelope, errors.Join(fmt.Errorf("not JSON-RPC: %s", text), err)
	}
	return envelope, nil
}

func (c wireCensus) readExchange(exchange *tappedExchange) error {
	if strings.HasSuffix(exchange.path, "/.well-known/agent-card.json") {
		if exchange.status == http.StatusNotModified {
			return nil
		}
		return c.read(exchange.response.Bytes(), &a2apb.AgentCard{})
	}
	request, err := readEnvelope(exchange.request.Bytes())
	if err != nil {
		return err
	}
	method := a2apb.File_a2av1_proto.Services().Get(0).Methods().ByName(protoreflect.Name(request.Method))
	if method == nil {
		return fmt.Errorf("no such method: %q", request.Method)
	}
	faults := []error{c.read(request.Params, dynamicpb.NewMessage(method.Input()))}
	for _, response := range exchange.responses() {
		faults = append(faults, c.readResponse(response, request.ID, method))
	}
	return errors.Join(faults...)
}

// responses returns the body, or the data of each whole event.
func (e *tappedExchange) responses() (texts [][]byte) {
	if !e.streamed {
		return [][]byte{e.response.Bytes()}
	}
	for line := range bytes.Lines(e.response.Bytes()) {
		if data, ok := bytes.CutPrefix(line, []byte("data:")); ok && bytes.HasSuffix(data, []byte("\n")) {
			texts = append(texts, data)
		}
	}
	return texts
}

func (c wireCensus) readResponse(text, id []byte, method protoreflect.MethodDescriptor) error {
	response, err := readEnvelope(text)
	switch {
	case err != nil:
		return err
	case !bytes.Equal(response.ID, id):
		return fmt.Errorf("the answer to %s has another id: %s", id, text)
	case response.Error == nil:
		return c.read(response.Result, dynamicpb.NewMessage(method.Output()))
	case response.Result != nil || response.Error.Code == 0 || response.Error.Message == "":
		return fmt.Errorf("not an error: %s", text)
	}
	for _, detail := range response.Error.Data {
		err = errors.Join(err, c.read(detail, &anypb.Any{}))
	}
	return err
}

// read parses strict ProtoJSON, which has no unknown or repeated members.
func (c wireCensus) read(text []byte, into proto.Message) error {
	err := protojson.Unmarshal(text, into)
	if err == nil {
		err = protorange.Range(into.ProtoReflect(), requireFields)
	}
	if err != nil {
		return fmt.Errorf("%w in %s", err, text)
	}
	c[into.ProtoReflect().Descriptor().Name()]++
	return nil
}

// requireFields checks the fields that the specification marks as required.
func requireFields(values protopath.Values) error {
	message, ok := values.Index(-1).Value.Interface().(protoreflect.Message)
	if !ok {
		return nil
	}
	fields := message.Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		behaviours, _ := proto.GetExtension(field.Options(), annotations.E_FieldBehavior).([]annotations.FieldBehavior)
		if slices.Contains(behaviours, annotations.FieldBehavior_REQUIRED) && !message.Has(field) {
			return fmt.Errorf("%s lacks %s", values.Path, field.Name())
		}
	}
	return nil
}
