package demo

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"mcp-a2a-bridge/internal/terminal"
)

// Tour calls the samples through the bridge at a URL, each from the other
// protocol, and tells out what the callers see.
func Tour(ctx context.Context, out io.Writer, url string) error {
	file, isFile := out.(*os.File)
	tell := &narrator{out: out, styled: isFile && term.IsTerminal(int(file.Fd())) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != ""}
	if err := tourAsHost(ctx, tell, url); err != nil {
		return fmt.Errorf("calling the agent over MCP: %w", err)
	}
	if err := tourAsAgent(ctx, tell, url); err != nil {
		return fmt.Errorf("calling the tools over A2A: %w", err)
	}
	return nil
}

// The terminal's styles.
const (
	bold  = "1"
	faint = "2"
	green = "32"
	cyan  = "36"
)

// A narrator writes an exchange as a column of labels and a column of texts.
type narrator struct {
	out    io.Writer
	styled bool
}

func (n *narrator) chapter(title, route string) {
	fmt.Fprintf(n.out, "\n%s\n   %s\n", n.style(bold, title), n.style(faint, route))
}

func (n *narrator) paragraph() { fmt.Fprintln(n.out) }

func (n *narrator) sent(label, text string) { n.line(cyan, "→ "+label, text) }

func (n *narrator) received(label, text string) { n.line(green, "← "+label, text) }

// offered shows one line of a list of tools or skills.
func (n *narrator) offered(label, name, description string) {
	summary, _, _ := strings.Cut(description, "\n")
	n.received(label, name+": "+summary)
}

func (n *narrator) line(style, label, text string) {
	const labelWidth = 17
	text = strings.ReplaceAll(terminal.Text(text), "\n", "\n"+strings.Repeat(" ", labelWidth+4))
	fmt.Fprintln(n.out, strings.TrimRight("   "+n.style(style, fmt.Sprintf("%-*s", labelWidth, label))+" "+text, " "))
}

func (n *narrator) style(code, text string) string {
	if !n.styled {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}
