package jsonrpc_test

import (
	"testing"

	"mcp-a2a-bridge/internal/jsonrpc"
)

func TestGlimpse(t *testing.T) {
	for _, c := range []struct {
		doc, id string
		isCall  bool
	}{
		{`{"jsonrpc":"2.0","id":7,"result":{"id":8,"method":"x" … "id":9}}`, `7`, false},
		{`{"result":{"id":8, … "id":9},"jsonrpc":"2.0","id":7}`, `7`, false},
		{`{"method":"tools/call","params":{"id":8, … },"id":"a-1"}`, `"a-1"`, true},
		{`{"method":"notifications/message","params":{"id":8, … "id":9}}`, ``, true},
		{`{"id":12`, ``, false},
		{``, ``, false},
	} {
		if id, isCall := jsonrpc.Glimpse([]byte(c.doc)); string(id) != c.id || isCall != c.isCall {
			t.Errorf("%s: got %s, %t", c.doc, id, isCall)
		}
	}
}
