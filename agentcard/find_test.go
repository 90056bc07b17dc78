package agentcard_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"mcp-a2a-bridge/agentcard"
)

// site serves a body, or a status given as digits, at each path.
func site(t *testing.T, pages map[string]string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		page, found := pages[r.URL.Path]
		if status, err := strconv.Atoi(page); err == nil {
			w.WriteHeader(status)
		} else if found {
			_, _ = io.WriteString(w, page)
		} else {
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestFieldCardUnderPrefixOrOrigin(t *testing.T) {
	places := []string{"/a2a/.well-known/agent-card.json", "/a2a/.well-known/agent.json", "/.well-known/agent-card.json", "/.well-known/agent.json"}
	for i, want := range places {
		pages := map[string]string{"/a2a": "405", "/a2a/": "<html>"}
		for _, place := range places[i:] {
			pages[place] = cardWith("")
		}
		for _, given := range []string{"/a2a", "/a2a/"} {
			doc, err := agentcard.Finder{}.Find(t.Context(), site(t, pages)+given)
			if err != nil {
				t.Fatal(err)
			}
			equal(t, "place", doc.URL.Path, want)
		}
	}
}

func TestFieldMissListsEachURL(t *testing.T) {
	base := site(t, map[string]string{"/a2a": "405", "/.well-known/agent.json": "<html>"})
	_, err := agentcard.Finder{}.Find(t.Context(), strings.Replace(base, "//", "//me:hunter2@", 1)+"/a2a?key=hunter2")
	wantError(t, err, base+"/a2a/.well-known/agent-card.json (404)", base+"/a2a/.well-known/agent.json (404)", base+"/a2a (405)",
		base+"/.well-known/agent-card.json (404)", "web page", "give the card's own URL")
	if strings.Contains(err.Error(), "hunter2") {
		t.Errorf("the error shows a secret: %v", err)
	}
}

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestFieldCardAtAVendorsPath(t *testing.T) {
	base := site(t, map[string]string{"/v1/card": cardWith(""), "/agents/7": cardWith(""), "/.well-known/agent-card.json": cardWith(`,"name":"Other"`)})
	for _, given := range []string{base + "/v1/card?api-version=3", base + "/agents/7"} {
		var last string
		client := &http.Client{Transport: transportFunc(func(r *http.Request) (*http.Response, error) {
			last = r.URL.String()
			return http.DefaultTransport.RoundTrip(r)
		})}
		doc, err := agentcard.Finder{Client: client}.Find(t.Context(), given)
		if err != nil {
			t.Fatal(err)
		}
		equal(t, "card and request", []string{doc.Card.Name, last}, []string{"Travel", given})
	}
}

func TestAgentInTroubleIsNotMistakenForItsNeighbour(t *testing.T) {
	for _, status := range []string{"429", "500", "503"} {
		base := site(t, map[string]string{"/a2a/.well-known/agent-card.json": status, "/.well-known/agent-card.json": cardWith("")})
		_, err := agentcard.Finder{}.Find(t.Context(), base+"/a2a")
		wantError(t, err, "("+status+")")
	}
}

func TestFindSaysWhatToDo(t *testing.T) {
	base := site(t, map[string]string{"/locked.json": "401", "/big.json": cardWith("")})
	_, err := agentcard.Finder{}.Find(t.Context(), base+"/locked.json")
	wantError(t, err, "(401)", "credentials")
	_, err = agentcard.Finder{MaxSize: 100}.Find(t.Context(), base+"/big.json")
	wantError(t, err, "limit of 100 bytes")
	_, err = agentcard.Finder{}.Find(t.Context(), filepath.Join(t.TempDir(), "absent.json"))
	wantError(t, err, "absent.json", "https://")

	refused := errors.New("connection refused")
	down := &http.Client{Transport: transportFunc(func(*http.Request) (*http.Response, error) { return nil, refused })}
	_, err = agentcard.Finder{Client: down}.Find(t.Context(), base+"/a2a?key=hunter2")
	if failure, ok := errors.AsType[*agentcard.FindError](err); !ok || len(failure.Attempts) != 1 || !errors.Is(err, refused) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("error = %v, want one attempt, with its cause and no query", err)
	}
}

func TestRefreshIsConditional(t *testing.T) {
	var version, bodies atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		tag := strconv.Quote(strconv.Itoa(int(version.Load())))
		w.Header().Set("ETag", tag)
		w.Header().Set("Cache-Control", "public, max-age=90")
		if r.Header.Get("If-None-Match") == tag {
			w.WriteHeader(http.StatusNotModified)
			return
		}
		bodies.Add(1)
		_, _ = io.WriteString(w, cardWith(`,"version":`+tag))
	}))
	defer server.Close()
	file := filepath.Join(t.TempDir(), "card.json")
	save := func() {
		if err := os.WriteFile(file, []byte(cardWith(`,"version":`+strconv.Itoa(int(version.Load())))), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	var finder agentcard.Finder
	for location, maxAge := range map[string]time.Duration{server.URL: 90 * time.Second, file: 0} {
		version.Store(0)
		save()
		first := must(finder.Find(t.Context(), location))
		equal(t, "max age", first.MaxAge, maxAge)
		equal(t, "same card while unchanged", must(finder.Refresh(t.Context(), first)).Card == first.Card, true)
		version.Store(1)
		save()
		equal(t, "version once changed", must(finder.Refresh(t.Context(), first)).Card.Version, "1")
	}
	equal(t, "bodies sent", bodies.Load(), 2)
}
