package outbound_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"mcp-a2a-bridge/internal/auth"
	"mcp-a2a-bridge/internal/auth/authtest"
	"mcp-a2a-bridge/internal/outbound"
	"mcp-a2a-bridge/task"
)

// A protected server wants the issuer's tokens, and says whose it got.
type protected struct {
	url     string
	issuer  *authtest.Issuer
	revoked sync.Map
}

func newProtected(t *testing.T) *protected {
	mux := http.NewServeMux()
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	p := &protected{url: server.URL + "/mcp", issuer: authtest.NewIssuer(t)}
	gate, err := auth.New(auth.Options{PublicURL: server.URL, OAuth: &auth.OAuth{Issuer: p.issuer.URL, Scopes: []string{"tools"}}})
	if err != nil {
		t.Fatal(err)
	}
	mux.HandleFunc(auth.MetadataPath+"/", gate.ServeMetadata)
	mux.Handle("/mcp", gate.Require(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		content, _ := io.ReadAll(r.Body)
		if _, revoked := p.revoked.Load(r.Header.Get("Authorization")); revoked {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		fmt.Fprintf(w, "%s %s", task.CallerFrom(r.Context()).Name, content)
	})))
	return p
}

func (p *protected) revoke(t *testing.T, u *outbound.Upstream) {
	address, _ := url.Parse(p.url)
	header, err := u.Credentials(t.Context(), address)
	if err != nil {
		t.Fatal(err)
	}
	p.revoked.Store(header.Get("Authorization"), true)
}

// callAll makes several calls at once on each upstream, all of which must run as the subject.
func (p *protected) callAll(t *testing.T, subject string, upstreams ...*outbound.Upstream) {
	t.Helper()
	var calls sync.WaitGroup
	for _, u := range upstreams {
		for range 5 {
			calls.Go(func() {
				if got, err := post(u.Client, p.url, "{}"); got != "oauth:"+subject+" {}" {
					t.Errorf("got %q, %v", got, err)
				}
			})
		}
	}
	calls.Wait()
}

func (p *protected) wantTokenRequests(t *testing.T, want int) {
	t.Helper()
	if got := p.issuer.Requests("/token"); got != want {
		t.Errorf("%d token requests, want %d", got, want)
	}
}

func (p *protected) clientCredentials(secret string) outbound.Options {
	return outbound.Options{URL: p.url, OAuth: outbound.OAuth{
		TokenURL: p.issuer.URL + "/token", ClientID: authtest.ClientID, ClientSecret: secret, Scopes: []string{"tools"}, Resource: p.url,
	}}
}

func browser(t *testing.T) func(string) {
	return func(page string) {
		if got, err := get(http.DefaultClient, page); !strings.Contains(got, "close this page") {
			t.Errorf("the browser got %q, %v", got, err)
		}
	}
}

func TestClientCredentials(t *testing.T) {
	p := newProtected(t)
	options := p.clientCredentials(authtest.ClientSecret)
	told := make(chan string, 2)
	options.OnToken = func(secrets ...string) { told <- secrets[0] }
	u := open(t, options)
	p.wantTokenRequests(t, 0)

	p.callAll(t, authtest.ClientID, u)
	p.wantTokenRequests(t, 1)
	p.revoked.Store("Bearer "+<-told, true)
	p.callAll(t, authtest.ClientID, u)
	p.wantTokenRequests(t, 2)
}

func TestRefusedClientCredentialsSayWhyAndDoNotFloodTheIssuer(t *testing.T) {
	p := newProtected(t)
	u := open(t, p.clientCredentials("wrong-secret"))
	const calls = 200
	for range calls {
		_, err := post(u.Client, p.url, "{}")
		if err == nil || !strings.Contains(err.Error(), "invalid_client") || strings.Contains(err.Error(), "wrong-secret") {
			t.Fatalf("got %v", err)
		}
	}
	if got := p.issuer.Requests("/token"); got >= calls {
		t.Errorf("%d token requests", got)
	}
}

func TestLoginIsPickedUpAndRefreshedOnceForAllBridges(t *testing.T) {
	for name, client := range map[string]outbound.OAuth{
		"registered": {},
		"configured": {ClientID: authtest.ClientID, ClientSecret: authtest.ClientSecret},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProtected(t)
			options := outbound.Options{URL: p.url, OAuth: client, LoginDir: filepath.Join(t.TempDir(), "logins")}
			running := open(t, options)
			if got, _ := post(running.Client, p.url, "{}"); !strings.Contains(got, "UNAUTHENTICATED") {
				t.Fatalf("before the sign-in: %q", got)
			}
			if err := open(t, options).Login(t.Context(), browser(t)); err != nil {
				t.Fatal(err)
			}
			later := open(t, options)
			p.callAll(t, authtest.User, running, later)
			for refreshes := 1; refreshes <= 2; refreshes++ {
				p.revoke(t, running)
				p.callAll(t, authtest.User, running, later)
				p.wantTokenRequests(t, 1+refreshes)
			}

			files, _ := filepath.Glob(filepath.Join(options.LoginDir, "*.json"))
			if info, err := os.Stat(files[0]); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
				t.Errorf("the file: %v, %v", info, err)
			}
			if options.URL += "/other"; open(t, options).HasCredentials() {
				t.Error("another server has the sign-in")
			}
		})
	}
}

func TestAnExpiredLoginIsRefreshedOrSaysWhatToRun(t *testing.T) {
	p := newProtected(t)
	options := outbound.Options{Name: "desk", URL: p.url, LoginDir: t.TempDir()}
	p.issuer.SetLifetime(-time.Minute)
	if err := open(t, options).Login(t.Context(), browser(t)); err != nil {
		t.Fatal(err)
	}
	p.issuer.SetLifetime(time.Hour)
	p.issuer.SetDown(true)
	u := open(t, options)
	if _, err := post(u.Client, p.url, "{}"); err == nil || !strings.Contains(err.Error(), "bridge login desk") {
		t.Errorf("got %v", err)
	}
	p.issuer.SetDown(false)
	p.callAll(t, authtest.User, u)
}

func TestLoginChecksTheAnswer(t *testing.T) {
	for want, answer := range map[string]string{"issuer": "code=c&iss=http://other.test", "access_denied": "error=access_denied"} {
		p := newProtected(t)
		options := outbound.Options{URL: p.url, LoginDir: t.TempDir()}
		err := open(t, options).Login(t.Context(), func(page string) {
			address, _ := url.Parse(page)
			back := address.Query().Get("redirect_uri") + "?" + answer + "&state="
			if got, _ := get(http.DefaultClient, back+"stale"); !strings.Contains(got, "not the sign-in") {
				t.Errorf("another state got %q", got)
			}
			browser(t)(back + address.Query().Get("state"))
		})
		if err == nil || !strings.Contains(err.Error(), want) || open(t, options).HasCredentials() {
			t.Errorf("got %v, want a word on %s", err, want)
		}
		p.wantTokenRequests(t, 0)
	}
}

func TestLoginsMetadataGoesThroughTheGuard(t *testing.T) {
	fake := newFakeNet(t, map[string][]string{"issuer.test": {"10.0.0.1"}})
	fake.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"resource":"http://127.0.0.1/mcp","authorization_servers":["https://issuer.test"]}`)
	}))
	defer fake.server.Close()
	u := open(t, outbound.Options{URL: "http://127.0.0.1/mcp", LoginDir: t.TempDir(), Network: fake.network()})
	err := u.Login(t.Context(), func(string) { t.Error("a page was opened") })
	if !strings.Contains(fmt.Sprint(err), outbound.ErrAddressRefused.Error()) {
		t.Errorf("got %v", err)
	}
}
