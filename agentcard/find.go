package agentcard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
)

// DefaultMaxSize is the largest card that a [Finder] reads unless told otherwise.
const DefaultMaxSize = 16 << 20

// wellKnown lists where a card lives below an agent's base, the newer name first.
var wellKnown = []string{"/.well-known/agent-card.json", "/.well-known/agent.json"}

// A Finder fetches cards. The zero Finder is ready to use.
type Finder struct {
	// Client adds any credentials and decides which redirects are safe.
	// Nil means http.DefaultClient.
	Client  *http.Client
	MaxSize int64
	// Keys, if any, are pinned: a card that none of them signed is refused.
	Keys Keys
}

// A Document is a card as it was found.
type Document struct {
	Card *Card
	Raw  []byte
	// URL is where the card was asked for. It is nil for a file, which has a Path.
	URL  *url.URL
	Path string
	// ETag and LastModified make the next fetch conditional.
	ETag, LastModified string
	// MaxAge is how long the server says the card stays fresh; 0 if it does not say.
	MaxAge time.Duration
}

// A FindError lists the places that had no card.
type FindError struct{ Attempts []Attempt }

// An Attempt is one request that gave no card.
type Attempt struct {
	URL    string // without credentials or query
	Status int    // 0 when there was no answer
	Err    error  // nil when Status says it all
}

func (e *FindError) Error() string {
	places := make([]string, len(e.Attempts))
	advice := "give the card's own URL if it is elsewhere"
	for i, attempt := range e.Attempts {
		if attempt.Err != nil {
			places[i] = fmt.Sprintf("%s (%v)", attempt.URL, attempt.Err)
		} else {
			places[i] = fmt.Sprintf("%s (%d)", attempt.URL, attempt.Status)
		}
		switch {
		case attempt.Status == http.StatusUnauthorized || attempt.Status == http.StatusForbidden:
			advice = "check the credentials under headers or oauth"
		case attempt.Status == 0 || attempt.unwell():
			advice = "check that the agent is running at that address"
		}
	}
	return "no Agent Card at " + strings.Join(places, ", ") + "; " + advice
}

// Unwrap returns the errors behind the attempts.
func (e *FindError) Unwrap() []error {
	var causes []error
	for _, attempt := range e.Attempts {
		if attempt.Err != nil {
			causes = append(causes, attempt.Err)
		}
	}
	return causes
}

// unwell reports whether the server failed, as opposed to having no card there.
func (a Attempt) unwell() bool {
	return a.Status == http.StatusTooManyRequests || a.Status >= http.StatusInternalServerError
}

// IsURL reports whether a location is fetched over HTTP. Any other is a file.
func IsURL(location string) bool {
	scheme, _, found := strings.Cut(strings.ToLower(location), "://")
	return found && (scheme == "http" || scheme == "https")
}

// Find returns the card at a location: an agent's base URL, the card's own
// URL, or the path of a file. A failure over HTTP is a [*FindError], unless a
// card was found and its signature refused.
func (f Finder) Find(ctx context.Context, location string) (*Document, error) {
	if !IsURL(location) {
		return f.verified(f.open(location))
	}
	given, err := url.Parse(location)
	if err != nil {
		return nil, fmt.Errorf("the agent's URL is malformed: %w", errors.Unwrap(err))
	}
	var failure FindError
	for _, place := range places(given) {
		doc, miss := f.fetch(ctx, &Document{URL: place})
		if doc != nil {
			return f.verified(doc, nil)
		}
		failure.Attempts = append(failure.Attempts, miss)
		// Going on past a server in trouble could find another agent's card at the origin.
		if miss.Status == 0 || miss.unwell() && place != given {
			break
		}
	}
	return nil, &failure
}

// Refresh fetches a card again from where it was found. If it has not changed,
// the new Document has the same Card as the old one.
func (f Finder) Refresh(ctx context.Context, old *Document) (*Document, error) {
	if old.URL == nil {
		doc, err := f.open(old.Path)
		if err == nil && slices.Equal(doc.Raw, old.Raw) {
			return old, nil
		}
		return f.verified(doc, err)
	}
	doc, miss := f.fetch(ctx, old)
	if doc == nil {
		return nil, &FindError{Attempts: []Attempt{miss}}
	}
	return f.verified(doc, nil)
}

func (f Finder) verified(doc *Document, err error) (*Document, error) {
	if err == nil && len(f.Keys) > 0 {
		err = Verify(doc.Raw, f.Keys)
	}
	if err != nil {
		return nil, err
	}
	return doc, nil
}

// places lists where a URL's card may be, the likeliest first.
func places(given *url.URL) []*url.URL {
	below := func(prefix *url.URL) []*url.URL {
		return []*url.URL{prefix.JoinPath(wellKnown[0]), prefix.JoinPath(wellKnown[1])}
	}
	origin := *given
	origin.Path, origin.RawPath = "/", ""
	exact := []*url.URL{given}
	switch last := strings.ToLower(path.Base(given.Path)); {
	case strings.Trim(given.Path, "/") == "":
		return append(below(&origin), given)
	case strings.HasSuffix(last, ".json"):
		return exact
	case strings.HasSuffix(last, "card"):
		return slices.Concat(exact, below(given), below(&origin))
	default:
		return slices.Concat(below(given), exact, below(&origin))
	}
}

func (f Finder) open(name string) (*Document, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, fmt.Errorf("no Agent Card: %w; give a card file, or a URL that starts with http:// or https://", err)
	}
	defer file.Close()
	doc := &Document{Path: name}
	if err := f.read(doc, file); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return doc, nil
}

// fetch asks for old.URL, conditionally if old holds a card.
func (f Finder) fetch(ctx context.Context, old *Document) (*Document, Attempt) {
	miss := Attempt{URL: displayURL(old.URL)}
	response, err := f.get(ctx, old)
	if err != nil {
		miss.Err = cmp.Or(errors.Unwrap(err), err) // A *url.Error would repeat the URL, query and all.
		return nil, miss
	}
	defer response.Body.Close()
	miss.Status = response.StatusCode
	doc := *old
	doc.MaxAge = maxAge(response.Header)
	switch {
	case response.StatusCode == http.StatusNotModified && old.Card != nil:
		return &doc, miss
	case response.StatusCode != http.StatusOK:
		return nil, miss
	case strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream"):
		miss.Err = errors.New("an event stream, as an MCP server would give")
		return nil, miss
	}
	doc.ETag, doc.LastModified = response.Header.Get("ETag"), response.Header.Get("Last-Modified")
	if miss.Err = f.read(&doc, response.Body); miss.Err != nil {
		return nil, miss
	}
	return &doc, miss
}

func (f Finder) get(ctx context.Context, old *Document) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, old.URL.String(), nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "application/json, */*;q=0.1")
	request.Header.Set("A2A-Version", Version10) // Some agents keep a card for each version.
	if old.ETag != "" {
		request.Header.Set("If-None-Match", old.ETag)
	} else if old.LastModified != "" {
		request.Header.Set("If-Modified-Since", old.LastModified)
	}
	return cmp.Or(f.Client, http.DefaultClient).Do(request)
}

// read fills in doc's Raw and Card, keeping the Card if the bytes are the same.
func (f Finder) read(doc *Document, body io.Reader) error {
	limit := cmp.Or(f.MaxSize, DefaultMaxSize)
	raw, err := io.ReadAll(io.LimitReader(body, limit+1))
	switch {
	case err != nil:
		return err
	case int64(len(raw)) > limit:
		return fmt.Errorf("the card is larger than the limit of %d bytes", limit)
	case doc.Card == nil || !slices.Equal(raw, doc.Raw):
		doc.Raw = raw
		doc.Card, err = Read(raw)
	}
	return err
}

func maxAge(header http.Header) time.Duration {
	for directive := range strings.SplitSeq(strings.ToLower(header.Get("Cache-Control")), ",") {
		if value, ok := strings.CutPrefix(strings.TrimSpace(directive), "max-age="); ok {
			if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
				return time.Duration(seconds) * time.Second
			}
		}
	}
	return 0
}

// displayURL leaves out the parts of a URL that can hold a secret.
func displayURL(u *url.URL) string {
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawPath: u.RawPath}).String()
}
