// Package auth decides who may reach the bridge: it checks Host and Origin,
// finds the caller behind a token or a client certificate, and keeps the
// dashboard to operators. What a caller may then do is policy's business.
package auth

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"mcp-a2a-bridge/internal/seal"
)

// Options says who may call.
type Options struct {
	// Listen is the address that the bridge is bound to, as host:port.
	Listen string
	// PublicURL is where callers reach it, if that is elsewhere.
	PublicURL string
	// AllowedHosts adds host names, with or without a port; AllowedOrigins adds
	// origins. In both, * stands for any text.
	AllowedHosts, AllowedOrigins []string

	// Auth is on when any of these three is set.
	Callers []Caller
	OAuth   *OAuth
	// ClientCertificates says that the listener verifies them. Without Callers
	// and OAuth each is a caller; with either, only those that Callers name.
	ClientCertificates bool
	// NoAuth permits listening off loopback with auth off.
	NoAuth bool

	// OperatorToken, from the function of that name, is valid with auth on or off.
	OperatorToken string
	// Secret seals dashboard cookies, and is shared by replicas. Without it they
	// last as long as the process.
	Secret []byte
	// CallGrace is how long an MCP call may run on once its token has lapsed,
	// where any other stream ends at once: to cut it off would cancel the tool.
	// Zero means a minute.
	CallGrace time.Duration

	// OnRefusal is told of each refused request, for metrics and the audit log.
	OnRefusal func(r *http.Request, reason Reason)
	// Logger hears of trouble with the OAuth issuer.
	Logger *slog.Logger
}

// A Gate is the middleware in front of everything but the probes.
type Gate struct {
	current atomic.Pointer[settings]
	secret  []byte // for lack of Options.Secret
}

// settings are one version of the options, ready for use. They do not change.
type settings struct {
	Options
	enabled  bool
	site     *site
	callers  *directory
	issuer   *issuer // nil without OAuth
	cookies  *seal.Sealer
	replaced chan struct{} // closed by the next Update
}

// New checks the options. It contacts no issuer until a token needs it.
func New(options Options) (*Gate, error) {
	g := &Gate{secret: []byte(rand.Text())}
	if err := g.Update(options); err != nil {
		return nil, err
	}
	return g, nil
}

// Update replaces the options, or on an error keeps the old ones. The streams of
// callers that no longer pass are ended.
func (g *Gate) Update(options Options) error {
	s := &settings{Options: options, replaced: make(chan struct{})}
	s.enabled = len(options.Callers) > 0 || options.OAuth != nil || options.ClientCertificates
	s.CallGrace = cmp.Or(s.CallGrace, time.Minute)
	if len(s.Secret) == 0 {
		s.Secret = g.secret
	}
	s.cookies = seal.New(s.Secret)

	var err error
	if s.site, err = newSite(&options, s.enabled); err != nil {
		return err
	}
	if s.site.exposed && !s.enabled && !options.NoAuth {
		return fmt.Errorf("anyone who can reach %s could use every upstream: configure callers or oauth, listen on 127.0.0.1, or pass --no-auth", options.Listen)
	}
	if s.callers, err = newDirectory(&options); err != nil {
		return err
	}
	if options.OAuth != nil {
		if options.OAuth.Audience == "" && options.PublicURL == "" && s.site.exposed {
			return errors.New("oauth needs an audience or a public URL, to tell the tokens for this bridge from those for other services")
		}
		if s.issuer, err = newIssuer(*options.OAuth, s.site.bases, options.Logger); err != nil {
			return err
		}
		if old := g.current.Load(); old != nil && s.issuer.equal(old.issuer) {
			s.issuer = old.issuer // with its keys and the tokens that it knows
		}
	}
	if old := g.current.Swap(s); old != nil {
		close(old.replaced)
	}
	return nil
}

// Enabled reports whether callers have to say who they are.
func (g *Gate) Enabled() bool { return g.current.Load().enabled }
