package mcpside

import (
	"encoding/json/jsontext"
	"errors"

	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

// receive takes a document from the server, and says why it is no message.
// origin is the exchange on whose own stream it came, or nil.
func (c *serverConn) receive(doc []byte, origin *exchange) *jsonrpc.Error {
	// Revision 2025-03-26 lets a server send several messages as one array.
	if !isBatch(doc) || rawjson.Check(doc, c.client.options.MaxDepth) != nil {
		return c.receiveMessage(doc, origin)
	}
	problem := jsonrpc.Errorf(jsonrpc.InvalidRequest, "the array holds no JSON-RPC message")
	for element := range rawjson.Elements(doc) {
		if c.receiveMessage(element, origin) == nil {
			problem = nil
		}
	}
	return problem
}

func (c *serverConn) receiveMessage(doc []byte, origin *exchange) *jsonrpc.Error {
	m, problem := jsonrpc.Parse(doc, c.client.options.MaxDepth)
	switch {
	case problem != nil:
		return problem
	case m.IsRequest():
		c.routeRequest(m, origin)
	case m.IsNotification():
		c.routeNotification(m, origin)
	case m.Result == nil && m.Error == nil:
		return jsonrpc.Errorf(jsonrpc.InvalidRequest, "a response needs a result or an error")
	default:
		if x := c.exchangeFor(m.ID); x != nil {
			x.deliver(m)
		} else if origin != nil && m.Error != nil {
			origin.deliver(m) // A server that could not read a request does not know its id.
		}
	}
	return nil
}

// exchangeFor finds an exchange by a request id, a progress token or a
// subscription id, which are all the same number.
func (c *serverConn) exchangeFor(id jsontext.Value) *exchange {
	number := rawjson.NewReader(id).Int()
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.exchanges[number]
}

func (c *serverConn) routeRequest(m serverMessage, origin *exchange) {
	switch {
	case m.Method == methodPing:
		c.replyLater(responseOf(m.ID, jsontext.Value(`{}`)))
	case !c.key.offers(m.Method):
		c.refuse(m.ID, jsonrpc.Errorf(jsonrpc.MethodNotFound, "this client does not offer %s", m.Method))
	default:
		if x := c.concerned(m, origin); x == nil {
			c.client.log.Warn("the server asked a question that belongs to no single call, so nobody got it", "method", m.Method)
			c.refuse(m.ID, jsonrpc.Errorf(jsonrpc.InvalidRequest, "%s reached nobody: it cannot be tied to exactly one call", m.Method))
		} else if !x.deliver(m) {
			c.refuse(m.ID, errCallOver())
		}
	}
}

func (c *serverConn) routeNotification(m serverMessage, origin *exchange) {
	var x *exchange
	switch m.Method {
	case notifyProgress:
		x = c.exchangeFor(rawjson.Get(m.Params, metaProgressToken))
	case notifyLog:
		x = c.concerned(m, origin)
	case notifyToolsChanged:
		c.toolsChanged.Store(true)
		fallthrough
	case notifyPromptsChanged, notifyResourcesChanged, notifyResourceUpdated, notifyAcknowledged:
		if x = c.exchangeFor(rawjson.Get(m.Params, "_meta", metaSubscription)); x == nil {
			x = origin
		}
		if x == nil || x.request.method != methodListen {
			c.broadcast(m)
			return
		}
	}
	if x != nil {
		x.deliver(m)
	}
}

// concerned finds the call that a question or a log line is about. One that
// names none belongs to the only call that could have caused it, or to nobody:
// a guess could show one caller what is another's.
func (c *serverConn) concerned(m serverMessage, origin *exchange) *exchange {
	if origin != nil {
		return origin
	}
	taskID := rawjson.GetString(m.Params, "_meta", metaRelatedTask, "taskId")
	c.mu.Lock()
	defer c.mu.Unlock()
	var only *exchange
	for _, x := range c.exchanges {
		if x.request.call == nil || x.request.taskID != taskID || x.request.method == methodTasksGet || x.hasEnded() {
			continue
		}
		if only != nil {
			return nil
		}
		only = x
	}
	if only == nil || taskID != "" {
		return only
	}
	c.expireCancelled()
	for caller := range c.cancelled {
		if caller != only.request.call.Caller.Name {
			return nil
		}
	}
	return only
}

// unreadable fails the call that a bad document on a shared stream answers,
// which would otherwise wait in vain, and reports whether it found one. If the
// document is the server's own request, that is refused.
func (c *serverConn) unreadable(doc []byte, problem error) bool {
	id, isCall := jsonrpc.Glimpse(doc)
	if isCall {
		if id != nil {
			c.refuse(id, jsonrpc.Errorf(jsonrpc.InvalidRequest, "the request cannot be read"))
		}
		return false
	}
	x := c.exchangeFor(id)
	if x != nil {
		x.fail(c.client.badReply(problem))
	}
	return x != nil
}

func (c *Client) badReply(problem error) *task.Error {
	code := task.InvalidAgentResponse
	if task.CodeOf(problem) == task.TooLarge {
		code = task.TooLarge
	}
	if unparsed, ok := errors.AsType[*jsonrpc.Error](problem); ok {
		problem = errors.New(unparsed.Message) // Its code would pass for the server's.
	}
	return c.errorf(code, "its reply cannot be used: %v", problem)
}
