package mcpside

import (
	"bytes"
	"encoding/json/jsontext"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/mark3labs/mcp-go/mcp"

	"mcp-a2a-bridge/internal/rawjson"
)

// The revisions of MCP. They are dates, so they compare as strings.
const (
	revision20241105 = "2024-11-05"
	revision20250326 = "2025-03-26"
	revision20250618 = "2025-06-18"
	revision20251125 = "2025-11-25" // the last with initialize and sessions
	revision20260728 = "2026-07-28"
)

// revisions lists those that the bridge speaks, the latest first.
func revisions() []string {
	return []string{revision20260728, revision20251125, revision20250618, revision20250326, revision20241105}
}

// isSessionRevision reports whether revision is one of ours that begins with initialize.
func isSessionRevision(revision string) bool {
	return revision < revision20260728 && slices.Contains(revisions(), revision)
}

// Requests.
const (
	methodDiscover   = "server/discover"
	methodInitialize = "initialize"
	methodPing       = "ping"
	methodListen     = "subscriptions/listen"
	methodSetLevel   = "logging/setLevel"

	methodToolsList = "tools/list"
	methodToolsCall = "tools/call"

	methodResourcesList        = "resources/list"
	methodResourceTemplates    = "resources/templates/list"
	methodResourcesRead        = "resources/read"
	methodResourcesSubscribe   = "resources/subscribe"
	methodResourcesUnsubscribe = "resources/unsubscribe"
	methodPromptsList          = "prompts/list"
	methodPromptsGet           = "prompts/get"
	methodComplete             = "completion/complete"

	methodTasksGet    = "tasks/get"
	methodTasksUpdate = "tasks/update"
	methodTasksCancel = "tasks/cancel"
	methodTasksResult = "tasks/result" // 2025-11-25 only

	methodElicit   = "elicitation/create"
	methodSample   = "sampling/createMessage"
	methodRootList = "roots/list"
)

// Notifications.
const (
	notifyInitialized      = "notifications/initialized"
	notifyCancelled        = "notifications/cancelled"
	notifyProgress         = "notifications/progress"
	notifyLog              = "notifications/message"
	notifyAcknowledged     = "notifications/subscriptions/acknowledged"
	notifyToolsChanged     = "notifications/tools/list_changed"
	notifyPromptsChanged   = "notifications/prompts/list_changed"
	notifyResourcesChanged = "notifications/resources/list_changed"
	notifyResourceUpdated  = "notifications/resources/updated"
	notifyTasks            = "notifications/tasks"
)

// The protocol's own keys in _meta.
const (
	metaProgressToken = "progressToken"
	metaRevision      = mcp.MetaKeyProtocolVersion
	metaClientInfo    = mcp.MetaKeyClientInfo
	metaCapabilities  = mcp.MetaKeyClientCapabilities
	metaServerInfo    = mcp.MetaKeyServerInfo
	metaLogLevel      = mcp.MetaKeyLogLevel
	metaSubscription  = mcp.MetaKeySubscriptionID
	metaRelatedTask   = mcp.RelatedTaskMetaKey // 2025-11-25 only
)

// The values of resultType.
const (
	resultComplete      = "complete"
	resultInputRequired = "input_required"
	resultTask          = "task"
)

// The error codes that MCP adds to JSON-RPC's.
const (
	codeHeaderMismatch      = -32020
	codeMissingCapability   = -32021
	codeUnsupportedRevision = -32022
)

// HTTP headers, in canonical form so that they can index an [http.Header].
const (
	headerRevision = mcp.HeaderProtocolVersion
	headerSession  = mcp.HeaderSessionID
	headerMethod   = mcp.HeaderMethod
	headerName     = mcp.HeaderName
)

// isQuery reports whether a method reads resources, prompts or completions.
func isQuery(method string) bool {
	switch method {
	case methodResourcesList, methodResourceTemplates, methodResourcesRead, methodPromptsList, methodPromptsGet, methodComplete:
		return true
	}
	return false
}

// nameParam returns the member of a method's params that Mcp-Name repeats, or "".
func nameParam(method string) string {
	switch method {
	case methodToolsCall, methodPromptsGet:
		return "name"
	case methodResourcesRead:
		return "uri"
	case methodTasksGet, methodTasksUpdate, methodTasksCancel:
		return "taskId"
	}
	return ""
}

// concernsAny reports whether an update of uri is news to a subscriber of some
// resources: it may be of one of them, or of a part of one.
func concernsAny(uri string, resources []string) bool {
	return slices.ContainsFunc(resources, func(resource string) bool {
		part, ok := strings.CutPrefix(uri, resource)
		return ok && (part == "" || strings.HasSuffix(resource, "/") || strings.ContainsAny(part[:1], "/#?"))
	})
}

// asLine returns a message as stdio frames it, and may change doc. Bytes that are
// not UTF-8 become U+FFFD: at one of them, some hosts and servers end the whole
// session, and with it every other call.
func asLine(doc []byte) []byte {
	if rawjson.OneLine(doc); !utf8.Valid(doc) {
		doc = bytes.ToValidUTF8(doc, []byte("\uFFFD"))
	}
	return append(doc, '\n')
}

// encodeHeader returns text as the value of Mcp-Name or an Mcp-Param header.
// [mcp.DecodeHeaderValue] is its inverse.
func encodeHeader(text string) string {
	encoded, _ := mcp.EncodeHeaderValue(text) // Every string can be encoded.
	return encoded
}

// A paramHeader is an argument that x-mcp-header has repeated in an HTTP header.
type paramHeader mcp.ParamHeaderBinding

// paramHeaders reads the x-mcp-header annotations of a tool's input schema. An
// error makes the tool unusable over HTTP.
func paramHeaders(inputSchema jsontext.Value) ([]paramHeader, error) {
	tool := &mcp.Tool{RawInputSchema: inputSchema}
	if err := mcp.ValidateParamHeaderAnnotations(tool); err != nil {
		return nil, err
	}
	var headers []paramHeader
	for _, binding := range mcp.ExtractParamHeaderBindings(tool) {
		headers = append(headers, paramHeader(binding))
	}
	return headers, nil
}

// name returns the whole name of the header.
func (h paramHeader) name() string { return mcp.HeaderParamPrefix + h.Header }

// text returns what the header says for a call's arguments, before encoding.
// It reports false if they hold nothing there that a header can carry.
func (h paramHeader) text(arguments jsontext.Value) (string, bool) {
	value := rawjson.Get(arguments, h.Path...)
	switch r := rawjson.NewReader(value); r.Kind() {
	case '"':
		return r.Str(), true
	case 't', 'f':
		return string(value), true
	case '0':
		whole := r.Int()
		return strconv.FormatInt(whole, 10), r.Err() == nil
	}
	return "", false
}
