package mcpside

import (
	"crypto/sha256"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"time"

	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/internal/rawjson"
)

const (
	statePurpose = "MCP requestState"
	// roundTripLife is how long a host has to come back with its answers.
	roundTripLife = 24 * time.Hour
)

// A roundTrip is what a requestState holds.
type roundTrip struct {
	Task     string `json:"t,omitzero"`
	Question string `json:"q,omitzero"`
	// Server is a mirrored server's own state, for a request that is no task.
	Server  string `json:"s,omitzero"`
	Expires int64  `json:"e"`
}

// sealState returns a requestState that opens only for this caller, repeating
// this request.
func (q *hostRequest) sealState(state roundTrip) string {
	state.Expires = time.Now().Add(roundTripLife).Unix()
	content, _ := json.Marshal(state, jsontext.AllowInvalidUTF8(true)) // Strings and a number cannot fail.
	return q.server.options().Sealer.Seal(statePurpose, q.stateOwner(), content)
}

func (q *hostRequest) openState() (roundTrip, error) {
	var state roundTrip
	content, err := q.server.options().Sealer.Open(statePurpose, q.stateOwner(), q.state)
	if err == nil {
		err = json.Unmarshal(content, &state)
	}
	switch {
	case err != nil:
		return state, jsonrpc.Errorf(jsonrpc.InvalidParams, "invalid requestState: it was altered, or was issued to another caller or for another request")
	case time.Now().Unix() > state.Expires:
		return state, jsonrpc.Errorf(jsonrpc.InvalidParams, "the requestState has expired; send the request again without it")
	}
	return state, nil
}

// stateOwner sums up who asks for what. A host may write the arguments out
// afresh for its retry, so their spacing and order do not count.
func (q *hostRequest) stateOwner() string {
	arguments := jsontext.Value("{}")
	if q.arguments != nil {
		arguments = q.arguments.Clone()
	}
	// Checked JSON cannot fail. Whole numbers are left as written, not rounded.
	_ = arguments.Canonicalize(jsontext.CanonicalizeRawInts(false), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	var w rawjson.Writer
	w.Strings([]string{q.call.Caller.Name, q.call.Upstream, q.method, q.name})
	w.Raw(arguments)
	sum := sha256.Sum256(w.Bytes)
	return string(sum[:])
}
