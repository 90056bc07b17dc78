// Package seal makes tokens that only the bridge can read, and only for the
// caller and the purpose that they were made for.
package seal

import (
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"

	"golang.org/x/crypto/chacha20poly1305"
)

// ErrInvalid is all that is said of a token that does not open.
var ErrInvalid = errors.New("it was altered, or was not issued to this caller")

// A Sealer seals and opens tokens. The same input gives the same token, so
// that a sealed id stays an id.
type Sealer struct {
	aead     cipher.AEAD
	nonceKey []byte
}

// New returns a Sealer for a secret, which every replica must share.
func New(secret []byte) *Sealer {
	aead, err := chacha20poly1305.NewX(digest(secret, []byte("cipher")))
	if err != nil {
		panic(err) // A SHA-256 sum is always a key of the right size.
	}
	return &Sealer{aead: aead, nonceKey: digest(secret, []byte("nonce"))}
}

// Seal returns a URL-safe token for content. The purpose is a constant of ours.
func (s *Sealer) Seal(purpose, caller string, content []byte) string {
	scope := scopeOf(purpose, caller)
	nonce := digest(s.nonceKey, scope, content)[:s.aead.NonceSize()]
	return base64.RawURLEncoding.EncodeToString(s.aead.Seal(nonce, nonce, content, scope))
}

// Open returns a token's content, or [ErrInvalid].
func (s *Sealer) Open(purpose, caller, token string) ([]byte, error) {
	sealed, err := base64.RawURLEncoding.Strict().DecodeString(token)
	size := s.aead.NonceSize()
	if err != nil || len(sealed) < size {
		return nil, ErrInvalid
	}
	content, err := s.aead.Open(nil, sealed[:size], sealed[size:], scopeOf(purpose, caller))
	if err != nil {
		return nil, ErrInvalid
	}
	return content, nil
}

// scopeOf has a fixed length, so that it cannot run into the content.
func scopeOf(purpose, caller string) []byte {
	sum := sha256.Sum256([]byte(purpose + "\x00" + caller))
	return sum[:]
}

func digest(key []byte, pieces ...[]byte) []byte {
	mac := hmac.New(sha256.New, key)
	for _, piece := range pieces {
		mac.Write(piece)
	}
	return mac.Sum(nil)
}
