package config

import (
	"cmp"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/mattn/go-shellwords"
	"github.com/spf13/pflag"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/task"
)

// A Source says where a config comes from. The zero Source gives the defaults
// and what the environment sets.
type Source struct {
	// Files are merged in order. With none, BRIDGE_CONFIG lists them.
	Files []string
	// Agents are NAME=URL. Servers are that or NAME=COMMAND LINE.
	Agents, Servers []string
	// Flags are the settings given on the command line, by key.
	Flags map[string]string
	// LookupEnv is os.LookupEnv if nil.
	LookupEnv func(name string) (string, bool)
}

func (s *Source) lookupEnv(name string) (string, bool) {
	if s.LookupEnv == nil {
		return os.LookupEnv(name)
	}
	return s.LookupEnv(name)
}

// AddFlags defines --config, --agent, --server and a flag for each of the
// [Settings]. Parsing them fills in s.
func (s *Source) AddFlags(flags *pflag.FlagSet) {
	flags.StringArrayVar(&s.Files, "config", nil, "A config `FILE`: YAML, or an MCP host's JSON. Repeat it to merge several.")
	flags.StringArrayVar(&s.Agents, "agent", nil, "An agent to import, as `NAME=URL`. Repeatable.")
	flags.StringArrayVar(&s.Servers, "server", nil, "An MCP server to export, as `NAME=URL` or NAME=COMMAND LINE. Repeatable.")
	for _, k := range keysOf(reflect.TypeFor[Settings]()) {
		help := k.Tag.Get("help")
		if choices := k.words("enum"); len(choices) > 0 {
			help = strings.TrimSuffix(help, ".") + ": " + strings.Join(choices, ", ") + "."
		}
		flag := flags.VarPF(settingFlag{s, k}, k.flag(), "", help)
		if k.Type.Kind() == reflect.Bool {
			flag.NoOptDefVal, flag.DefValue = "true", "false"
		}
	}
}

// A settingFlag keeps its text for Load, which parses every source alike.
type settingFlag struct {
	source *Source
	key    key
}

func (f settingFlag) String() string {
	return cmp.Or(f.source.Flags[f.key.name], f.key.Tag.Get("default"))
}

func (f settingFlag) Set(text string) error {
	if f.source.Flags == nil {
		f.source.Flags = map[string]string{}
	}
	f.source.Flags[f.key.name] = text
	return nil
}

func (f settingFlag) Type() string {
	switch {
	case f.key.is("path"):
		return "path"
	case f.key.Type == reflect.TypeFor[Size]():
		return "size"
	case f.key.Type == reflect.TypeFor[time.Duration]():
		return "duration"
	}
	return f.key.Type.Kind().String()
}

// overrides returns the settings that variables and flags give, the flags winning.
func (l *loader) overrides() *node {
	settings := &node{kind: mapNode}
	keys := keysOf(reflect.TypeFor[Settings]())
	for _, k := range keys {
		if text, given := l.source.Flags[k.name]; given {
			settings = settings.with(k.name, scalar(text, position{name: "--" + k.flag()}))
		} else if text, _ := l.source.lookupEnv(k.variable()); text != "" {
			settings = settings.with(k.name, scalar(text, position{name: k.variable()}))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(l.source.Flags)) {
		if !slices.Contains(namesOf(keys), name) {
			l.fail(position{}, "", "unknown setting %q; %s", name, suggest(name, namesOf(keys)))
		}
	}
	return settings
}

// addFlagUpstream reads one --agent or --server.
func (l *loader) addFlagUpstream(kind task.Kind, argument string) {
	at := position{name: "--" + string(kind)}
	name, target, _ := strings.Cut(argument, "=")
	if target = strings.TrimSpace(target); name == "" || target == "" || strings.Contains(name, "://") {
		l.fail(at, "", "expected a name, then = and where it is, as in --agent travel=https://travel.example.com or --server 'files=npx server ./docs'")
		return
	}
	entry := &node{kind: mapNode, at: at}
	if kind == task.KindAgent || agentcard.IsURL(target) {
		entry = entry.with("url", scalar(target, at))
	} else if entry = l.commandLine(target, at, name); entry == nil {
		return
	}
	l.addUpstream(kind, string(kind)+"s", pair{name, at, entry})
}

// commandLine splits a line as a shell would, but runs and expands nothing.
func (l *loader) commandLine(line string, at position, name string) *node {
	if os.PathSeparator == '\\' {
		line = strings.ReplaceAll(line, `\`, `\\`) // On Windows it is no escape.
	}
	splitter := &shellwords.Parser{}
	assignments, words, err := splitter.ParseWithEnvs(line)
	switch {
	case err != nil || len(words) == 0:
		l.fail(at, name, "cannot split the command line; close each quote, and put quotes around brackets")
		return nil
	case splitter.Position >= 0:
		l.fail(at, name, `no shell runs the command line; put quotes around | & ; < and >, or use sh -c "..."`)
		return nil
	}
	args, env := &node{kind: listNode, at: at}, &node{kind: mapNode, at: at}
	for _, word := range words[1:] {
		args.items = append(args.items, scalar(word, at))
	}
	for _, assignment := range assignments {
		variable, value, _ := strings.Cut(assignment, "=")
		env = env.with(variable, scalar(value, at))
	}
	return (&node{kind: mapNode, at: at}).with("command", scalar(words[0], at)).with("args", args).with("env", env)
}
