package config

import (
	"context"
	"iter"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"
)

func TestWatchYieldsEachChange(t *testing.T) {
	const withSecret = "callers: {a: {token: '${file:token}'}}"
	source := sourceOf(t, map[string]string{"a.yaml": "wait: 1s"}, "a.yaml")
	file, token := source.Files[0], filepath.Join(filepath.Dir(source.Files[0]), "token")
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		next, stop := iter.Pull2(source.Watch(ctx, must(source.Load())))
		defer stop()
		after := func(path, content string) (*Config, error) {
			save(t, path, content)
			c, err, ok := next()
			if !ok {
				t.Fatalf("no change was seen after saving %q", content)
			}
			return c, err
		}

		equal(t, "wait", must(after(file, "wait: 2s")).Wait, 2*time.Second)
		_, err := after(file, "wait: soon")
		contains(t, err, "a.yaml:1")
		_, err = after(file, withSecret)
		contains(t, err, token)
		equal(t, "token once there", must(after(token, "first")).Callers["a"].Token, "first")
		equal(t, "token once rotated", must(after(token, "second")).Callers["a"].Token, "second")

		// A save that is caught halfway is not loaded.
		time.AfterFunc(pollInterval*3/2, func() { save(t, file, withSecret+"\nwait: 3s") })
		equal(t, "callers", len(must(after(file, "wait: 3s")).Callers), 1)

		if err := os.Remove(file); err != nil {
			t.Fatal(err)
		}
		_, err, _ = next()
		contains(t, err, "cannot read the config file")
		equal(t, "wait once back", must(after(file, "wait: 4s")).Wait, 4*time.Second)

		save(t, file, "wait: 4s")
		save(t, token, "no longer used")
		if c, err, ok := next(); ok {
			t.Errorf("nothing changed, yet got %v, %v", c, err)
		}
	})
}
