package child

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"time"

	"mcp-a2a-bridge/internal/lines"
)

const pipeBuffer = 64 << 10

// Write queues a line, with its line feed, for the program's stdin, and keeps
// it. After an error none of the line was or will be written.
func (p *Process) Write(ctx context.Context, line []byte) error {
	select {
	case p.lines <- line:
		return nil
	default:
	}
	deadline := time.NewTimer(p.command.WriteTimeout)
	defer deadline.Stop()
	select {
	case p.lines <- line:
		return nil
	case <-p.done:
		return p.err
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-deadline.C:
		return fmt.Errorf("%q has not read its input for %s", p.command.Name, p.command.WriteTimeout)
	}
}

// writeLines has a goroutine of its own so that a line once begun is finished,
// whatever becomes of its sender. Lines that wait together share a write.
func (p *Process) writeLines() {
	out := bufio.NewWriterSize(p.stdin, pipeBuffer)
	for {
		var line []byte
		select {
		case line = <-p.lines:
		default:
			if out.Flush() != nil {
				p.stop()
				return
			}
			select {
			case line = <-p.lines:
			case <-p.exited:
				return
			}
		}
		if _, err := out.Write(line); err != nil {
			p.stop()
			return
		}
	}
}

// readLines passes on each line of a stream that is not blank, until it ends.
func readLines(stream io.Reader, limit int64, receive Receiver) {
	for line, err := range lines.Read(stream, limit) {
		if err == nil { // How the program ended says more.
			receive(line.Text, line.Cut)
		}
	}
}
