package a2aside

import (
	"net"
	"net/url"
	"strings"

	"mcp-a2a-bridge/agentcard"
)

// The versions of A2A that the bridge speaks.
const (
	version10 = agentcard.Version10
	version03 = agentcard.Version03
)

// Header names, in the form that net/http keeps them.
const (
	headerVersion      = "A2a-Version"
	headerExtensions   = "A2a-Extensions"
	headerExtensions03 = "X-A2a-Extensions"
)

const mediaTypeA2A = "application/a2a+json"

// The WebSocket binding's own names.
const (
	wsSubprotocol  = "a2a.v1"
	wsStreamEnd    = "ws/StreamEnd"
	wsCancelStream = "ws/CancelStream"
)

// An operation is one of A2A's eleven, named as version 1.0 names it.
type operation string

const (
	opSend         operation = "SendMessage"
	opStream       operation = "SendStreamingMessage"
	opGet          operation = "GetTask"
	opList         operation = "ListTasks"
	opCancel       operation = "CancelTask"
	opSubscribe    operation = "SubscribeToTask"
	opSetPush      operation = "CreateTaskPushNotificationConfig"
	opGetPush      operation = "GetTaskPushNotificationConfig"
	opListPushes   operation = "ListTaskPushNotificationConfigs"
	opDeletePush   operation = "DeleteTaskPushNotificationConfig"
	opExtendedCard operation = "GetExtendedAgentCard"
)

// operations pairs each with its JSON-RPC method in version 0.3.
var operations = [...]struct {
	op       operation
	method03 string
}{
	{opSend, "message/send"},
	{opStream, "message/stream"},
	{opGet, "tasks/get"},
	{opList, "tasks/list"},
	{opCancel, "tasks/cancel"},
	{opSubscribe, "tasks/resubscribe"},
	{opSetPush, "tasks/pushNotificationConfig/set"},
	{opGetPush, "tasks/pushNotificationConfig/get"},
	{opListPushes, "tasks/pushNotificationConfig/list"},
	{opDeletePush, "tasks/pushNotificationConfig/delete"},
	{opExtendedCard, "agent/getAuthenticatedExtendedCard"},
}

// method returns the operation's JSON-RPC method in a version.
func (op operation) method(version string) string {
	for _, known := range operations {
		if known.op == op && version == version03 {
			return known.method03
		}
	}
	return string(op)
}

func (op operation) streams() bool { return op == opStream || op == opSubscribe }

// operationOf returns what a JSON-RPC method does and the version that calls
// it so, or nothing.
func operationOf(method string) (op operation, version string) {
	for _, known := range operations {
		switch method {
		case string(known.op):
			return known.op, version10
		case known.method03:
			return known.op, version03
		}
	}
	return "", ""
}

// minorVersion drops a version's patch number, which A2A says is not compared.
func minorVersion(version string) string {
	version = strings.TrimSpace(version)
	if strings.Count(version, ".") == 2 {
		return version[:strings.LastIndexByte(version, '.')]
	}
	return version
}

// splitList returns the items of a service parameter, which may be repeated,
// separated by commas, or both.
func splitList(values []string) []string {
	var items []string
	for _, value := range values {
		for item := range strings.SplitSeq(value, ",") {
			if item = strings.TrimSpace(item); item != "" {
				items = append(items, item)
			}
		}
	}
	return items
}

// hostPort returns the TCP address of an http or https URL.
func hostPort(u *url.URL) string {
	return net.JoinHostPort(u.Hostname(), agentcard.Port(u))
}
