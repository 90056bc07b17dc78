package outbound

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"
)

const (
	webhookTimeout = 30 * time.Second
	checkTimeout   = 2 * time.Second
)

// Webhooks reaches the URLs that callers give for push notifications.
type Webhooks struct {
	// Client guards every address and follows no redirect.
	Client *http.Client

	guard *guard
}

// NewWebhooks returns Webhooks that reach public addresses, and those that allow
// lists as [Options.Allow] does.
func NewWebhooks(allow []string, network Network) (*Webhooks, error) {
	g, err := newGuard(&origins{}, allow, network)
	if err != nil {
		return nil, err
	}
	return &Webhooks{guard: g, Client: &http.Client{
		Transport:     newRouter(g, nil, nil).leanest(),
		Timeout:       webhookTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// Check tells a caller early that a URL will never be posted to. It connects to
// nothing, and passes a name that does not resolve yet: the guard that counts
// runs when dialling.
func (w *Webhooks) Check(ctx context.Context, webhook string) error {
	u, err := parseWebURL(webhook)
	if err != nil {
		return fmt.Errorf("the webhook %w", err)
	}
	if w.guard.allowsHost(u.Hostname()) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	if _, err := w.guard.vet(ctx, u.Hostname()); errors.Is(err, ErrAddressRefused) {
		return err
	}
	return nil
}
