// Package scenario is an A2A agent and an MCP server, each on its official SDK,
// that play the same scripts. A script is a skill or a tool. Its one argument,
// message, is a key of the test's choosing, under which the far end notes in a
// [Journal] what happened to the call.
package scenario

import (
	"bytes"
	"context"
	"os"
	"time"
)

// The scripts that both the agent and the server play.
const (
	Answer   = "answer"    // says "answer to KEY"
	Stream   = "stream"    // reports "step 1" to "step 3", and says "one two three"
	Ask      = "ask"       // asks "Your name?", and says "hello NAME"
	AskTwice = "ask_twice" // also asks "Your town?", and says "hello NAME of TOWN"
	Slow     = "slow"      // reports "working", waits for [Journal.Release], and says "finally KEY"
	SlowAsk  = "slow_ask"  // waits like Slow, and then plays Ask
	Fail     = "fail"      // fails with "no luck for KEY"
	SignIn   = "sign_in"   // sends the user to [SignInURL], and says "signed in"; the agent only on [Journal.Release]
	Echo     = "echo"      // returns the parts or arguments that it got
	Media    = "media"     // returns "a caption", {"seats":2}, [PNG], [PDF] and a link to [FileURL]
	Long     = "long"      // says [LongText]
)

// What the far end notes.
const (
	Started   = "started"   // a call arrived; answers to its questions do not count
	Finished  = "finished"  // the script ran to its end
	Cancelled = "cancelled" // a cancel arrived
	Declined  = "declined"  // the server's question was declined
	Dismissed = "dismissed" // the server's question was answered with cancel
	Refused   = "refused"   // the agent's SDK turned down a message to the task
	released  = "released"
)

// What the scripts send. Nothing answers at the two URLs.
const (
	SignInURL = "https://sign-in.test/start?state=7"
	FileURL   = "https://files.test/plan.csv"
	PNG       = "\x89PNG\r\n\x1a\n\x00\xff"
	PDF       = "%PDF-1.7\n\x00\xfe"
)

// LongText is 200 kB, mostly in characters of several bytes.
func LongText() string { return string(bytes.Repeat([]byte("añ€😀"), 20_000)) }

// A Journal is the path of a file, so that a child process can share it. The
// file must exist: a late note that made it would fail the removal of its directory.
type Journal string

// Note records an event of the call with this key.
func (j Journal) Note(event, key string) {
	file, err := os.OpenFile(string(j), os.O_APPEND|os.O_WRONLY, 0)
	if err != nil {
		return // The test is over, and its directory gone.
	}
	defer file.Close()
	_, _ = file.Write(line(event, key))
}

// Count returns how often an event was noted for a key.
func (j Journal) Count(event, key string) int {
	notes, _ := os.ReadFile(string(j)) // It is gone once the test is over.
	return bytes.Count(notes, line(event, key))
}

// Release lets the [Slow] call with this key finish, now or when it comes.
func (j Journal) Release(key string) { j.Note(released, key) }

// held waits for Release, and reports false if ctx ends first.
func (j Journal) held(ctx context.Context, key string) bool {
	for j.Count(released, key) == 0 {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(10 * time.Millisecond):
		}
	}
	return true
}

func line(event, key string) []byte {
	const longestKey = 200
	return []byte("[" + event + "] " + key[:min(len(key), longestKey)] + "\n")
}
