package outbound_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"

	"mcp-a2a-bridge/internal/auth/authtest"
	"mcp-a2a-bridge/internal/outbound"
)

// echo describes each request, or with /NNN?to=URL redirects it.
func echo(w http.ResponseWriter, r *http.Request) {
	var status int
	if _, err := fmt.Sscanf(r.URL.Path, "/%d", &status); err == nil {
		http.Redirect(w, r, r.URL.Query().Get("to"), status)
		return
	}
	content, _ := io.ReadAll(r.Body)
	parts := []string{r.Method, string(content)}
	for _, name := range []string{"Content-Type", "Authorization", "X-Key", "Mcp-Session-Id", "Referer", "Accept-Encoding"} {
		parts = append(parts, r.Header.Get(name))
	}
	if r.TLS != nil && len(r.TLS.PeerCertificates) > 0 {
		parts = append(parts, r.TLS.PeerCertificates[0].Subject.CommonName)
	}
	fmt.Fprint(w, strings.Join(strings.Fields(strings.Join(parts, " ")), " "))
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func serveTLS(t *testing.T, certificate authtest.Certificate) string {
	server := httptest.NewUnstartedServer(http.HandlerFunc(echo))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate.Certificate}, ClientAuth: tls.RequestClientCert}
	server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.URL
}

func TestCredentialsGoOnlyToNamedOrigins(t *testing.T) {
	home, endpoint, other := serve(t, echo), serve(t, echo), serve(t, echo)
	u := open(t, outbound.Options{
		URL: strings.Replace(home, "//", "//user:password@", 1) + "?key=in-query", Endpoint: endpoint,
		Headers: map[string]string{"x-key": "key\n", "Content-Type": "text/mine"},
	})
	const signed = "POST {} application/json Basic dXNlcjpwYXNzd29yZA== key"
	for address, want := range map[string]string{home: signed, endpoint: signed, other: "POST {} application/json"} {
		if got, err := post(u.Client, address, "{}"); got != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
		socket, _ := url.Parse(strings.Replace(address, "http", "ws", 1))
		if header, err := u.Credentials(t.Context(), socket); err != nil || (header.Get("X-Key") == "key") != (want == signed) {
			t.Errorf("Credentials gave %v, %v where HTTP has %q", header, err, want)
		}
	}
	if !u.HasCredentials() {
		t.Error("HasCredentials is false")
	}
	for _, secret := range []string{"password", "dXNlcjpwYXNzd29yZA==", "key=in-query"} {
		if !slices.Contains(u.Secrets(), secret) {
			t.Errorf("Secrets lacks %q", secret)
		}
	}
}

func TestWithNothingToAddTheClientIsABareTransport(t *testing.T) {
	u := open(t, outbound.Options{URL: "http://127.0.0.1:1"})
	if _, bare := u.Client.Transport.(interface{ Clone() *http.Transport }); !bare || u.HasCredentials() || u.Client.Timeout != 0 {
		t.Errorf("got a %T, credentials %v, timeout %v", u.Client.Transport, u.HasCredentials(), u.Client.Timeout)
	}
}

func TestFieldRedirectOnTheSameOriginKeepsBodyAndCredentials(t *testing.T) {
	home := serve(t, echo)
	u := open(t, outbound.Options{URL: home, Headers: map[string]string{"X-Key": "key"}})
	const whole = "POST {} application/json key"
	for path, want := range map[string]string{
		"/307?to=/mcp/": whole, "/308?to=/mcp/": whole, "/301?to=/mcp/": whole, "/302?to=/307?to=/mcp/": whole,
		"/303?to=/result": "GET key", "/303?to=/302?to=/result": "GET key", // the call has run
	} {
		if got, err := post(u.Client, home+path, "{}"); got != want {
			t.Errorf("%s: got %q, %v; want %q", path, got, err, want)
		}
	}
	if _, err := get(u.Client, home+"/307?to="+strings.Repeat("/307?to=", 9)); err == nil || !strings.Contains(err.Error(), "redirects") {
		t.Errorf("a long chain: %v", err)
	}
}

func TestFieldRedirectNeverGoesDownToHTTP(t *testing.T) {
	authority := authtest.NewAuthority(t)
	home, plain := serveTLS(t, authority.Issue("home")), serve(t, echo)
	u := open(t, outbound.Options{URL: home, Endpoint: plain, TLS: outbound.TLS{CAFile: authority.File}})
	if _, err := get(u.Client, home+"/307?to="+plain); err == nil || !strings.Contains(err.Error(), "down to "+plain) {
		t.Errorf("got %v", err)
	}
}

func TestARedirectElsewhereCarriesNothing(t *testing.T) {
	home, other := serve(t, echo), serve(t, echo)
	u := open(t, outbound.Options{URL: home, Headers: map[string]string{"X-Key": "key", "Authorization": "Bearer token"}})

	request, _ := http.NewRequest(http.MethodGet, home+"/302?to="+other, nil)
	request.Header.Set("Mcp-Session-Id", "session")
	if got, err := body(u.Client.Do(request)); got != "GET" {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := post(u.Client, home+"/307?to="+other, "{}"); err == nil || !strings.Contains(err.Error(), "another origin") {
		t.Errorf("a call: %v", err)
	}
}

func TestTheClientCertificateGoesOnlyToNamedHosts(t *testing.T) {
	authority := authtest.NewAuthority(t)
	home, other, client := serveTLS(t, authority.Issue("localhost")), serveTLS(t, authority.Issue("other")), authority.Issue("bridge")
	home = strings.Replace(home, "127.0.0.1", "localhost", 1)
	u := open(t, outbound.Options{URL: home, TLS: outbound.TLS{CAFile: authority.File, CertFile: client.CertFile, KeyFile: client.KeyFile}})

	for address, want := range map[string]string{home: "GET bridge", other: "GET"} {
		if got, err := get(u.Client, address); got != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
	own := &http.Client{Transport: &http.Transport{TLSClientConfig: u.TLS, DialContext: u.DialContext, DisableKeepAlives: true, DisableCompression: true}}
	if got, err := get(own, home); got != "GET bridge" {
		t.Errorf("with the TLS config: %q, %v", got, err)
	}
	if got, err := get(own, other); err == nil {
		t.Errorf("with the TLS config, another host got %q", got)
	}
	if _, err := get(open(t, outbound.Options{URL: home}).Client, home); err == nil {
		t.Error("the server was trusted without its CA")
	}
}

func TestBadOptionsAreNamedWithoutTheirSecrets(t *testing.T) {
	const good = "https://agent.test"
	for want, options := range map[string]outbound.Options{
		"the url":            {URL: "https://user:secret word@agent.test"},
		"the endpoint":       {URL: good, Endpoint: "ftp://user:secret@agent.test"},
		"X-Key":              {URL: good, Headers: map[string]string{"X-Key": "secret\nmore"}},
		"header's name":      {URL: good, Headers: map[string]string{"X-Key: secret": ""}},
		"token URL":          {URL: good, OAuth: outbound.OAuth{TokenURL: "token?secret"}},
		"client id":          {URL: good, OAuth: outbound.OAuth{TokenURL: good}},
		"cannot allow":       {URL: good, Allow: []string{"10.0.0.0/99"}},
		"CA":                 {URL: good, TLS: outbound.TLS{CAFile: "upstream_test.go"}},
		"client certificate": {URL: good, TLS: outbound.TLS{CertFile: "missing.pem"}},
	} {
		if _, err := outbound.New(options); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want a word on %s", err, want)
		}
	}
}
