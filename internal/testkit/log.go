package testkit

import (
	"context"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"
)

// Patience bounds a wait for something that should come, so that a test that
// fails says what it waited for.
const Patience = 90 * time.Second

// A Log collects a program's output, and lets a test wait for a line.
type Log struct {
	mu    sync.Mutex
	text  strings.Builder
	grown chan struct{}
}

// NewLog returns a Log whose end is shown if the test fails.
func NewLog(t testing.TB) *Log {
	l := &Log{grown: make(chan struct{})}
	t.Cleanup(func() {
		const shown = 8 << 10
		if text := l.String(); t.Failed() {
			t.Logf("log:\n%s", text[max(0, len(text)-shown):])
		}
	})
	return l
}

func (l *Log) Write(data []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	close(l.grown)
	l.grown = make(chan struct{})
	return l.text.Write(data)
}

func (l *Log) String() string {
	text, _ := l.state()
	return text
}

func (l *Log) state() (string, <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String(), l.grown
}

// Await returns the first match of a regular expression, with its groups.
func (l *Log) Await(t testing.TB, pattern string) []string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	defer cancel()
	for wanted := regexp.MustCompile(pattern); ; {
		text, grown := l.state()
		if match := wanted.FindStringSubmatch(text); match != nil {
			return match
		}
		select {
		case <-grown:
		case <-ctx.Done():
			t.Fatalf("nothing in the log matches %q", pattern)
		}
	}
}

// Eventually polls until done reports true, for what has no event to wait on.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
