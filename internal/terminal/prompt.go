package terminal

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strings"
)

// A Prompter asks a person for lines. The end of their input is io.EOF.
type Prompter struct {
	Out   io.Writer
	lines *bufio.Reader
}

// NewPrompter returns a Prompter that asks on out, and reads from in.
func NewPrompter(in io.Reader, out io.Writer) *Prompter {
	return &Prompter{Out: out, lines: bufio.NewReader(in)}
}

// Ask returns the line that is typed after prompt, trimmed.
func (p *Prompter) Ask(ctx context.Context, prompt string) (string, error) {
	fmt.Fprint(p.Out, prompt)
	var text string
	read := make(chan error, 1)
	go func() { // After a Ctrl-C it ends with the process, since a terminal's read can't be stopped.
		var err error
		text, err = p.lines.ReadString('\n')
		read <- err
	}()
	var err error
	select {
	case err = <-read:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		fmt.Fprintln(p.Out)
		return "", err
	}
	return strings.TrimSpace(text), nil
}

// Agrees asks for a yes or a no. Anything but a yes is a no.
func (p *Prompter) Agrees(ctx context.Context, question string) (bool, error) {
	word, err := p.Ask(ctx, question+" [y/N] ")
	return strings.EqualFold(word, "y") || strings.EqualFold(word, "yes"), err
}
