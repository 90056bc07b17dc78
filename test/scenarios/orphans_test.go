package scenarios

import (
	"context"
	"sync"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"mcp-a2a-bridge/internal/testkit"
	"mcp-a2a-bridge/internal/testkit/scenario"
)

func TestACallThatNobodyCanComeBackToIsCancelled(t *testing.T) {
	if !*exhaustive {
		t.Skip("the bridge waits 30 s for the caller; use -exhaustive")
	}
	t.Parallel()
	playEverywhere(t, func(t *testing.T, wire dialledWire) {
		far := wire.start(t)
		bridge := testkit.Start(t, far.config)
		ctx, hangUp := context.WithCancel(t.Context())
		defer hangUp()
		var calls sync.WaitGroup
		var keys []string
		forEachClient(t, func(row *testing.T, kind clientKind) {
			client, key := kind.open(t, bridge.URL()+"/a2a/far"), row.Name()
			keys = append(keys, key)
			calls.Go(func() {
				_, _ = client.SendMessage(ctx, &a2a.SendMessageRequest{Message: forSkill(scenario.Slow, text(key))})
			})
			far.Await(row, scenario.Started, key)
		})
		hangUp()
		calls.Wait()
		for _, key := range keys {
			far.Await(t, scenario.Cancelled, key)
		}
	})
}
