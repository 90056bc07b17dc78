package telemetry

import (
	"cmp"
	"encoding/json"
	"encoding/json/jsontext"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"mcp-a2a-bridge/task"
)

const (
	redacted = "[redacted]"
	// minSecret spares values such as "1" and "true", which would blot out every log.
	minSecret = 6
	// maxAdded bounds the secrets that come and go, of which the oldest have expired.
	maxAdded = 512
)

// A Redactor takes secrets out of text, as they are and as quoting and URL
// encoding leave them. The zero Redactor knows none.
type Redactor struct {
	replacer atomic.Pointer[strings.Replacer]

	mu         sync.Mutex
	set, added []string
}

// Set replaces the config's secrets. The old ones stay hidden for a while, since
// calls that use them may be in flight.
func (r *Redactor) Set(secrets ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	dropped := slices.DeleteFunc(r.set, func(old string) bool { return slices.Contains(secrets, old) })
	r.set = slices.Clone(secrets)
	r.add(dropped)
}

// Add hides secrets that are issued while running, such as access tokens.
func (r *Redactor) Add(secrets ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.add(secrets)
}

func (r *Redactor) add(secrets []string) {
	r.added = slices.DeleteFunc(r.added, func(old string) bool { return slices.Contains(secrets, old) })
	r.added = append(r.added, secrets...)
	r.added = slices.Delete(r.added, 0, max(len(r.added)-maxAdded, 0))

	var forms []string
	for _, secret := range slices.Concat(r.set, r.added) {
		if secret = strings.TrimSpace(secret); len(secret) >= minSecret {
			forms = append(forms, spellings(secret)...)
		}
	}
	if forms == nil {
		r.replacer.Store(nil)
		return
	}
	// Longest first, so that a secret that begins with another goes whole.
	slices.SortFunc(forms, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	var pairs []string
	for _, form := range slices.Compact(forms) {
		pairs = append(pairs, form, redacted)
	}
	r.replacer.Store(strings.NewReplacer(pairs...))
}

func spellings(secret string) []string {
	inner := func(quoted string) string { return quoted[1 : len(quoted)-1] }
	// Both replace what is not UTF-8, as the log does.
	plainJSON, _ := jsontext.AppendQuote(nil, secret)
	htmlSafeJSON, _ := json.Marshal(secret)
	quoted := inner(strconv.Quote(secret))
	return []string{
		secret, quoted, inner(strconv.Quote(quoted)), // %q in an error, and then the log's own quoting
		inner(string(plainJSON)), inner(string(htmlSafeJSON)), url.QueryEscape(secret), url.PathEscape(secret),
	}
}

// Redact returns text without the secrets.
func (r *Redactor) Redact(text string) string {
	if replacer := r.replacer.Load(); replacer != nil {
		return replacer.Replace(text)
	}
	return text
}

// RedactError returns err itself if it shows no secret, and otherwise a
// [*task.Error] of the same code that shows none.
func (r *Redactor) RedactError(err error) error {
	if err == nil || r.replacer.Load() == nil {
		return err
	}
	changed := r.Redact(err.Error()) != err.Error()
	text := func(message string) string {
		clean := r.Redact(message)
		changed = changed || clean != message
		return clean
	}
	data := func(value jsontext.Value) jsontext.Value {
		// A secret that was a number leaves no valid JSON behind.
		if clean := jsontext.Value(text(string(value))); clean.IsValid() {
			return clean
		}
		return nil
	}
	failure := *task.AsError(err)
	failure.Message, failure.Details = text(failure.Message), data(failure.Details)
	if failure.MCP != nil {
		mcp := *failure.MCP
		mcp.Message, mcp.Data = text(mcp.Message), data(mcp.Data)
		failure.MCP = &mcp
	}
	if !changed {
		return err
	}
	return &failure
}
