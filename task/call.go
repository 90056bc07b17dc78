package task

import (
	"context"
	"encoding/json/jsontext"
	"net/http"
	"strings"

	"mcp-a2a-bridge/internal/rawjson"
)

// The two merged upstreams. No real one can have such a name.
const (
	AllAgents  = "*agents"  // served at /mcp
	AllServers = "*servers" // served at /a2a
)

// A Call is what every operation carries.
type Call struct {
	// Upstream is whom the call is for. With a task's id it may be empty, for
	// whichever upstream has that task.
	Upstream string
	// Skill is the id of the skill called, once known. Given to Card, it lets a
	// merged card that has this skill come back without waiting for the rest.
	Skill  string
	Caller Caller
	// Host is set when the call began at an MCP host, here or at a bridge
	// before this one. Other callers can answer forms and hold tasks.
	Host *Host
	// Extensions are the A2A extensions that the caller activated.
	Extensions []string
	Trace      Trace
}

// A Caller is who makes a call. The zero Caller is anyone, with auth off.
type Caller struct {
	Name     string
	Operator bool // sees every caller's tasks, and gives approvals
}

// A Host is what an MCP host said of itself with a request.
type Host struct {
	Capabilities jsontext.Value `json:"capabilities,omitzero"`
	// Meta is the request's _meta, less the protocol's own keys and the trace.
	Meta     jsontext.Value `json:"meta,omitzero"`
	LogLevel string         `json:"logLevel,omitzero"`
}

// Write writes h in the form that the bus and our extension carry.
func (h *Host) Write(w *rawjson.Writer) {
	w.BeginObject()
	w.Member("capabilities", h.Capabilities)
	w.Member("meta", h.Meta)
	w.OptStr("logLevel", h.LogLevel)
	w.EndObject()
}

// ReadHost reads what [Host.Write] wrote.
func ReadHost(r *rawjson.Reader) *Host {
	h := new(Host)
	for name := range r.Object() {
		switch name {
		case "capabilities":
			h.Capabilities = r.RawObject()
		case "meta":
			h.Meta = r.RawObject()
		case "logLevel":
			h.LogLevel = r.Str()
		}
	}
	return h
}

// TasksExtension is the name of MCP's tasks extension.
const TasksExtension = "io.modelcontextprotocol/tasks"

// HoldsTasks reports whether the caller can be given a task to come back for.
func (c *Call) HoldsTasks() bool {
	return c.Host == nil || rawjson.Get(c.Host.Capabilities, "extensions", TasksExtension) != nil
}

type callerKey struct{}

// WithCaller returns a context for a request that caller was found to make.
func WithCaller(ctx context.Context, caller Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

// CallerFrom returns the caller set by [WithCaller], or the zero Caller.
func CallerFrom(ctx context.Context) Caller {
	caller, _ := ctx.Value(callerKey{}).(Caller)
	return caller
}

// A Trace is the W3C trace context of a call, and the bridges that it has
// crossed, by which a loop is found.
type Trace struct {
	Parent  string `json:"traceparent,omitzero"`
	State   string `json:"tracestate,omitzero"`
	Baggage string `json:"baggage,omitzero"`
	Via     string `json:"bridge/via,omitzero"` // hops, separated by commas
}

// TraceFrom reads a trace from HTTP headers.
func TraceFrom(header http.Header) Trace {
	joined := func(name string) string { return strings.Join(header[name], ",") }
	return Trace{Parent: joined("Traceparent"), State: joined("Tracestate"), Baggage: joined("Baggage"), Via: joined("Bridge-Via")}
}

// SetHeaders writes t as HTTP headers, leaving out a value that no header can hold.
func (t Trace) SetHeaders(header http.Header) {
	set := func(name, value string) {
		if value != "" && !strings.ContainsFunc(value, func(c rune) bool { return c < ' ' || c > '~' }) {
			header[name] = []string{value}
		}
	}
	set("Traceparent", t.Parent)
	set("Tracestate", t.State)
	set("Baggage", t.Baggage)
	set("Bridge-Via", t.Via)
}

// ReadMember reads the member at r if name is one of a trace's in MCP's _meta.
func (t *Trace) ReadMember(name string, r *rawjson.Reader) bool {
	switch name {
	case "traceparent":
		t.Parent = r.Str()
	case "tracestate":
		t.State = r.Str()
	case "baggage":
		t.Baggage = r.Str()
	case "bridge/via":
		t.Via = r.Str()
	default:
		return false
	}
	return true
}

// WriteMembers writes t into an open object, as [Trace.ReadMember] reads it.
func (t Trace) WriteMembers(w *rawjson.Writer) {
	w.OptStr("traceparent", t.Parent)
	w.OptStr("tracestate", t.State)
	w.OptStr("baggage", t.Baggage)
	w.OptStr("bridge/via", t.Via)
}
