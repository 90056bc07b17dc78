package config

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"runtime"
	"strings"
	"unicode"

	"mcp-a2a-bridge/agentcard"
)

const longestName = 64

// unsafeRun matches what may not be in a name. That includes __, which
// separates an upstream from its skill.
var unsafeRun = regexp.MustCompile(`_*[^A-Za-z0-9_-][^A-Za-z0-9-]*|__+`)

// safeName makes a name fit for paths, subjects and tool names.
func safeName(written string) string {
	name := strings.Trim(unsafeRun.ReplaceAllString(written, "-"), "-_")
	lostLetters := strings.ContainsFunc(written, func(r rune) bool { return r > unicode.MaxASCII && unicode.IsLetter(r) })
	if name != "" && len(name) <= longestName && !lostLetters {
		return name
	}
	suffix := digest(written)[:6]
	return strings.TrimLeft(name[:min(len(name), longestName-len(suffix)-1)]+"-"+suffix, "-")
}

func digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:8])
}

// Fingerprint identifies what the upstream dials. It holds no secret, and
// replicas agree on it though their credentials and directories differ.
func (u *Upstream) Fingerprint() string { return u.fingerprint }

func fingerprint(u *Upstream, secrets []string) string {
	place := func(address string) string {
		parsed, err := url.Parse(address)
		if err != nil || parsed.Host == "" {
			return filepath.Base(address)
		}
		return parsed.Scheme + "://" + strings.ToLower(parsed.Host) + strings.TrimRight(parsed.Path, "/")
	}
	parts := append([]string{place(u.URL), place(u.Endpoint), filepath.Base(u.Command)}, u.Args...)
	for i := range parts {
		for _, secret := range secrets {
			parts[i] = strings.ReplaceAll(parts[i], secret, "")
		}
		if len(u.Cwd) > 1 {
			parts[i] = strings.ReplaceAll(parts[i], u.Cwd, ".")
		}
	}
	return digest(append(parts, string(u.Kind))...)
}

// Equal reports whether two upstreams have the same settings, secrets included.
func (u *Upstream) Equal(other *Upstream) bool { return reflect.DeepEqual(u, other) }

// DialsAs reports whether two upstreams differ at most in the rules that the bridge applies to them.
func (u *Upstream) DialsAs(other *Upstream) bool {
	same := *u
	same.Rules, same.Rename, same.Describe, same.Tools = other.Rules, other.Rename, other.Describe, other.Tools
	same.Confirm, same.Approver, same.Trusted, same.Timeout = other.Confirm, other.Approver, other.Trusted, other.Timeout
	return same.Equal(other)
}

// DataDirectory returns the dataDir setting, or else a directory of the user's
// own that depends on the set of upstreams. It does not create it.
func (c *Config) DataDirectory() (string, error) {
	if c.DataDir != "" {
		return c.DataDir, nil
	}
	base, err := userStateDir()
	if err != nil {
		return "", fmt.Errorf("no default data directory: %w; give one with --data-dir", err)
	}
	var upstreams []string
	for _, u := range c.Upstreams {
		// The same command or card file in another project is another upstream.
		project := u.Cwd
		if !agentcard.IsURL(u.URL) {
			project += u.URL
		}
		upstreams = append(upstreams, u.Name, u.fingerprint, project)
	}
	return filepath.Join(base, "mcp-a2a-bridge", digest(upstreams...)), nil
}

// userStateDir is not the cache directory where the system may empty that.
func userStateDir() (string, error) {
	switch state := os.Getenv("XDG_STATE_HOME"); {
	case filepath.IsAbs(state):
		return state, nil
	case runtime.GOOS == "windows":
		return os.UserCacheDir() // %LocalAppData%, which does not roam
	case runtime.GOOS == "darwin":
		return os.UserConfigDir()
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state"), err
}
