package auth

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"os"
	"sync"

	"github.com/cespare/xxhash/v2"
)

// TLS names the listener's PEM files.
type TLS struct {
	// CertFile may hold the key too.
	CertFile, KeyFile string
	// ClientCAFile has client certificates verified. None is demanded in the
	// handshake, so that probes and callers with tokens still get in.
	ClientCAFile string
}

// ServerTLS returns a listener's config, which picks up its files when they
// change. It keeps the last good ones meanwhile, and tells the logger why.
func ServerTLS(files TLS, logger *slog.Logger) (*tls.Config, error) {
	files.KeyFile = cmp.Or(files.KeyFile, files.CertFile)
	var mu sync.Mutex
	version := files.version()
	current, err := files.load()
	if err != nil {
		return nil, err
	}
	config := current.Clone()
	config.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) {
		latest := files.version()
		mu.Lock()
		defer mu.Unlock()
		if latest == version {
			return current, nil
		}
		version = latest
		if renewed, err := files.load(); err != nil {
			logger.Warn("keeping the old TLS certificate", "error", err)
		} else {
			current = renewed
		}
		return current, nil
	}
	return config, nil
}

// version changes when any of the files does. It goes by content: keys of one
// kind have one size, and a copy may keep its time.
func (t TLS) version() (version [3]uint64) {
	for i, path := range []string{t.CertFile, t.KeyFile, t.ClientCAFile} {
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
			continue // A pipe can be read only once.
		}
		if content, err := os.ReadFile(path); err == nil {
			version[i] = xxhash.Sum64(content)
		}
	}
	return version
}

func (t TLS) load() (*tls.Config, error) {
	pair, err := tls.LoadX509KeyPair(t.CertFile, t.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("reading the TLS certificate %s and its key: %w", t.CertFile, err)
	}
	config := &tls.Config{Certificates: []tls.Certificate{pair}, NextProtos: []string{"h2", "http/1.1"}}
	if t.ClientCAFile == "" {
		return config, nil
	}
	authorities, err := os.ReadFile(t.ClientCAFile)
	if err != nil {
		return nil, fmt.Errorf("reading the client CA: %w", err)
	}
	config.ClientAuth, config.ClientCAs = tls.VerifyClientCertIfGiven, x509.NewCertPool()
	if !config.ClientCAs.AppendCertsFromPEM(authorities) {
		return nil, fmt.Errorf("the client CA file %s holds no PEM certificate", t.ClientCAFile)
	}
	return config, nil
}
