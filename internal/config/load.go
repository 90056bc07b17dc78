package config

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"mcp-a2a-bridge/task"
)

// maxProblems is how many faults one error lists.
const maxProblems = 20

// A loader does one Load. It goes on past a fault, so that one run reports them all.
type loader struct {
	source   *Source
	polled   snapshot // what Watch saw stand still, which counts over what was written since
	files    snapshot
	entries  map[string]*entry
	secrets  secretSet
	problems []string
	warnings []string
}

// Load reads and checks the config. Its error has a line for each fault, with
// the file and line, flag or variable that it came from.
func (s *Source) Load() (*Config, error) {
	return s.newLoader(nil).load()
}

func (s *Source) newLoader(polled snapshot) *loader {
	return &loader{source: s, polled: polled, files: snapshot{}, entries: map[string]*entry{}, secrets: secretSet{}}
}

func (l *loader) load() (*Config, error) {
	names := l.source.Files
	if len(names) == 0 {
		listed, _ := l.source.lookupEnv(variableFor("config"))
		names = filepath.SplitList(listed)
	}
	root := &node{kind: mapNode}
	for _, name := range names {
		if settings := l.addFile(name); settings != nil {
			root = overlay(root, settings)
		}
	}
	for _, argument := range l.source.Agents {
		l.addFlagUpstream(task.KindAgent, argument)
	}
	for _, argument := range l.source.Servers {
		l.addFlagUpstream(task.KindServer, argument)
	}
	root = overlay(root, l.overrides())

	c := &Config{files: l.files}
	decoded := l.succeeds(func() { l.decodeStruct(root, reflect.ValueOf(c).Elem(), "") })
	c.Upstreams = l.upstreams()
	if decoded {
		l.checkSettings(c, root)
		l.checkCallers(c, root)
	}
	if len(l.problems) > 0 {
		return nil, l.failure()
	}
	c.Warnings, c.secrets = l.warnings, l.secrets.sorted()
	return c, nil
}

// addFile takes a file's upstreams, and returns its other settings.
func (l *loader) addFile(name string) *node {
	f := &file{name: name, path: l.resolve(name, position{})}
	content, err := l.read(f.path)
	if fault, ok := errors.AsType[*fs.PathError](err); ok {
		err = fmt.Errorf("%s: cannot read the config file: %w", name, fault.Err)
	}
	var root *node
	if err == nil {
		root, err = parse(f, content)
	}
	if err != nil {
		l.fail(position{}, "", "%v", err)
		return nil
	}
	f.inputs = inputDefaults(root)
	known := append(namesOf(keysOf(reflect.TypeFor[Config]())), "agents", "mcpServers", "servers", "mcp")
	l.checkKeys(root, "", known, true)
	l.checkMisplaced(root)

	isOff := switchedOff(root)
	for _, section := range []struct {
		kind    task.Kind
		path    string
		entries *node
	}{
		{task.KindAgent, "agents", root.get("agents")},
		{task.KindServer, "mcpServers", root.get("mcpServers")},
		{task.KindServer, "servers", root.get("servers")},
		{task.KindServer, "mcp.servers", root.get("mcp").get("servers")},
	} {
		if section.entries == nil || !l.isMap(section.entries, section.path) {
			continue
		}
		for _, p := range section.entries.pairs {
			if p.value.kind == scalarNode && isComment(p.key) {
				continue
			}
			if p.value = l.entryNode(section.kind, p, section.path); p.value == nil {
				continue
			}
			if section.kind == task.KindServer && isOff(p.key) {
				p.value = p.value.with("disabled", scalar("true", p.at))
			}
			l.addUpstream(section.kind, section.path, p)
		}
	}
	return root.without("agents", "mcpServers", "servers", "mcp")
}

// checkMisplaced catches what lost its indentation or its wrapper. Ignoring it
// could leave a tool exposed, or a server missing.
func (l *loader) checkMisplaced(root *node) {
	for _, p := range root.pairs {
		switch {
		case slices.Contains([]string{"allow", "deny", "confirm", "approver", "url", "command"}, p.key):
			l.fail(p.at, "", "%q belongs inside an agent or server; indent it under that one's name", p.key)
		case p.value.get("command").written() != "" && !isComment(p.key) && p.value.get("type").written() != "command":
			l.warn(p.at, "", `%q looks like a server; put it under "mcpServers" to use it`, p.key)
		}
	}
}

// succeeds reports whether step adds no problem. Checks that build on a step
// are skipped when it fails, since they would only repeat it.
func (l *loader) succeeds(step func()) bool {
	before := len(l.problems)
	step()
	return len(l.problems) == before
}

func (l *loader) fail(at position, path, format string, args ...any) {
	l.problems = append(l.problems, describe(at, path, fmt.Sprintf(format, args...)))
}

func (l *loader) warn(at position, path, format string, args ...any) {
	l.warnings = append(l.warnings, describe(at, path, fmt.Sprintf(format, args...)))
}

func describe(at position, path, message string) string {
	parts := slices.DeleteFunc([]string{at.String(), path, message}, func(part string) bool { return part == "" })
	return strings.Join(parts, ": ")
}

func (l *loader) failure() error {
	lines := l.problems
	if extra := len(lines) - maxProblems; extra > 0 {
		lines = append(lines[:maxProblems], fmt.Sprintf("and %d more", extra))
	}
	return errors.New(strings.Join(lines, "\n"))
}
