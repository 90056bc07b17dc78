package outbound_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"mcp-a2a-bridge/internal/outbound"
)

// A fakeNet has made-up names and addresses, all of which lead to one test server.
type fakeNet struct {
	server *httptest.Server

	mu      sync.Mutex
	names   map[string][]string // the answers in turn; the last one stays
	dialled []string
}

func newFakeNet(t *testing.T, names map[string][]string) *fakeNet {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Connection", "close")
		if to := r.FormValue("redirect"); to != "" {
			http.Redirect(w, r, to, http.StatusTemporaryRedirect)
		}
		_, _ = io.WriteString(w, r.Header.Get("X-Key"))
	}))
	t.Cleanup(server.Close)
	return &fakeNet{server: server, names: names}
}

func (n *fakeNet) network() outbound.Network {
	return outbound.Network{Resolve: n.resolve, Dial: n.dial, Proxy: http.ProxyURL(nil)}
}

func (n *fakeNet) resolve(_ context.Context, _, host string) ([]netip.Addr, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	answers := n.names[host]
	if len(answers) == 0 {
		return nil, &net.DNSError{Err: "no such host", Name: host, IsNotFound: true}
	}
	if len(answers) > 1 {
		n.names[host] = answers[1:]
	}
	var addrs []netip.Addr
	for text := range strings.FieldsSeq(answers[0]) {
		addrs = append(addrs, netip.MustParseAddr(text))
	}
	return addrs, nil
}

func (n *fakeNet) dial(ctx context.Context, network, address string) (net.Conn, error) {
	host, _, _ := net.SplitHostPort(address)
	addr, err := netip.ParseAddr(host)
	if err != nil {
		addrs, err := n.resolve(ctx, "ip", host)
		if err != nil {
			return nil, err
		}
		addr = addrs[0]
	}
	n.mu.Lock()
	n.dialled = append(n.dialled, addr.String())
	n.mu.Unlock()
	conn, err := new(net.Dialer).DialContext(ctx, network, n.server.Listener.Addr().String())
	return disguised{conn, net.TCPAddrFromAddrPort(netip.AddrPortFrom(addr, 0))}, err
}

func (n *fakeNet) reached() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.dialled)
}

type disguised struct {
	net.Conn
	remote net.Addr
}

func (d disguised) RemoteAddr() net.Addr { return d.remote }

func open(t *testing.T, options outbound.Options) *outbound.Upstream {
	t.Helper()
	u, err := outbound.New(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(u.Close)
	return u
}

func body(response *http.Response, err error) (string, error) {
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	return string(content), err
}

func get(client *http.Client, address string) (string, error) {
	return body(client.Get(address))
}

func post(client *http.Client, address, content string) (string, error) {
	return body(client.Post(address, "application/json", strings.NewReader(content)))
}

func TestPeersReachOnlyTheOperatorsKindOfRange(t *testing.T) {
	const public = "203.0.113.1"
	type row struct {
		operator, peer, allow string
		reached               bool
	}
	rows := []row{
		{public, "203.0.113.2", "", true},
		{public, "2001:db8::1", "", true},
		{public, "64:ff9b::203.0.113.2", "", true},
		{"127.0.0.1", "::1", "", true},
		{"127.0.0.1", "10.0.0.1", "", false},
		{"127.0.0.1", "64:ff9b::127.0.0.1", "", false},
		{"10.0.0.1", "192.168.1.1", "", true},
		{"10.0.0.1", "127.0.0.1", "", false},
		{"10.0.0.1", "169.254.1.1", "", false},
		{"100.64.0.1", "100.64.0.2", "", true},
		{public + " 10.0.0.1", "10.0.0.2", "", false},
		{public, "10.1.2.3", "10.1.0.0/16", true},
		{public, "::ffff:10.1.2.3", "10.1.2.3", true},
		{public, "10.2.0.1", "10.1.0.0/16", false},
		{public, "10.1.2.3", "PEER.test", true},
		{public, "10.1.2.3", "*.test", true},
		{public, "10.1.2.3", "*.peer.test", false},
	}
	for peer := range strings.FieldsSeq(`127.0.0.1 127.9.9.9 ::1 ::ffff:127.0.0.1 0.0.0.0 :: 0.1.2.3 10.0.0.1 172.16.0.1 192.168.0.1
		fd12::1 169.254.1.1 fe80::1%eth0 100.64.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 2002:a00:1:: ::10.0.0.1 224.0.0.1 ff02::1 255.255.255.255`) {
		rows = append(rows, row{public, peer, "", false})
	}
	for _, r := range rows {
		t.Run(r.operator+" to "+r.peer+" "+r.allow, func(t *testing.T) {
			fake := newFakeNet(t, map[string][]string{"agent.test": {r.operator}, "peer.test": {r.peer}})
			u := open(t, outbound.Options{URL: "http://agent.test", Allow: strings.Fields(r.allow), Network: fake.network()})

			_, httpErr := get(u.Client, "http://peer.test/")
			conn, dialErr := u.DialContext(t.Context(), "tcp", "peer.test:50051")
			if dialErr == nil {
				conn.Close()
			}
			for _, err := range []error{httpErr, dialErr} {
				if r.reached && err != nil || !r.reached && !errors.Is(err, outbound.ErrAddressRefused) {
					t.Errorf("got %v, want reached = %v", err, r.reached)
				}
			}
			if !r.reached && len(fake.reached()) > 0 {
				t.Errorf("dialled %v", fake.reached())
			}
		})
	}
}

func TestOnlyTheVettedAddressIsDialled(t *testing.T) {
	fake := newFakeNet(t, map[string][]string{"peer.test": {"10.0.0.1 203.0.113.2", "127.0.0.1"}})
	u := open(t, outbound.Options{URL: "http://203.0.113.1", Network: fake.network()})
	if _, err := get(u.Client, "http://peer.test"); err != nil {
		t.Fatal(err)
	}
	if _, err := get(u.Client, "http://peer.test"); !errors.Is(err, outbound.ErrAddressRefused) {
		t.Errorf("after the name moved to loopback: %v", err)
	}
	if got := fake.reached(); !slices.Equal(got, []string{"203.0.113.2"}) {
		t.Errorf("dialled %v", got)
	}
}

func TestAPublicUpstreamCannotMoveItselfHome(t *testing.T) {
	fake := newFakeNet(t, map[string][]string{"agent.test": {"203.0.113.1", "10.0.0.1"}})
	u := open(t, outbound.Options{URL: "http://agent.test", Network: fake.network()})
	for _, to := range []string{"http://10.0.0.2/", "http://agent.test:8080/"} {
		if _, err := get(u.Client, "http://agent.test/?redirect="+to); !errors.Is(err, outbound.ErrAddressRefused) {
			t.Errorf("a redirect to %s: %v", to, err)
		}
	}
}

func TestAProxyIsNoWayRoundTheGuard(t *testing.T) {
	fake := newFakeNet(t, map[string][]string{"inside.test": {"10.0.0.2"}, "peer.test": {"203.0.113.2"}})
	network := fake.network()
	network.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: "10.9.9.9:3128"})
	u := open(t, outbound.Options{URL: "http://agent.test", Allow: []string{"friend.test"}, Network: network})

	for _, address := range []string{"http://agent.test", "http://friend.test", "http://peer.test"} {
		if _, err := get(u.Client, address); err != nil {
			t.Fatal(err)
		}
	}
	for _, address := range []string{"http://inside.test", "http://10.9.9.9:3128"} {
		if _, err := get(u.Client, address); !errors.Is(err, outbound.ErrAddressRefused) {
			t.Errorf("%s: %v", address, err)
		}
	}
	if got, want := fake.reached(), []string{"10.9.9.9", "10.9.9.9", "203.0.113.2"}; !slices.Equal(got, want) {
		t.Errorf("dialled %v, want %v", got, want)
	}
}

func TestACardFilesEndpointIsTheOperators(t *testing.T) {
	fake := newFakeNet(t, map[string][]string{"one.test": {"10.0.0.1"}, "two.test": {"10.0.0.2"}})
	file := filepath.Join(t.TempDir(), "card.json")
	u := open(t, outbound.Options{URL: file, Headers: map[string]string{"X-Key": "key"}, Network: fake.network()})

	for _, endpoint := range []string{"http://one.test/rpc", "http://two.test/rpc"} {
		if err := os.WriteFile(file, []byte(`{"name":"a","skills":[],"url":"`+endpoint+`"}`), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := get(u.Client, endpoint); got != "key" {
			t.Errorf("%s got %q, %v", endpoint, got, err)
		}
	}
	if got, err := get(u.Client, "http://one.test/rpc"); got != "" || err != nil {
		t.Errorf("the endpoint that left the card got %q, %v", got, err)
	}
	if _, err := get(u.Client, "http://127.0.0.2/"); !errors.Is(err, outbound.ErrAddressRefused) {
		t.Errorf("loopback: %v", err)
	}
}

func TestWebhooks(t *testing.T) {
	fake := newFakeNet(t, map[string][]string{"hook.test": {"203.0.113.2"}, "later.test": {"203.0.113.2", "10.0.0.1"}})
	hooks, err := outbound.NewWebhooks([]string{"192.168.7.0/24"}, fake.network())
	if err != nil {
		t.Fatal(err)
	}
	for address, good := range map[string]bool{
		"https://hook.test/a": true, "http://192.168.7.1": true, "https://new.test": true, "http://later.test": true,
		"http://10.0.0.1/?key=secret": false, "http://[::1]": false, "file:///x": false, "hook.test": false,
	} {
		if err := hooks.Check(t.Context(), address); (err == nil) != good || err != nil && strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: %v", address, err)
		}
	}
	if _, err := post(hooks.Client, "http://later.test", "{}"); !errors.Is(err, outbound.ErrAddressRefused) {
		t.Errorf("a name that moved after the check: %v", err)
	}
	if _, err := post(hooks.Client, "http://hook.test/?redirect=http://192.168.7.1", "{}"); err != nil {
		t.Error(err)
	}
	if got := fake.reached(); !slices.Equal(got, []string{"203.0.113.2"}) {
		t.Errorf("dialled %v", got)
	}
}
