// Package lines reads a stream that has a message to a line, in bounded memory.
package lines

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
	"slices"
)

const (
	// bufferSize is what a pipe holds.
	bufferSize = 64 << 10
	// keptOfCutLine is how much of each end of an overlong line is kept.
	keptOfCutLine = 256
)

// A Line is trimmed of white space, and is its reader's to keep.
type Line struct {
	Text []byte
	// Cut says that it was past the limit, and Text is only its two ends.
	Cut bool
}

// Read yields each line that is not blank, and last what ended the stream,
// which may be [io.EOF].
func Read(stream io.Reader, limit int64) iter.Seq2[Line, error] {
	return func(yield func(Line, error) bool) {
		for in := bufio.NewReaderSize(stream, bufferSize); ; {
			text, cut, err := next(in, limit)
			if text = bytes.TrimSpace(text); len(text) > 0 && !yield(Line{text, cut}, nil) {
				return
			}
			if err != nil {
				yield(Line{}, err)
				return
			}
		}
	}
}

func next(in *bufio.Reader, limit int64) (line []byte, cut bool, err error) {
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
