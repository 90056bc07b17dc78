package outbound

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"slices"
)

// TLS names the PEM files for connections to an upstream.
type TLS struct {
	// CAFile holds authorities to trust besides the system's.
	CAFile string
	// CertFile and KeyFile are a client certificate. They are read again for
	// each connection, so a renewed one is picked up. One file may hold both.
	CertFile, KeyFile string
}

// trust returns the config for any server.
func (t TLS) trust() (*tls.Config, error) {
	config := &tls.Config{}
	if t.CAFile == "" {
		return config, nil
	}
	authorities, err := os.ReadFile(t.CAFile)
	if err != nil {
		return nil, fmt.Errorf("reading the CA: %w", err)
	}
	if config.RootCAs, err = x509.SystemCertPool(); err != nil {
		config.RootCAs = x509.NewCertPool()
	}
	if !config.RootCAs.AppendCertsFromPEM(authorities) {
		return nil, fmt.Errorf("the CA file %s holds no PEM certificate", t.CAFile)
	}
	return config, nil
}

// identify returns trust with the client certificate added, if there is one.
func (t TLS) identify(trust *tls.Config) (*tls.Config, error) {
	if t.CertFile == "" && t.KeyFile == "" {
		return trust, nil
	}
	config := trust.Clone()
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		pair, err := tls.LoadX509KeyPair(t.CertFile, cmp.Or(t.KeyFile, t.CertFile))
		if err != nil {
			return nil, fmt.Errorf("reading the client certificate: %w", err)
		}
		return &pair, nil
	}
	_, err := config.GetClientCertificate(nil)
	return config, err
}

// onlyForNamed returns a config that ends a handshake, before the client
// certificate is shown, unless the server has proved to be a named host.
func onlyForNamed(config *tls.Config, named *origins) *tls.Config {
	config = config.Clone()
	if config.GetClientCertificate == nil {
		return config
	}
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if slices.ContainsFunc(named.all(), func(o origin) bool { return state.PeerCertificates[0].VerifyHostname(o.host) == nil }) {
			return nil
		}
		return errors.New("the client certificate is only for the hosts in the config; name this one with the endpoint setting")
	}
	return config
}

// Config returns the TLS settings for a peer that only the operator can name.
func (t TLS) Config() (*tls.Config, error) {
	trust, err := t.trust()
	if err != nil {
		return nil, err
	}
	return t.identify(trust)
}
