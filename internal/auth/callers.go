package auth

import (
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"

	"mcp-a2a-bridge/task"
)

// Callers that the operator did not name have a colon in their names, which no
// named caller may have. So none can pose as another.
const (
	// LocalOperator is whoever holds the token in the data directory.
	LocalOperator = "local:operator"

	oauthPrefix       = "oauth:"
	certificatePrefix = "cert:"
)

// A Caller is one that the operator named, and the ways to be known as it.
type Caller struct {
	Name  string
	Token string
	// Subject is the "sub" of an OAuth token.
	Subject string
	// Certificate is a client certificate's URI, DNS name, email address,
	// common name, or whole subject, as in CN=job,O=Acme.
	Certificate string
	Operator    bool
}

// A directory finds named callers by their credentials.
type directory struct {
	// byToken is keyed by digest, so a lookup's time says nothing about any token.
	byToken       map[[sha256.Size]byte]task.Caller
	bySubject     map[string]task.Caller
	byCertificate map[string]task.Caller
}

func newDirectory(options *Options) (*directory, error) {
	d := &directory{
		byToken:       map[[sha256.Size]byte]task.Caller{},
		bySubject:     map[string]task.Caller{},
		byCertificate: map[string]task.Caller{},
	}
	if options.OperatorToken != "" {
		d.byToken[digest(options.OperatorToken)] = task.Caller{Name: LocalOperator, Operator: true}
	}
	for _, named := range options.Callers {
		if err := d.add(named, options); err != nil {
			return nil, fmt.Errorf("caller %q %w", named.Name, err)
		}
	}
	return d, nil
}

func (d *directory) add(named Caller, options *Options) error {
	caller, token := task.Caller{Name: named.Name, Operator: named.Operator}, strings.TrimSpace(named.Token)
	switch {
	case named.Name == "" || strings.Contains(named.Name, ":"):
		return errors.New("needs a name without a colon")
	case token == "" && named.Subject == "" && named.Certificate == "":
		return errors.New("has no token, subject or certificate to be known by")
	case named.Subject != "" && options.OAuth == nil:
		return errors.New("has a subject, but oauth is not configured")
	case named.Certificate != "" && !options.ClientCertificates:
		return errors.New("has a certificate, but no client CA is configured")
	}
	return errors.Join(
		claim(d.byToken, digest(token), token != "", caller, "token"),
		claim(d.bySubject, named.Subject, named.Subject != "", caller, "subject"),
		claim(d.byCertificate, named.Certificate, named.Certificate != "", caller, "certificate"),
	)
}

func claim[K comparable](index map[K]task.Caller, key K, given bool, caller task.Caller, what string) error {
	if other, taken := index[key]; taken {
		return fmt.Errorf("has the same %s as %q", what, other.Name)
	}
	if given {
		index[key] = caller
	}
	return nil
}

func digest(token string) [sha256.Size]byte { return sha256.Sum256([]byte(token)) }

// forCertificate returns the caller behind a verified certificate, and whether
// the operator named it. One that bears no name is the zero Caller.
func (d *directory) forCertificate(leaf *x509.Certificate) (task.Caller, bool) {
	var names []string
	for _, uri := range leaf.URIs {
		names = append(names, uri.String())
	}
	if leaf.Subject.CommonName != "" {
		names = append(names, leaf.Subject.CommonName)
	}
	names = slices.Concat(names, leaf.DNSNames, leaf.EmailAddresses)
	if subject := leaf.Subject.String(); subject != "" {
		names = append(names, subject)
	}
	for _, name := range names {
		if caller, named := d.byCertificate[name]; named {
			return caller, true
		}
	}
	if len(names) == 0 {
		return task.Caller{}, false
	}
	return task.Caller{Name: certificatePrefix + names[0]}, false
}
