package config

import (
	"cmp"
	"encoding/base64"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// Secrets returns the values that must appear in no log, error, card, page or
// stored task, the longest first.
func (c *Config) Secrets() []string { return c.secrets }

const (
	// shortestSecret keeps words such as "1" and "on" from being blanked everywhere.
	shortestSecret = 4
	// shortestGuess is the same for values that only might be secrets.
	shortestGuess = 8
)

var (
	secretName = regexp.MustCompile(`(?i)token|secret|passw|passphrase|credential|cookie|bearer|signature|` +
		`key($|[^a-z])|auth($|[^o]|oriz)|connection.?string|(^|[^a-z])(pat|pass|pwd?|sig|dsn|jwt)($|[^a-z])`)
	// publicName overrules secretName: TOKEN_FILE says where a secret is, and PWD is a directory.
	publicName   = regexp.MustCompile(`(?i)(file|path|dir|url|uri|endpoint|mode|type|method|tokens|limit)$|^(old)?pwd$|(^|-)no-`)
	publicValue  = regexp.MustCompile(`(?i)^(true|false|none|null|auto)$`)
	publicHeader = regexp.MustCompile(`(?i)^(accept.*|content-type|user-agent|.*-version|a2a-extensions)$`)
	// secretValue matches the keys of common services, and JWTs.
	secretValue = regexp.MustCompile(`\b(sk[-_]|gh[pousr]_|github_pat_|glpat-|xox[abps]-|AKIA|AIza|eyJ)[\w.-]{12,}`)
	embeddedURL = regexp.MustCompile(`[A-Za-z][A-Za-z0-9+.-]*://[^\s"']+`)
	assignment  = regexp.MustCompile(`([\w-]+)"?(?:=|: ?)"?((?:Bearer |Basic )?[^\s";&]+)`)
)

type secretSet map[string]bool

func (s secretSet) sorted() []string {
	return slices.SortedFunc(maps.Keys(s), func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
}

// add adds a value, and for "Bearer TOKEN" the token alone too.
func (s secretSet) add(value string) {
	if value = strings.TrimSpace(value); len(value) < shortestSecret || publicValue.MatchString(value) {
		return
	}
	s[value] = true
	if words := strings.Fields(value); len(words) == 2 && len(words[1]) >= shortestSecret {
		s[words[1]] = true
	}
}

func isSecretName(name string) bool {
	return secretName.MatchString(name) && !publicName.MatchString(name)
}

// addNamed adds a value if its name says that it is a secret, and any that it holds.
func (s secretSet) addNamed(name, value string) {
	if isSecretName(name) {
		s.add(value)
	}
	for _, found := range secretValue.FindAllString(value, -1) {
		s.add(found)
	}
	for _, found := range embeddedURL.FindAllString(value, -1) {
		s.addURL(found)
	}
	for _, found := range assignment.FindAllStringSubmatch(embeddedURL.ReplaceAllString(value, ""), -1) {
		if isSecretName(found[1]) {
			s.add(found[2])
		}
	}
}

// addURL adds a URL's credentials and query, as written and as decoded.
func (s secretSet) addURL(address string) {
	u, err := url.Parse(address)
	if err != nil {
		return
	}
	if u.User != nil {
		password, hasPassword := u.User.Password()
		authority, _, _ := strings.Cut(strings.TrimPrefix(address[len(u.Scheme):], "://"), "/")
		written := authority[:max(strings.LastIndex(authority, "@"), 0)]
		if hasPassword {
			_, writtenPassword, _ := strings.Cut(written, ":")
			s.add(password)
			s.add(writtenPassword)
			s.add(base64.StdEncoding.EncodeToString([]byte(u.User.Username() + ":" + password)))
		} else {
			s.add(u.User.Username()) // Alone, it is a token.
		}
		s.add(written)
	}
	s.add(u.RawQuery)
	for parameter := range strings.SplitSeq(u.RawQuery, "&") {
		if name, value, _ := strings.Cut(parameter, "="); isSecretName(name) || len(value) >= shortestGuess {
			decoded, _ := url.QueryUnescape(value) // A failure gives "", which add skips.
			s.add(value)
			s.add(decoded)
		}
	}
}

func (s secretSet) addUpstream(u *Upstream) {
	s.addNamed("", u.URL)
	s.addURL(u.Endpoint)
	if u.OAuth != nil {
		s.addURL(u.OAuth.TokenURL)
	}
	for name, value := range u.Headers {
		if !publicHeader.MatchString(name) {
			s.add(value)
		}
	}
	for name, value := range u.Env {
		s.addNamed(name, value)
	}
	option := ""
	for _, arg := range u.Args {
		if !strings.HasPrefix(arg, "-") {
			s.addNamed(option, arg)
			option = ""
			continue
		}
		name, value, hasValue := strings.Cut(arg, "=")
		s.addNamed(name, value)
		if option = name; hasValue {
			option = ""
		}
	}
}
