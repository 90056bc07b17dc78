package call

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"fmt"
	"io"
	"slices"
	"strings"

	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/internal/schema"
	"mcp-a2a-bridge/internal/terminal"
	"mcp-a2a-bridge/mapping"
)

// A keyboard asks a person for forms as well as lines.
type keyboard struct{ *terminal.Prompter }

// fill asks for a form's fields one by one. A form with none is a yes or a no.
func (k *keyboard) fill(ctx context.Context, form jsontext.Value) (jsontext.Value, error) {
	content, outline := jsontext.Value("{}"), schema.OutlineOf(form)
	if len(outline.Properties) == 0 {
		yes, err := k.Agrees(ctx, "Go on?")
		if err == nil && !yes {
			err = io.EOF
		}
		return content, err
	}
	for name, field := range rawjson.Members(rawjson.Get(form, "properties")) {
		value, err := k.field(ctx, name, field, slices.Contains(outline.Required, name))
		if err != nil {
			return nil, err
		}
		content = rawjson.Set(content, name, value)
	}
	return content, nil
}

// field asks until it has a value that fits, or nil for one that may be left out.
func (k *keyboard) field(ctx context.Context, name string, field jsontext.Value, required bool) (jsontext.Value, error) {
	if about := rawjson.GetString(field, "description"); about != "" {
		fmt.Fprintf(k.Out, "  %s\n", terminal.Text(about))
	}
	label := cmp.Or(rawjson.GetString(field, "title"), name)
	if hints := hintsFor(field, required); len(hints) > 0 {
		label += " (" + strings.Join(hints, "; ") + ")"
	}
	for {
		text, err := k.Ask(ctx, "  "+terminal.Line(label, 10*lineWidth)+": ")
		if err != nil {
			return nil, err
		}
		if fallback := rawjson.Get(field, "default"); text == "" && (fallback != nil || !required) {
			return fallback, nil
		}
		if text == "" {
			fmt.Fprintln(k.Out, "  This one is needed. Ctrl-D declines the question.")
			continue
		}
		value := mapping.FieldValue(field, text)
		problems, _ := schema.New(field, schema.Limits{}).Check(value) // With no verdict, whoever asked will judge.
		if len(problems) == 0 {
			return value, nil
		}
		fmt.Fprintf(k.Out, "  That does not fit: %s\n", terminal.Line(problems[0].Message, 2*lineWidth))
	}
}

func hintsFor(field jsontext.Value, required bool) (hints []string) {
	switch kind := rawjson.GetString(field, "type"); {
	case kind == "boolean":
		hints = append(hints, "yes or no")
	case kind == "array":
		hints = append(hints, "any of "+choicesOf(rawjson.Get(field, "items")))
	case choicesOf(field) != "":
		hints = append(hints, "one of "+choicesOf(field))
	case kind != "string" && kind != "":
		hints = append(hints, kind)
	case rawjson.GetString(field, "format") != "":
		hints = append(hints, rawjson.GetString(field, "format"))
	}
	if fallback := rawjson.Get(field, "default"); fallback != nil {
		return append(hints, "default "+string(fallback))
	}
	if !required {
		hints = append(hints, "optional")
	}
	return hints
}

func choicesOf(field jsontext.Value) string {
	var names []string
	for value := range rawjson.Elements(rawjson.Get(field, "enum")) {
		names = append(names, cmp.Or(rawjson.GetString(value), string(value)))
	}
	for _, union := range []string{"oneOf", "anyOf"} {
		for option := range rawjson.Elements(rawjson.Get(field, union)) {
			names = append(names, cmp.Or(rawjson.GetString(option, "title"), rawjson.GetString(option, "const")))
		}
	}
	return strings.Join(names, ", ")
}
