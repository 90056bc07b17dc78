package security

import (
	"testing"
)

// A rule is tried at each door that it can be met at. The door is alice's.
type rule struct {
	name  string
	at    func(door) bool // nil for all
	check func(t *testing.T, w *world, d door)
}

func onMCP(d door) bool       { return d.isMCP() }
func onA2A(d door) bool       { return !d.isMCP() }
func toServer(d door) bool    { return d.toServer() }
func choosesTool(d door) bool { return !d.isMCP() && d.toServer() }

// To an agent under its own name, an A2A client's skill is only a hint.
func namesSkill(d door) bool { return d.isMCP() || d.toServer() }

const (
	unknown  = `(?i)unknown tool|no tool|no skill|no agent or server`
	notFound = `not found|no task`
)

func TestEachRuleAtEachDoor(t *testing.T) {
	w := newWorld(t)
	for _, rule := range []rule{
		{"tokens", nil, checkTokens},
		{"access tokens", nil, checkAccessTokens},
		{"certificates", nil, checkCertificates},
		{"host and origin", nil, checkSite},
		{"a caller's offer", nil, checkOffer},
		{"a caller's rules", nil, checkCallerRules},
		{"an upstream's rules", namesSkill, checkUpstreamRules},
		{"each way to choose a tool", choosesTool, checkChoosing},
		{"queries and watches", toServer, checkQueries},
		{"tasks by A2A", onA2A, checkTaskOwner},
		{"tasks by MCP", onMCP, checkHandleOwner},
		{"contexts", func(d door) bool { return !d.isMCP() || !d.toServer() }, checkContexts},
		{"sessions", func(d door) bool { return d.wire == mcpOld }, checkSessionOwner},
		{"requestState", func(d door) bool { return d.wire == mcpNew }, checkStateOwner},
		{"webhooks", onA2A, checkWebhooks},
		{"confirm by message", onA2A, checkConfirmByMessage},
		{"confirm by form", onMCP, checkConfirmByForm},
		{"confirm by operator", nil, checkConfirmByOperator},
		{"loops", nil, checkHops},
		{"rate", nil, checkRate},
		{"calls in flight", nil, checkCallsInFlight},
		{"waiting tasks", nil, checkWaiting},
		{"sizes", nil, checkSizes},
		{"audit", nil, checkAudit},
	} {
		t.Run(rule.name, func(t *testing.T) {
			for _, d := range doorsTo(w.Bridge.URL()) {
				if rule.at == nil || rule.at(d) {
					t.Run(d.String(), func(t *testing.T) {
						t.Parallel()
						d.t, d.tls = t, w.trust()
						rule.check(t, w, d.as(tokenOf("alice")))
					})
				}
			}
		})
	}

	const jwtStart = "eyJhbGci"
	t.Run("no caller's token went upstream", func(t *testing.T) {
		reply{Body: w.heard.String()}.says(t, upstreamKey).omits(t, tokenPrefix, jwtStart, "Authorization")
	})
	t.Run("no secret was logged or stored", func(t *testing.T) {
		reply{Body: w.Log.String()}.says(t, `"audit":true`).omits(t, tokenPrefix, jwtStart, upstreamKey, w.OperatorToken())
		stored(t, w.DataDir()).says(t, "Your name").omits(t, tokenPrefix, jwtStart, upstreamKey)
	})
}
