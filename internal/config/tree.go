package config

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// A node is a value as it was written, in YAML, JSON, a flag or a variable.
// Scalars keep their text, so that 1.10 and 007 reach a command unchanged.
// Nodes are shared by YAML's aliases, and so never change.
type node struct {
	kind  nodeKind
	at    position
	text  string
	items []*node
	pairs []pair
}

type nodeKind int

const (
	nullNode nodeKind = iota
	scalarNode
	listNode
	mapNode
)

type pair struct {
	key   string
	at    position
	value *node
}

// A position is a line of a file, or the name of a flag or variable.
type position struct {
	file *file
	line int
	name string
}

func (p position) String() string {
	if p.file == nil {
		return p.name
	}
	return fmt.Sprintf("%s:%d", p.file.name, p.line)
}

// A file is where nodes came from.
type file struct {
	name   string // as the operator gave it
	path   string // absolute
	isJSON bool
	// inputs are the defaults of VS Code's ${input:id}.
	inputs map[string]string
}

// workspace is the directory that the file's relative paths start from. Hosts
// keep a project's file in a folder of their own inside the project.
func (f *file) workspace() string {
	dir := filepath.Dir(f.path)
	if slices.Contains([]string{".vscode", ".cursor", ".gemini", ".claude", ".roo"}, strings.ToLower(filepath.Base(dir))) {
		return filepath.Dir(dir)
	}
	return dir
}

func scalar(text string, at position) *node { return &node{kind: scalarNode, text: text, at: at} }

// get returns the value of a key, or nil if it is absent or null. n may be nil.
func (n *node) get(key string) *node {
	if n != nil {
		for _, p := range n.pairs {
			if p.key == key && p.value.kind != nullNode {
				return p.value
			}
		}
	}
	return nil
}

// written returns a scalar's text before variables are expanded. n may be nil.
func (n *node) written() string {
	if n == nil {
		return ""
	}
	return n.text
}

// list returns a list's items; any other value counts as a list of one. n may be nil.
func (n *node) list() []*node {
	switch {
	case n == nil:
		return nil
	case n.kind == listNode:
		return n.items
	}
	return []*node{n}
}

// without returns a copy of a map that lacks some keys.
func (n *node) without(keys ...string) *node {
	pairs := slices.DeleteFunc(slices.Clone(n.pairs), func(p pair) bool { return slices.Contains(keys, p.key) })
	return &node{kind: n.kind, at: n.at, pairs: pairs}
}

// with returns a map with one more key laid over it.
func (n *node) with(key string, value *node) *node {
	return overlay(n, &node{kind: mapNode, at: n.at, pairs: []pair{{key, value.at, value}}})
}

// accumulating are the lists that a later file adds to. It replaces any other.
var accumulating = []string{"deny", "allowedHosts", "allowedOrigins", "allowedNetworks"}

// overlay merges maps key by key. Otherwise the upper value wins.
func overlay(lower, upper *node) *node {
	switch {
	case upper.kind == nullNode && lower != nil:
		return lower
	case lower == nil || lower.kind != mapNode || upper.kind != mapNode:
		return upper
	}
	merged := lower.without()
	index := make(map[string]int, len(merged.pairs))
	for i, p := range merged.pairs {
		index[p.key] = i
	}
	for _, p := range upper.pairs {
		i, present := index[p.key]
		switch {
		case !present:
			merged.pairs = append(merged.pairs, p)
		case slices.Contains(accumulating, p.key) && p.value.kind != mapNode && p.value.kind != nullNode && merged.pairs[i].value.kind != nullNode:
			merged.pairs[i].value = &node{kind: listNode, at: p.value.at, items: slices.Concat(merged.pairs[i].value.list(), p.value.list())}
		default:
			merged.pairs[i] = pair{p.key, p.at, overlay(merged.pairs[i].value, p.value)}
		}
	}
	return merged
}
