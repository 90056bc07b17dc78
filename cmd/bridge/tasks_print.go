package main

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"mcp-a2a-bridge/internal/dashboard"
	"mcp-a2a-bridge/internal/terminal"
)

const (
	shortID   = 8
	cellWidth = 60
	lineWidth = 160
)

// A taskPrinter writes tasks for people, or for scripts. All that comes from
// the bridge may be a peer's, so none of it reaches the terminal as it is.
type taskPrinter struct {
	out    io.Writer
	asJSON bool
}

func (p taskPrinter) printJSON(value any) error {
	line, err := json.Marshal(value, dashboard.Lenient())
	if err == nil {
		_, err = fmt.Fprintf(p.out, "%s\n", line)
	}
	return err
}

func (p taskPrinter) printList(list dashboard.List) error {
	if p.asJSON {
		return p.printJSON(list)
	}
	if len(list.Tasks) == 0 {
		_, err := fmt.Fprintln(p.out, "No tasks.")
		return err
	}
	table := tabwriter.NewWriter(p.out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ID\tSTATE\tTARGET\tCALLER\tCHANGED\tABOUT")
	for _, t := range list.Tasks {
		fmt.Fprintf(table, "%.*s\t%s\t%s\t%s\t%s\t%s\n", shortID, cell(t.ID), stateOf(&t), targetOf(&t), callerOf(&t), ago(t.Changed), cell(aboutOf(&t)))
	}
	if list.More {
		fmt.Fprintln(table, "There are more; see --limit.")
	}
	return table.Flush()
}

func (p taskPrinter) printChange(t *dashboard.Summary) error {
	if p.asJSON {
		return p.printJSON(t)
	}
	_, err := fmt.Fprintf(p.out, "%s  %.*s  %-14s  %s  %s  %s\n",
		clock(t.Changed), shortID, cell(t.ID), stateOf(t), targetOf(t), callerOf(t), cell(aboutOf(t)))
	return err
}

func (p taskPrinter) printStep(step *dashboard.Step) error {
	if p.asJSON {
		return p.printJSON(step)
	}
	what := cell(step.What)
	if step.Count > 0 {
		what += fmt.Sprintf(" x%d", step.Count)
	}
	_, err := fmt.Fprintln(p.out, strings.TrimSpace(fmt.Sprintf("%s  %-14s  %s", clock(step.At), what, terminal.Line(step.Text, lineWidth))))
	return err
}

func (p taskPrinter) printOutcome(done string, t *dashboard.Summary) error {
	if p.asJSON {
		return p.printJSON(t)
	}
	_, err := fmt.Fprintf(p.out, "%sTask %s is now in the state %s.\n", done, cell(t.ID), stateOf(t))
	return err
}

func (p taskPrinter) printDetail(t *dashboard.Detail) error {
	if p.asJSON {
		return p.printJSON(t)
	}
	fmt.Fprintf(p.out, "Task     %s\nState    %s\nTarget   %s\nCaller   %s\nContext  %s\nCreated  %s (%s)\n\n",
		cell(t.ID), stateOf(&t.Summary), targetOf(&t.Summary), callerOf(&t.Summary), terminal.Line(cmp.Or(t.ContextID, "-"), lineWidth),
		t.Created.Local().Format(time.DateTime), ago(t.Created))
	for _, step := range t.Timeline {
		if err := p.printStep(&step); err != nil {
			return err
		}
	}
	switch {
	case t.IsApproval():
		fmt.Fprintln(p.out)
		printCall(p.out, &t.Summary)
		fmt.Fprintf(p.out, "Answer with `bridge tasks approve %.*s` or `bridge tasks deny %.[1]*s`.\n", shortID, cell(t.ID))
	case t.Question != nil:
		fmt.Fprintf(p.out, "\nQuestion:\n%s\n", indented(t.Question.Text))
	case t.Result != "":
		fmt.Fprintf(p.out, "\nResult:\n%s\n", indented(t.Result))
	}
	return nil
}

// printCall shows a call that waits for an approval, whole.
func printCall(out io.Writer, t *dashboard.Summary) {
	arguments := t.Question.Arguments.Clone()
	_ = arguments.Indent(jsontext.WithIndent("  ")) // What can't be indented is shown as it is.
	fmt.Fprintf(out, "%s asks to run %s with:\n%s\n", terminal.Text(cmp.Or(t.Caller, "A caller")), targetOf(t), indented(string(arguments)))
}

// indented keeps a peer's lines from passing for the command's own.
func indented(text string) string {
	return "  " + strings.ReplaceAll(terminal.Text(text), "\n", "\n  ")
}

func cell(text string) string { return terminal.Line(text, cellWidth) }

func stateOf(t *dashboard.Summary) string {
	if t.IsApproval() {
		return "needs approval"
	}
	return cell(string(t.State))
}

func targetOf(t *dashboard.Summary) string {
	return terminal.Line(cmp.Or(strings.TrimSuffix(t.Upstream+"/"+t.Skill, "/"), "-"), lineWidth)
}

func callerOf(t *dashboard.Summary) string { return cell(cmp.Or(t.Caller, "-")) }

func aboutOf(t *dashboard.Summary) string {
	if t.IsApproval() {
		return string(t.Question.Arguments)
	}
	return t.Says
}

func clock(at time.Time) string { return at.Local().Format(time.TimeOnly) }

func ago(at time.Time) string {
	switch since := max(time.Since(at), 0); {
	case since < time.Minute:
		return fmt.Sprintf("%ds ago", since/time.Second)
	case since < time.Hour:
		return fmt.Sprintf("%dm ago", since/time.Minute)
	default:
		return fmt.Sprintf("%dh ago", since/time.Hour)
	}
}
