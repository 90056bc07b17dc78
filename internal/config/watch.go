package config

import (
	"context"
	"fmt"
	"io"
	"iter"
	"maps"
	"os"
	"time"
)

const (
	pollInterval = 250 * time.Millisecond
	// maxFileSize leaves room for hosts that keep their history in their config.
	maxFileSize = 64 << 20
)

// A snapshot is the files that a Load read, by path: config files, secrets,
// .env files and keys.
type snapshot map[string]fileState

type fileState struct {
	content string
	problem string
	// isPipe marks what can be read only once, such as /dev/stdin.
	isPipe bool
}

func readState(path string) (fileState, error) {
	state, err := readFile(path)
	if err != nil {
		state = fileState{problem: err.Error()}
	}
	return state, err
}

func readFile(path string) (fileState, error) {
	f, err := os.Open(path)
	if err != nil {
		return fileState{}, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return fileState{}, err
	}
	content, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if len(content) > maxFileSize {
		err = fmt.Errorf("%s is larger than %d MiB", path, maxFileSize>>20)
	}
	return fileState{content: string(content), isPipe: !info.Mode().IsRegular()}, err
}

// read returns a file's content and notes it for Watch.
func (l *loader) read(path string) ([]byte, error) {
	state, seen := l.files[path]
	if !seen {
		state, seen = l.polled[path]
	}
	var err error
	if !seen || state.problem != "" {
		state, err = readState(path)
	}
	l.files[path] = state
	return []byte(state.content), err
}

func (l *loader) readText(path string) (string, error) {
	content, err := l.read(path)
	if err != nil {
		return "", err
	}
	return asText(content)
}

func (s snapshot) again() snapshot {
	now := maps.Clone(s)
	for path, earlier := range s {
		if !earlier.isPipe {
			now[path], _ = readState(path) // The state holds the problem.
		}
	}
	return now
}

// Watch yields a new Config, or the reason why there is none, each time that a
// file behind current changes, until ctx ends. It compares contents, so it also
// sees a file that was replaced or relinked, and it waits until a change has
// stood for one poll, so that it does not act on half a save.
func (s *Source) Watch(ctx context.Context, current *Config) iter.Seq2[*Config, error] {
	return func(yield func(*Config, error) bool) {
		ticker := time.NewTicker(pollInterval)
		defer ticker.Stop()
		loaded, last := current.files, current.files
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			}
			now := loaded.again()
			if !maps.Equal(now, loaded) && maps.Equal(now, last) {
				l := s.newLoader(now)
				if !yield(l.load()) {
					return
				}
				loaded = l.files
			}
			last = now
		}
	}
}
