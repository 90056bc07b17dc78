package outbound

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
)

const maxRedirects = 5

// harmlessHeaders are all that a redirect takes to another origin.
var harmlessHeaders = []string{"Accept", "User-Agent", "A2a-Version"}

// checkRedirect lets a read go to any origin, bare, and a call stay on its own.
func checkRedirect(next *http.Request, via []*http.Request) error {
	first, last := via[0], via[len(via)-1]
	from, to := originOf(first.URL), originOf(next.URL)
	stays := to == from || to == from.secured()
	switch {
	case len(via) > maxRedirects:
		return fmt.Errorf("stopped after %d redirects", maxRedirects)
	case last.URL.Scheme == "https" && next.URL.Scheme != "https":
		return fmt.Errorf("refused a redirect from https down to %s", withoutSecrets(next.URL))
	case !stays && first.Method != http.MethodGet && first.Method != http.MethodHead:
		return fmt.Errorf("refused a redirect to another origin; if %s is right, put that in the config", withoutSecrets(next.URL))
	case !stays:
		maps.DeleteFunc(next.Header, func(name string, _ []string) bool { return !slices.Contains(harmlessHeaders, name) })
		return nil
	}
	next.Header.Del("Referer") // it would repeat the query
	if next.Response.StatusCode == http.StatusSeeOther || last.Method != first.Method || next.Body != nil {
		return nil
	}
	// After 301 and 302 net/http asks again with a bare GET, which no RPC endpoint means.
	next.Method = first.Method
	if first.Body == nil || first.Body == http.NoBody {
		return nil
	}
	if first.GetBody == nil {
		return http.ErrUseLastResponse
	}
	body, err := first.GetBody()
	next.Body, next.GetBody, next.ContentLength = body, first.GetBody, first.ContentLength
	next.Header["Content-Type"] = first.Header["Content-Type"]
	return err
}

// withoutSecrets returns a URL as errors may show it.
func withoutSecrets(u *url.URL) string {
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
}

// withoutURL drops the URL, query and all, that net/http and net/url put in their errors.
func withoutURL(err error) error {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	}
	return err
}
