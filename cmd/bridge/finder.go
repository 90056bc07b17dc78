package main

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"mcp-a2a-bridge/internal/auth"
	"mcp-a2a-bridge/internal/config"
	"mcp-a2a-bridge/internal/dashboard"
)

var errNoBridge = errors.New("no running bridge was found")

// A bridgeFinder finds the running bridge that a command is for.
type bridgeFinder struct {
	url, token string
	// source narrows the search to the data directory of one config.
	source config.Source
	// upstream, if set, picks among several bridges the one that has it.
	upstream string
}

// addFlags defines --url and --token. A command that does not give source its
// own flags calls addPlaceFlags too.
func (f *bridgeFinder) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&f.url, "url", "", "The bridge's `URL`; also BRIDGE_URL. By default, the one that this user runs here.")
	flags.StringVar(&f.token, "token", "", "An operator's `TOKEN`; also BRIDGE_TOKEN, which other users can't see. By default, the one in the data directory.")
}

func (f *bridgeFinder) addPlaceFlags(flags *pflag.FlagSet) {
	all := pflag.NewFlagSet("", pflag.ContinueOnError)
	f.source.AddFlags(all)
	for name, usage := range map[string]string{"config": "Use the bridge that runs with this config `FILE`.", "data-dir": "Use the bridge that has this data directory."} {
		all.Lookup(name).Usage = usage
		flags.AddFlag(all.Lookup(name))
	}
}

// find returns the bridge's URL, a token and an HTTP client that trusts it.
func (f *bridgeFinder) find() (*dashboard.Client, error) {
	address := strings.TrimSuffix(strings.TrimRight(cmp.Or(f.url, os.Getenv("BRIDGE_URL")), "/"), dashboard.Path)
	token := cmp.Or(f.token, os.Getenv("BRIDGE_TOKEN"))
	running, place, err := f.search()
	if address != "" {
		if parsed, err := url.Parse(address); err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
			return nil, exitError{errors.New("the bridge's URL must be like http://127.0.0.1:8700"), statusUsage}
		}
		literal := strings.Replace(address, "//localhost:", "//127.0.0.1:", 1)
		if at := slices.IndexFunc(running, func(n notice) bool { return n.URL == literal }); at >= 0 {
			return running[at].client(token)
		}
		return &dashboard.Client{URL: address, Token: token, HTTP: http.DefaultClient}, nil
	}
	running = prefer(running, func(n notice) bool { return slices.Contains(n.Upstreams, f.upstream) })
	running = prefer(running, func(n notice) bool { return !strings.HasPrefix(filepath.Base(n.dataDir), demoDirPrefix) })
	switch {
	case err != nil:
		return nil, exitError{err, statusUsage}
	case len(running) == 0:
		return nil, fmt.Errorf("%w in %s; start one with `bridge serve`, or name one with --data-dir, --config or --url", errNoBridge, place)
	case len(running) > 1:
		choices := ""
		for _, n := range running {
			choices += fmt.Sprintf("\n  --url %s  (%s)", n.URL, cmp.Or(strings.Join(n.Upstreams, ", "), "no upstreams of its own"))
		}
		return nil, exitError{fmt.Errorf("%d bridges are running; choose one:%s", len(running), choices), statusUsage}
	}
	return running[0].client(token)
}

// prefer returns the bridges that are likelier to be meant, or all if none is.
func prefer(running []notice, likelier func(notice) bool) []notice {
	if !slices.ContainsFunc(running, likelier) {
		return running
	}
	return slices.DeleteFunc(running, func(n notice) bool { return !likelier(n) })
}

// search looks in the config's data directory and its numbered fellows; or if
// the config names nothing, in every default one.
func (f *bridgeFinder) search() (running []notice, place string, err error) {
	cfg, err := f.source.Load()
	if err != nil {
		return nil, "", err
	}
	if place, err = cfg.DataDirectory(); err != nil {
		return nil, "", err
	}
	place, err = filepath.Abs(place)
	parent, base := filepath.Split(place)
	anywhere := cfg.DataDir == "" && len(cfg.Upstreams) == 0
	if anywhere {
		place = filepath.Clean(parent)
	}
	entries, _ := os.ReadDir(parent) // A directory that can't be read has none.
	for _, entry := range entries {
		number, related := strings.CutPrefix(entry.Name(), base+"-")
		if _, err := strconv.Atoi(number); anywhere || entry.Name() == base || related && err == nil {
			running = append(running, noticesIn(filepath.Join(parent, entry.Name()))...)
		}
	}
	return running, place, err
}

func (n notice) client(token string) (client *dashboard.Client, err error) {
	client = &dashboard.Client{URL: n.URL, Token: token}
	if token == "" {
		if client.Token, err = auth.ReadOperatorToken(n.dataDir); err != nil {
			return nil, err
		}
	}
	transport := new(http.Transport) // With no proxy: the bridge is on this machine.
	if n.Certificate != "" {
		if transport.TLSClientConfig, err = trustOnly(n.Certificate); err != nil {
			return nil, fmt.Errorf("reading the bridge's certificate: %w", err)
		}
	}
	client.HTTP = &http.Client{Transport: transport}
	return client, nil
}

// trustOnly accepts the first certificate in a file, though it was not made
// for the local address at which the bridge is reached.
func trustOnly(path string) (*tls.Config, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	block, rest := pem.Decode(content)
	for block != nil && block.Type != "CERTIFICATE" {
		block, rest = pem.Decode(rest)
	}
	if block == nil {
		return nil, fmt.Errorf("%s holds none", path)
	}
	certificate, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		return nil, err
	}
	trusted := &tls.Config{RootCAs: x509.NewCertPool()}
	trusted.RootCAs.AddCert(certificate)
	if len(certificate.DNSNames) > 0 {
		trusted.ServerName = certificate.DNSNames[0]
	}
	return trusted, nil
}
