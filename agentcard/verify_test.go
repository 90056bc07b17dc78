package agentcard_test

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2acrypto"
	"github.com/go-jose/go-jose/v4"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/rawjson"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newEd25519() ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed([]byte(rand.Text() + rand.Text())[:ed25519.SeedSize])
}

func signWithSDK(t *testing.T, card string, key crypto.Signer) string {
	signer := must(a2acrypto.NewSigner(a2acrypto.SignerConfig{PrivateKey: key, KeyID: "one"}))
	signature := must(json.Marshal(must(signer.Sign(t.Context(), []byte(card)))))
	return string(rawjson.Set([]byte(card), "signatures", []byte("["+string(signature)+"]")))
}

func TestPinnedKeysInEachForm(t *testing.T) {
	other := string(must(json.Marshal(jose.JSONWebKey{Key: newEd25519().Public()})))
	for _, key := range []crypto.Signer{newEd25519(), must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), must(rsa.GenerateKey(rand.Reader, 2048))} {
		signed := signWithSDK(t, cardWith(`,"securitySchemes":{}`), key)
		jwk := string(must(json.Marshal(jose.JSONWebKey{Key: key.Public()})))
		asPEM := pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: must(x509.MarshalPKIXPublicKey(key.Public()))})
		for _, form := range []string{jwk, `{"keys":[` + other + "," + jwk + `]}`, string(asPEM)} {
			equal(t, "verdict with "+form, agentcard.Verify([]byte(signed), must(agentcard.ParseKeys([]byte(form)))), nil)
		}
		wantError(t, agentcard.Verify([]byte(signed), must(agentcard.ParseKeys([]byte(other)))), "another key")
	}
	for form, want := range map[string]string{
		"hello":       "no key found",
		`{"keys":[]}`: "no keys",
		`{"kty":"?"}`: "not a JWK",
		string(must(json.Marshal(jose.JSONWebKey{Key: newEd25519()}))): "pin the public key",
	} {
		_, err := agentcard.ParseKeys([]byte(form))
		wantError(t, err, want)
	}
}

func TestUnsignedOrAlteredCardIsRefused(t *testing.T) {
	key := newEd25519()
	signed := signWithSDK(t, cardWith(""), key)
	finder := agentcard.Finder{Keys: agentcard.Keys{key.Public()}}
	for doc, want := range map[string]string{
		cardWith(""): "not signed",
		strings.Replace(signed, "travel.test", "other.test", 1):                        "altered",
		strings.Replace(signed, `{`, `{"supported_interfaces":[{"url":"/other"}],`, 1): "altered",
		strings.Replace(signed, `{`, `{"url":"https://other.test",`, 1):                "no canonical form",
		cardWith(`,"signatures":[{"protected":"eyJhbGciOiJub25lIn0","signature":""}]`): "altered",
	} {
		_, err := finder.Find(t.Context(), site(t, map[string]string{"/card.json": doc})+"/card.json")
		wantError(t, err, want)
	}
	_, err := finder.Find(t.Context(), site(t, map[string]string{"/card.json": signed})+"/card.json")
	equal(t, "verdict on the signed card", err, nil)
}

func TestSignatureLeavesOutDefaultValues(t *testing.T) {
	const (
		served = `{"skills": [{"id": "a", "tags": [], "examples": [ ]}], "name": "A", "description": "",
			"securitySchemes": {"m": {"mtlsSecurityScheme": {"description": ""}}},
			"capabilities": {"streaming": false, "extensions": [{"uri": "urn:x", "required": false, "params": {"fields": []}}]}}`
		canonical = `{"capabilities":{"extensions":[{"params":{"fields":[]},"uri":"urn:x"}],"streaming":false},"description":"","name":"A",` +
			`"securitySchemes":{"m":{"mtlsSecurityScheme":{}}},"skills":[{"id":"a","tags":[]}]}`
		asJavaScriptSigns = `{"capabilities":{"extensions":[{"uri":"urn:x"}],"streaming":false},"name":"A","skills":[{"id":"a"}]}`
	)
	key, encode := newEd25519(), base64.RawURLEncoding.EncodeToString
	protected := encode([]byte(`{"alg":"EdDSA","typ":"JOSE","kid":"one"}`))
	for _, payload := range []string{canonical, asJavaScriptSigns} {
		signature := encode(ed25519.Sign(key, []byte(protected+"."+encode([]byte(payload)))))
		doc := rawjson.Set([]byte(served), "signatures", []byte(`[{},{"protected":"`+protected+`","signature":"`+signature+`"}]`))
		equal(t, "verdict", agentcard.Verify(doc, agentcard.Keys{key.Public()}), nil)
		wantError(t, agentcard.Verify(rawjson.Set(doc, "Skills", []byte("[]")), agentcard.Keys{key.Public()}), "altered")
	}
}
