package child

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"
)

const (
	pipeBuffer = 64 << 10
	// keptOfCutLine is how much of each end of an overlong line is kept.
	keptOfCutLine = 256
)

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
	in := bufio.NewReaderSize(stream, pipeBuffer)
	for {
		line, cut, err := readLine(in, limit)
		if line = bytes.TrimSpace(line); len(line) > 0 {
			receive(line, cut)
		}
		if err != nil {
			return
		}
	}
}

func readLine(in *bufio.Reader, limit int64) (line []byte, cut bool, err error) {
	var pieces [][]byte
	var size int64
	for more := true; more; {
		var piece []byte
		piece, err = in.ReadSlice('\n')
		if more = errors.Is(err, bufio.ErrBufferFull); !more {
			piece = bytes.TrimSuffix(piece, []byte("\n"))
			if len(pieces) == 0 && int64(len(piece)) <= limit {
				return bytes.Clone(piece), false, err
			}
		}
		pieces = append(pieces, bytes.Clone(piece))
		if size += int64(len(piece)); size > limit && len(pieces) > 3 {
			pieces = slices.Delete(pieces, 1, len(pieces)-2)
		}
	}
	line = bytes.Join(pieces, nil)
	if size <= limit {
		return line, false, err
	}
	kept := min(keptOfCutLine, len(line)/2)
	return slices.Concat(line[:kept], []byte(" … "), line[len(line)-kept:]), true, err
}
