package agentcard

import (
	"crypto"
	"crypto/x509"
	"encoding/json"
	"encoding/json/jsontext"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"

	"github.com/go-jose/go-jose/v4"

	"mcp-a2a-bridge/internal/rawjson"
)

// maxSignatures bounds the work that a card can ask for. Key rotation needs two.
const maxSignatures = 16

var signatureAlgorithms = []jose.SignatureAlgorithm{
	jose.EdDSA, jose.ES256, jose.ES384, jose.ES512, jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512,
}

// Keys are the public keys that an operator trusts to sign an agent's card.
type Keys []crypto.PublicKey

// ParseKeys reads a JWK, a JWK set, or PEM public keys and certificates.
func ParseKeys(data []byte) (Keys, error) {
	doc, err := decode(data)
	if err != nil {
		return parsePEM(data)
	}
	entries := []jsontext.Value{doc}
	if set := rawjson.Get(doc, "keys"); set != nil {
		entries = slices.Collect(rawjson.Elements(set))
	}
	var keys Keys
	for _, entry := range entries {
		var key jose.JSONWebKey
		if err := json.Unmarshal(entry, &key); err != nil {
			return nil, fmt.Errorf("not a JWK: %w", err)
		}
		if !key.IsPublic() {
			return nil, errors.New("the JWK is a private or shared key; pin the public key")
		}
		keys = append(keys, key.Key)
	}
	if keys == nil {
		return nil, errors.New("the JWK set has no keys")
	}
	return keys, nil
}

func parsePEM(data []byte) (Keys, error) {
	var keys Keys
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		var key crypto.PublicKey
		var err error
		switch block.Type {
		case "PUBLIC KEY":
			key, err = x509.ParsePKIXPublicKey(block.Bytes)
		case "RSA PUBLIC KEY":
			key, err = x509.ParsePKCS1PublicKey(block.Bytes)
		case "CERTIFICATE":
			var certificate *x509.Certificate
			if certificate, err = x509.ParseCertificate(block.Bytes); err == nil {
				key = certificate.PublicKey
			}
		default:
			err = errors.New("pin a public key or a certificate")
		}
		if err != nil {
			return nil, fmt.Errorf("PEM block %q: %w", block.Type, err)
		}
		keys = append(keys, key)
	}
	if keys == nil {
		return nil, errors.New("no key found: expected a JWK, a JWK set or PEM")
	}
	return keys, nil
}

// Verify reports why doc is not a card that one of keys signed. It never
// fetches a key that a signature points to.
func Verify(doc []byte, keys Keys) error {
	card, err := decode(doc)
	if err != nil {
		return err
	}
	signatures := slices.Collect(rawjson.Elements(rawjson.Get(card, "signatures")))
	if len(signatures) == 0 {
		return errors.New(`the card is not signed, and "keys:" pins keys for it`)
	}
	payloads, err := signedForms(card)
	if err != nil {
		return fmt.Errorf("the card has no canonical form, so its signature cannot be checked: %w", err)
	}
	for _, signature := range signatures[:min(len(signatures), maxSignatures)] {
		detached := rawjson.GetString(signature, "protected") + ".." + rawjson.GetString(signature, "signature")
		for _, payload := range payloads {
			jws, err := jose.ParseDetached(detached, payload, signatureAlgorithms)
			if err == nil && slices.ContainsFunc(keys, func(key crypto.PublicKey) bool { _, err := jws.Verify(key); return err == nil }) {
				return nil
			}
		}
	}
	return errors.New(`no key under "keys:" verifies the card's signature: it was altered, or signed with another key`)
}
