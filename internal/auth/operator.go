package auth

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

const (
	// OperatorTokenFile is in the data directory.
	OperatorTokenFile = "operator.token"

	dashboardPath   = "/ui"
	sessionPurpose  = "dashboard session"
	sessionLifetime = 12 * time.Hour
)

// OperatorToken returns the data directory's token, making one if there is none.
// It is for the bridge that holds the directory; commands use [ReadOperatorToken].
func OperatorToken(dataDir string) (string, error) {
	token, err := ReadOperatorToken(dataDir)
	if token != "" || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return token, err
	}
	if err := os.MkdirAll(dataDir, 0o700); err != nil { // An outside NATS does not need it.
		return "", fmt.Errorf("making the data directory: %w", err)
	}
	token = rand.Text()
	path := filepath.Join(dataDir, OperatorTokenFile)
	os.Remove(path) // an empty file would keep its mode
	if err := os.WriteFile(path, []byte(token+"\n"), 0o600); err != nil {
		return "", fmt.Errorf("writing the operator's token: %w", err)
	}
	return token, nil
}

// ReadOperatorToken returns the token that a bridge left in its data directory.
func ReadOperatorToken(dataDir string) (string, error) {
	content, err := os.ReadFile(filepath.Join(dataDir, OperatorTokenFile))
	if err != nil {
		return "", fmt.Errorf("reading the operator's token: %w", err)
	}
	return strings.TrimSpace(string(content)), nil
}

// RequireOperator lets only operators through, with auth on or off. At /ui and
// below it also takes the cookie of [Gate.ServeSession].
func (g *Gate) RequireOperator(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s := g.current.Load()
		admitted, refused := s.admitOperator(r)
		if refused != nil {
			s.refuse(w, r, refused)
			return
		}
		g.serveAs(next, w, r, admitted)
	})
}

func (s *settings) admitOperator(r *http.Request) (admission, *refusal) {
	shown := credentialsOf(r)
	var sessionEnd time.Time
	if shown.token == "" {
		// A browser sends a cookie or a certificate whichever page asks, and to
		// SameSite, every port of localhost is the same site.
		if new(http.CrossOriginProtection).Check(r) != nil {
			return admission{}, errCrossOrigin
		}
		shown.token, sessionEnd = s.openSession(r)
	}
	who, refused := s.identify(r.Context(), shown)
	switch {
	case refused == errNoCredentials:
		return admission{}, &refusal{NoCredentials, "this needs an operator's token, such as the one in " + OperatorTokenFile + " in the data directory"}
	case refused != nil:
		return admission{}, refused
	case !who.Operator:
		return admission{}, &refusal{NotOperator, fmt.Sprintf("%q is not an operator", who.Name)}
	}
	if who.expiry.IsZero() || !sessionEnd.IsZero() && sessionEnd.Before(who.expiry) {
		who.expiry = sessionEnd
	}
	return admission{s, shown, who}, nil
}

var errCrossOrigin = &refusal{BadOrigin, "only the dashboard's own page may do this"}

// ServeSession signs a browser in to the dashboard on a POST with an operator's
// bearer token, and out on a DELETE. The cookie holds that token sealed, so it
// is of no use elsewhere, and is good for no longer than the token is.
func (g *Gate) ServeSession(w http.ResponseWriter, r *http.Request) {
	s := g.current.Load()
	cookie := &http.Cookie{
		Name: cookieName(r), Path: dashboardPath, HttpOnly: true, SameSite: http.SameSiteStrictMode, Secure: r.TLS != nil,
	}
	if public := s.site.public; public != nil && strings.EqualFold(public.Host, r.Host) {
		cookie.Path = public.Path + dashboardPath
		cookie.Secure = cookie.Secure || public.Scheme == "https"
	}
	switch r.Method {
	case http.MethodDelete:
		if new(http.CrossOriginProtection).Check(r) != nil {
			s.refuse(w, r, errCrossOrigin)
			return
		}
		cookie.MaxAge = -1
	case http.MethodPost:
		admitted, refused := s.admitOperator(r)
		if refused != nil {
			s.refuse(w, r, refused)
			return
		}
		end := time.Now().Add(sessionLifetime)
		if expiry := admitted.who.expiry; !expiry.IsZero() && expiry.Before(end) {
			end = expiry // so no cookie can renew itself
		}
		cookie.Value = s.cookies.Seal(sessionPurpose, "", fmt.Appendf(nil, "%d %s", end.Unix(), admitted.shown.token))
		cookie.MaxAge = int(time.Until(end).Seconds()) + 1
	default:
		w.Header().Set("Allow", "POST, DELETE")
		http.Error(w, "POST signs in and DELETE signs out", http.StatusMethodNotAllowed)
		return
	}
	http.SetCookie(w, cookie)
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(http.StatusNoContent)
}

// cookieName tells apart the bridges on one machine, since cookies know no ports.
func cookieName(r *http.Request) string {
	sum := digest(r.Host)
	return fmt.Sprintf("bridge-session-%x", sum[:4])
}

// openSession returns the token in a request's cookie, if it has a good one.
func (s *settings) openSession(r *http.Request) (token string, end time.Time) {
	cookie, err := r.Cookie(cookieName(r))
	if err != nil || !strings.HasPrefix(r.URL.Path+"/", dashboardPath+"/") {
		return "", time.Time{}
	}
	content, _ := s.cookies.Open(sessionPurpose, "", cookie.Value)
	seconds, token, _ := strings.Cut(string(content), " ")
	unix, err := strconv.ParseInt(seconds, 10, 64)
	if end = time.Unix(unix, 0); err != nil || time.Now().After(end) {
		return "", time.Time{}
	}
	return token, end
}
