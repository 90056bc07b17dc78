package a2aside

import (
	"context"
	"encoding/json/jsontext"
	"net/http"
	"strings"
	"sync/atomic"

	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

// A wire is one binding to one endpoint. It knows nothing of turns.
//
// Besides the agent's own errors it has two: [task.Unavailable] when the
// request surely did not arrive, and [task.OutcomeUnknown] when it may have.
type wire interface {
	// open makes a call, which lasts as long as ctx.
	open(ctx context.Context, call *wireCall) (wireReplies, error)
	close()
}

// wireReplies are the replies to one call.
type wireReplies interface {
	// next returns the next reply, or io.EOF.
	next() (wireReply, error)
	close()
}

// A wireCall is one request, in no binding's form yet.
type wireCall struct {
	op         operation
	version    string
	extensions []string
	trace      task.Trace

	taskID      string // to get, cancel or subscribe to
	message     *task.Message
	metadata    jsontext.Value
	outputModes []string
	block       bool

	// leaving is set by the wire just before the request starts to go out.
	leaving atomic.Bool
}

// A wireReply is an event, or the extended card.
type wireReply struct {
	event task.Event
	card  []byte
	size  int  // in bytes, as it came
	last  bool // the wire knows that nothing follows
}

// replyLimits bound what an agent may send.
type replyLimits struct {
	bytes int64
	depth int
}

// historyLengthV03 is how much history a 0.3 agent is asked for. Unasked it
// may give none, and some agents put their answer nowhere else.
const historyLengthV03 = 100

// setHeaders writes the call's service parameters.
func (c *wireCall) setHeaders(header http.Header) {
	header[headerVersion] = []string{c.version}
	if len(c.extensions) > 0 {
		name := headerExtensions
		if c.version == version03 {
			name = headerExtensions03
		}
		header[name] = []string{strings.Join(c.extensions, ",")}
	}
	c.trace.SetHeaders(header)
}

// sizeHint is about how long the call is in JSON, so that it is copied once.
func (c *wireCall) sizeHint() int {
	const envelope, perPart = 320, 96
	size := envelope + len(c.metadata)
	if c.message != nil {
		size += c.message.Size() + perPart*len(c.message.Parts)
	}
	return size
}

// writeParams writes the call's parameters for a JSON binding. The caller
// says how a message is written, which is all that the bindings differ in.
func (c *wireCall) writeParams(w *rawjson.Writer, tenant string, writeMessage func(*rawjson.Writer, *task.Message)) {
	w.BeginObject()
	if c.version == version10 {
		w.OptStr("tenant", tenant)
	}
	w.OptStr("id", c.taskID)
	if c.op == opGet && c.version == version03 {
		w.Key("historyLength").Int(historyLengthV03)
	}
	if c.message != nil {
		writeMessage(w.Key("message"), c.message)
		w.Key("configuration").BeginObject()
		w.OptStrings("acceptedOutputModes", c.outputModes)
		if c.version == version03 {
			w.Key("blocking").Bool(c.block)
		} else {
			w.OptBool("returnImmediately", !c.block)
		}
		w.EndObject()
	}
	w.Member("metadata", c.metadata)
	w.EndObject()
}

func writeMessageV10(w *rawjson.Writer, m *task.Message) { m.Write(w) }

// readResult reads the result of a call on a JSON binding, in either version's
// form whichever was asked for. One that is no event at all is left empty.
func readResult(op operation, result jsontext.Value) (wireReply, error) {
	reply := wireReply{size: len(result)}
	if op == opExtendedCard {
		reply.card = result
		return reply, nil
	}
	r := rawjson.NewReader(result)
	reply.event = task.ReadEvent(r)
	err := r.Err()
	if reply.event.Blank() {
		reply.event, err = task.ReadBareEvent(result)
	}
	if err != nil {
		return reply, unreadableReply(err)
	}
	return reply, nil
}

// unreadableReply is the error for a reply that came but cannot be used.
func unreadableReply(err error) *task.Error {
	if task.CodeOf(err) == task.TooLarge {
		return task.Errorf(task.TooLarge, "its reply is past a limit: %v", err)
	}
	return task.Errorf(task.InvalidAgentResponse, "its reply is not valid A2A: %v", err)
}

// notReached is the error for a request that surely did not arrive.
func notReached(endpoint string, err error) *task.Error {
	if failure := task.AsError(err); failure.Code == task.Unauthenticated || failure.Code == task.Forbidden {
		return failure
	}
	return task.Errorf(task.Unavailable, "cannot reach %s: %v", endpoint, err)
}

// connectionLost is the error for a request that may have arrived.
func connectionLost(endpoint string, err error) *task.Error {
	return task.Errorf(task.OutcomeUnknown, "the connection to %s was lost, and the call may have run: %v", endpoint, err)
}
