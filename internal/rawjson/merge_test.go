package rawjson_test

import (
	"testing"

	"mcp-a2a-bridge/internal/rawjson"
)

func TestMerge(t *testing.T) {
	for _, c := range [][3]string{
		{``, `{}`, ``},
		{`{"a":1,"b":2}`, ``, `{"a":1,"b":2}`},
		{`{"a":1,"b":2}`, `{"c":3,"a":null}`, `{"a":null,"b":2,"c":3}`},
		{`{"a":1,"a":2}`, `{"b":3,"b":4,"a":5}`, `{"a":5,"b":4}`},
	} {
		if got := rawjson.Merge([]byte(c[0]), []byte(c[1])); string(got) != c[2] {
			t.Errorf("Merge(%s, %s) = %s, want %s", c[0], c[1], got, c[2])
		}
	}
}
