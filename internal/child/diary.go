package child

import (
	"cmp"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/time/rate"
)

const (
	linesPerSecond = 20
	burstOfLines   = 200
	longestLine    = 1000
	lastLines      = 5
	// shortestSecret keeps values such as "1" and "debug" from being hidden.
	shortestSecret = 8
)

// A diary logs what a program says outside its protocol, and remembers the end.
type diary struct {
	log     *slog.Logger
	secrets *strings.Replacer
	pace    *rate.Limiter

	mu      sync.Mutex
	skipped int
	last    []string
}

// newDiary takes any long value of the command's own environment for a secret:
// that is where a server's keys go, and servers print their settings.
func newDiary(command Command) *diary {
	longestFirst := func(a, b string) int { return len(command.Env[b]) - len(command.Env[a]) }
	var hidden []string
	for _, name := range slices.SortedFunc(maps.Keys(command.Env), longestFirst) {
		for line := range strings.Lines(command.Env[name]) {
			if line = strings.TrimSpace(line); len(line) >= shortestSecret {
				hidden = append(hidden, line, "${"+name+"}")
			}
		}
	}
	return &diary{
		log:     cmp.Or(command.Log, slog.New(slog.DiscardHandler)),
		secrets: strings.NewReplacer(hidden...),
		pace:    rate.NewLimiter(linesPerSecond, burstOfLines),
	}
}

func (d *diary) drain(stderr io.Reader) {
	readLines(stderr, pipeBuffer, func(line []byte, _ bool) { d.note("stderr", line) })
}

// Skipped logs text from stdout that was not part of the protocol.
func (p *Process) Skipped(text []byte) { p.diary.note("stdout", text) }

func (d *diary) note(stream string, line []byte) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.last = append(d.last[max(0, len(d.last)+1-lastLines):], string(line[:min(len(line), pipeBuffer)]))
	if !d.pace.Allow() {
		d.skipped++
		return
	}
	if d.skipped > 0 {
		d.log.Warn("server output is too fast to log", "skipped", d.skipped)
		d.skipped = 0
	}
	d.log.Info("server output", "stream", stream, "line", d.clean(d.last[len(d.last)-1]))
}

func (d *diary) clean(line string) string {
	line = d.secrets.Replace(line)
	if len(line) > longestLine {
		line = line[:longestLine] + "…"
	}
	return strings.ToValidUTF8(line, "\uFFFD")
}

// lastWords returns the last lines as the end of a sentence, or "".
func (d *diary) lastWords() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.last) == 0 {
		return ""
	}
	lines := make([]string, len(d.last))
	for i, line := range d.last {
		lines[i] = d.clean(line)
	}
	return "; its last output: " + strings.Join(lines, " | ")
}
