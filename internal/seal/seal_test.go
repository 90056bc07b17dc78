package seal

import (
	"errors"
	"strings"
	"testing"
)

func TestTokenOpensOnEveryReplica(t *testing.T) {
	for _, content := range []string{"", "context 1", strings.Repeat("\xff", 1000)} {
		token := New([]byte("secret")).Seal("context", "ann", []byte(content))
		replica := New([]byte("secret"))
		if opened, err := replica.Open("context", "ann", token); string(opened) != content || err != nil {
			t.Errorf("opened %q, %v", opened, err)
		}
		if replica.Seal("context", "ann", []byte(content)) != token || replica.Seal("context", "bob", []byte(content)) == token {
			t.Error("a token must depend on its input, and on nothing else")
		}
	}
}

func TestTokenOpensForNobodyElse(t *testing.T) {
	sealer := New([]byte("secret"))
	token := sealer.Seal("context", "ann", []byte("context 1"))
	refused := func(what string, s *Sealer, purpose, caller, token string) {
		if _, err := s.Open(purpose, caller, token); !errors.Is(err, ErrInvalid) {
			t.Errorf("%s: error = %v", what, err)
		}
	}
	refused("another secret", New([]byte("other")), "context", "ann", token)
	refused("another purpose", sealer, "state", "ann", token)
	refused("another caller", sealer, "context", "bob", token)
	refused("purpose run into caller", sealer, "contextan", "n", token)
	for at := range token {
		refused("cut short", sealer, "context", "ann", token[:at])
		refused("altered", sealer, "context", "ann", token[:at]+string(token[at]^1)+token[at+1:])
	}
}
