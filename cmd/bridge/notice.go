package main

import (
	"crypto/rand"
	"encoding/json/v2"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"mcp-a2a-bridge/internal/app"
	"mcp-a2a-bridge/internal/config"
)

// A serving bridge leaves a notice in its data directory, and holds a lock
// beside it. The lock ends with the process, so a command never sends the
// operator's token to whatever has taken a dead bridge's port.
const (
	noticePattern = "serving-*.json"
	lockSuffix    = ".lock"
)

// A notice says how to reach a bridge on this machine.
type notice struct {
	URL         string   `json:"url"`
	Upstreams   []string `json:"upstreams"`
	Certificate string   `json:"certificate,omitzero"` // the file of the one that it serves HTTPS with

	dataDir string
}

// announce lets commands find a bridge that listens, until withdraw is called.
func announce(bridge *app.App, cfg *config.Config) (withdraw func()) {
	noticesIn(bridge.DataDir()) // To clear away those of bridges that were killed.
	path := filepath.Join(bridge.DataDir(), strings.Replace(noticePattern, "*", rand.Text()[:8], 1))
	lock := flock.New(path + lockSuffix)
	bridge.Observe(func(current *config.Config) {
		posted := notice{URL: bridge.URL(), Certificate: cfg.TLSCert} // Only a restart changes these.
		for _, upstream := range current.Upstreams {
			posted.Upstreams = append(posted.Upstreams, upstream.Name)
		}
		if err := posted.write(path, lock); err != nil {
			bridge.Logger.Warn("commands may need --url to find this bridge", "error", err)
		}
	})
	return func() {
		bridge.Observe(nil)
		removeNotice(path, lock)
	}
}

func (n notice) write(path string, lock *flock.Flock) error {
	content, err := json.Marshal(n)
	if err != nil {
		return err
	}
	if err := lock.Lock(); err != nil {
		return err
	}
	draft := path + ".new" // So that no command reads half of it.
	if err := os.WriteFile(draft, content, 0o600); err != nil {
		return err
	}
	return os.Rename(draft, path)
}

func removeNotice(path string, lock *flock.Flock) {
	os.Remove(path)
	lock.Close()
	os.Remove(lock.Path())
}

// noticesIn returns those of the bridges that are alive, and removes the rest.
func noticesIn(dataDir string) (live []notice) {
	names, _ := fs.Glob(os.DirFS(dataDir), noticePattern) // A directory that can't be read has none.
	for _, name := range names {
		path := filepath.Join(dataDir, name)
		lock := flock.New(path + lockSuffix)
		free, err := lock.TryRLock()
		if free {
			removeNotice(path, lock)
		}
		if free || err != nil {
			continue
		}
		found := notice{dataDir: dataDir}
		if content, err := os.ReadFile(path); err == nil && json.Unmarshal(content, &found) == nil {
			live = append(live, found)
		}
	}
	return live
}
