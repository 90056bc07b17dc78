package config

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
	"github.com/tailscale/hujson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxValues bounds what a small file can grow to through YAML's aliases.
const maxValues = 1 << 20

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// asText returns a file as UTF-8 with plain line ends.
func asText(content []byte) (string, error) {
	content, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	return lineEnds.Replace(string(content)), err
}

// A syntax turns one file into nodes.
type syntax struct {
	file    *file
	lines   []string
	starts  []int // the offset of each line
	anchors map[string]*node
	weights map[string]int // how many values each anchor stands for
	values  int
	err     error
}

// parse reads YAML, or JSON with comments and trailing commas. Its errors quote
// nothing from the file, which may hold secrets.
func parse(f *file, content []byte) (*node, error) {
	text, err := asText(content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.name, err)
	}
	s := &syntax{file: f, lines: strings.Split(text, "\n"), anchors: map[string]*node{}, weights: map[string]int{}}
	offset := 0
	for i, line := range s.lines {
		if !utf8.ValidString(line) || strings.ContainsRune(line, 0) {
			return nil, fmt.Errorf("%s: this is not UTF-8 text; save the file as UTF-8", s.line(i+1))
		}
		if indent := line[:len(line)-len(strings.TrimLeft(line, " \t\u00a0"))]; strings.ContainsRune(indent, '\u00a0') {
			return nil, fmt.Errorf("%s: the line is indented with no-break spaces, as pasted from a page; use plain spaces", s.line(i+1))
		}
		s.starts = append(s.starts, offset)
		offset += len(line) + 1
	}
	root := s.document(text + "\n")
	switch {
	case s.err != nil:
		return nil, s.err
	case root.kind == nullNode:
		return nil, fmt.Errorf(`%s: the file is empty; write {} if that is meant`, f.name)
	case root.kind != mapNode:
		return nil, fmt.Errorf(`%s: expected keys such as "agents:" and "mcpServers:"`, root.at)
	}
	return root, nil
}

func (s *syntax) line(number int) position {
	return position{file: s.file, line: min(max(number, 1), len(s.lines))}
}

func (s *syntax) fail(at position, format string, args ...any) {
	if s.err == nil {
		s.err = fmt.Errorf("%s: %s", at, fmt.Sprintf(format, args...))
	}
}

var (
	startsLikeJSON = regexp.MustCompile(`^\s*[{/]`)
	jsonFault      = regexp.MustCompile(`(?s)^hujson: line (\d+), column (\d+): (invalid literal|.*)`)
)

func (s *syntax) document(text string) *node {
	value, err := hujson.Parse([]byte(text))
	if err == nil {
		s.file.isJSON = true
		return s.fromJSON(&value)
	}
	extension := strings.ToLower(filepath.Ext(s.file.name))
	if !strings.HasPrefix(extension, ".json") && (extension == ".yaml" || extension == ".yml" || !startsLikeJSON.MatchString(text)) {
		return s.parseYAML(text)
	}
	if strings.TrimSpace(text) == "" {
		return &node{}
	}
	fault := jsonFault.FindStringSubmatch(err.Error())
	if fault == nil {
		fault = []string{"", "1", "1", "unreadable"}
	}
	number, _ := strconv.Atoi(fault[1]) // The pattern allows only digits.
	at := s.line(number)
	s.fail(at, "not valid JSON at column %s: %s%s", fault[2], fault[3], s.hint(at))
	return nil
}

// slips are the usual causes of a syntax error, as seen in its line.
var slips = []struct {
	sign   *regexp.Regexp
	advice string
}{
	{regexp.MustCompile("^```"), "remove the ``` lines, which belong to the page that this was pasted from"},
	{regexp.MustCompile(`\x{a0}`), "replace the no-break space with a plain one"},
	{regexp.MustCompile(`[“”‘’]`), "use straight quotes"},
	{regexp.MustCompile(`"[^"]*[A-Za-z]:\\[^\\]`), `write each \ in a quoted path as \\`},
	{regexp.MustCompile(`^ *\t[^"]*$`), "indent YAML with spaces, not tabs"},
	{regexp.MustCompile(`[\[{,][^"']*\$\{`), `put quotes around a ${VARIABLE} that is inside [ ] or { }`},
	{regexp.MustCompile(`[-:\[,] *[*@%]`), "put quotes around a value that starts with *, @ or %"},
}

func (s *syntax) hint(at position) string {
	for _, slip := range slips {
		if slip.sign.MatchString(s.lines[at.line-1]) {
			return "; " + slip.advice
		}
	}
	return "; check the quotes, commas, brackets and indentation here and on the line before"
}

func (s *syntax) fromJSON(value *hujson.Value) *node {
	following, _ := slices.BinarySearch(s.starts, value.StartOffset+1)
	n := &node{at: s.line(following)}
	switch v := value.Value.(type) {
	case *hujson.Object:
		n.kind = mapNode
		seen := map[string]bool{}
		for i := range v.Members {
			name := s.fromJSON(&v.Members[i].Name)
			if seen[name.text] && !isComment(name.text) {
				s.fail(name.at, "%q is given twice; keep one", name.text)
			}
			seen[name.text] = true
			n.pairs = append(n.pairs, pair{name.text, name.at, s.fromJSON(&v.Members[i].Value)})
		}
	case *hujson.Array:
		n.kind = listNode
		for i := range v.Elements {
			n.items = append(n.items, s.fromJSON(&v.Elements[i]))
		}
	case hujson.Literal:
		if !bytes.Equal(v, []byte("null")) {
			n.kind, n.text = scalarNode, v.String()
		}
	}
	return n
}

func (s *syntax) parseYAML(text string) *node {
	parsed, err := parser.ParseBytes([]byte(text), 0)
	if err != nil {
		at, message := s.line(1), "unreadable"
		if fault, ok := errors.AsType[yaml.Error](err); ok && fault.GetToken() != nil {
			at, message = s.line(fault.GetToken().Position.Line), fault.GetMessage()
		}
		s.fail(at, "not valid YAML: %s%s", message, s.hint(at))
		return nil
	}
	root := &node{}
	for _, document := range parsed.Docs {
		if _, directive := document.Body.(*ast.DirectiveNode); !directive {
			root = overlay(root, s.fromYAML(document.Body))
		}
	}
	return root
}

func (s *syntax) fromYAML(value ast.Node) *node {
	if value == nil || value.GetToken() == nil {
		return &node{at: s.line(1)}
	}
	s.values++
	at := s.line(value.GetToken().Position.Line)
	switch v := value.(type) {
	case *ast.NullNode, *ast.CommentGroupNode:
		return &node{at: at}
	case *ast.MappingNode:
		return s.mapping(at, v.Values)
	case *ast.MappingValueNode:
		return s.mapping(at, []*ast.MappingValueNode{v})
	case *ast.SequenceNode:
		n := &node{kind: listNode, at: at}
		for _, item := range v.Values {
			n.items = append(n.items, s.fromYAML(item))
		}
		return n
	case *ast.AnchorNode:
		name, before := s.fromYAML(v.Name).text, s.values
		n := s.fromYAML(v.Value)
		s.anchors[name], s.weights[name] = n, s.values-before
		return n
	case *ast.AliasNode:
		name := s.fromYAML(v.Value).text
		switch s.values += s.weights[name]; {
		case s.anchors[name] == nil:
			s.fail(at, "in YAML, * refers to an anchor, and there is no such anchor; put quotes around a glob that starts with *")
		case s.values > maxValues:
			s.fail(at, "the file's aliases expand to more than %d values", maxValues)
		default:
			return s.anchors[name]
		}
		return &node{at: at}
	case *ast.TagNode:
		if !strings.HasPrefix(v.Start.Value, "!!") {
			s.fail(at, "YAML tags are not supported; put quotes around a value that starts with !")
		}
		return s.fromYAML(v.Value)
	case *ast.MappingKeyNode:
		return s.fromYAML(v.Value)
	case *ast.LiteralNode:
		return scalar(v.Value.Value, at)
	case *ast.StringNode:
		return scalar(v.Value, at)
	}
	return scalar(value.GetToken().Value, at)
}

func (s *syntax) mapping(at position, entries []*ast.MappingValueNode) *node {
	n := &node{kind: mapNode, at: at}
	var inherited []pair
	for _, entry := range entries {
		key, value := s.fromYAML(entry.Key), s.fromYAML(entry.Value)
		if value.kind == nullNode && strings.ContainsAny(key.text, ":=") {
			s.fail(key.at, `a key here has no value; write "key: value", with a space after the colon`)
		}
		if !entry.Key.IsMergeKey() {
			n.pairs = append(n.pairs, pair{key.text, key.at, value})
			continue
		}
		for _, base := range value.list() {
			inherited = append(inherited, base.pairs...)
		}
	}
	taken := map[string]bool{}
	n.pairs = slices.DeleteFunc(append(n.pairs, inherited...), func(p pair) bool {
		repeated := taken[p.key]
		taken[p.key] = true
		return repeated
	})
	return n
}
