package outbound

import (
	"context"
	"crypto/sha256"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

const loginVersion = 1

// DefaultLoginDir returns where the user's sign-ins are kept, or "" for a user
// without a config directory.
func DefaultLoginDir() string {
	dir, err := os.UserConfigDir()
	if err != nil {
		return ""
	}
	return filepath.Join(dir, "mcp-a2a-bridge", "logins")
}

// A login is a stored sign-in, with all that it takes to refresh it.
type login struct {
	Version      int       `json:"version"`
	Server       string    `json:"server"` // for people; the file's name is the key
	Resource     string    `json:"resource"`
	TokenURL     string    `json:"tokenUrl"`
	ClientID     string    `json:"clientId"`
	ClientSecret string    `json:"clientSecret,omitzero"`
	BasicAuth    bool      `json:"basicAuth,omitzero"`
	AccessToken  string    `json:"accessToken"`
	RefreshToken string    `json:"refreshToken,omitzero"`
	Expiry       time.Time `json:"expiry,omitzero"`
}

// A loginFile holds the sign-in for one server, for all of the user's bridges.
type loginFile struct {
	path   string
	name   string // of the upstream
	client *http.Client
}

func loginPath(dir string, server *url.URL) string {
	key := originOf(server).url().String() + strings.TrimSuffix(server.EscapedPath(), "/") + "?" + server.RawQuery
	return filepath.Join(dir, fmt.Sprintf("%x.json", sha256.Sum256([]byte(key))))
}

// read returns nil if nobody has signed in.
func (f *loginFile) read() (*login, error) {
	content, err := os.ReadFile(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var stored login
	if json.Unmarshal(content, &stored) != nil || stored.Version != loginVersion {
		return nil, fmt.Errorf("%s is damaged, or from another version of the bridge; run: bridge login %s", f.path, f.name)
	}
	return &stored, nil
}

// write replaces the file in one step. The caller holds the lock.
func (f *loginFile) write(stored *login) error {
	content, err := json.Marshal(stored)
	if err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(f.path), "draft-*") // 0600
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(content)
	if err = errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), f.path)
}

// locked runs change while no other process does. Issuers that rotate refresh
// tokens revoke the whole sign-in when one is used twice.
func (f *loginFile) locked(ctx context.Context, change func() error) error {
	if err := os.MkdirAll(filepath.Dir(f.path), 0o700); err != nil {
		return err
	}
	lock := flock.New(f.path + ".lock")
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return fmt.Errorf("locking %s: %w", f.path, err)
	}
	defer lock.Close()
	return change()
}

// token is a tokenSource. It looks at the file first, where `bridge login` or
// another bridge may have left a newer token.
func (f *loginFile) token(ctx context.Context, old *token, spent bool) (*token, error) {
	stale := func(stored *login) bool {
		found := stored.token()
		return found != nil && (found.expired() || spent && found.same(old))
	}
	stored, err := f.read()
	if err != nil || !stale(stored) {
		return stored.token(), err
	}
	err = f.locked(ctx, func() (err error) {
		if stored, err = f.read(); err != nil || !stale(stored) {
			return err
		}
		if err := stored.refresh(ctx, f.client); err != nil {
			return fmt.Errorf("the sign-in could not be renewed: %w; run: bridge login %s", err, f.name)
		}
		return f.write(stored)
	})
	if err != nil {
		return nil, err
	}
	return stored.token(), nil
}

func (l *login) token() *token {
	if l == nil {
		return nil
	}
	return newToken(l.AccessToken, l.Expiry)
}

func (l *login) refresh(ctx context.Context, client *http.Client) error {
	if l.RefreshToken == "" {
		return errors.New("the server gave no refresh token")
	}
	// oauth2.Config cannot name the resource in a refresh, as MCP requires. This type can.
	grant := &clientcredentials.Config{
		ClientID: l.ClientID, ClientSecret: l.ClientSecret, TokenURL: l.TokenURL, AuthStyle: oauth2.AuthStyleInParams,
		EndpointParams: url.Values{"grant_type": {"refresh_token"}, "refresh_token": {l.RefreshToken}, "resource": {l.Resource}},
	}
	if l.BasicAuth {
		grant.AuthStyle = oauth2.AuthStyleInHeader
	}
	issued, err := grant.Token(context.WithValue(ctx, oauth2.HTTPClient, client))
	if err != nil {
		return tokenError(err)
	}
	// Where the issuer does not rotate, oauth2 gives back the refresh token that was sent.
	l.AccessToken, l.RefreshToken, l.Expiry = issued.AccessToken, issued.RefreshToken, issued.Expiry
	return nil
}
