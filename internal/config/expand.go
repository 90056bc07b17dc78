package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

var (
	reference    = regexp.MustCompile(`\$?\$\{[^{}]*\}`)
	variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_()]*$`)
	// bareReference is Gemini CLI's $NAME. It counts only as the last word of
	// a header or variable, since a password may have a $ anywhere.
	bareReference = regexp.MustCompile(`(^|^\w+ )\$([A-Z_][A-Z0-9_]*)$`)
)

// expand replaces the references in a file's value. What they give is not
// expanded again. Flags and variables have been through a shell already.
func (l *loader) expand(n *node, into slot) (string, bool) {
	if n.at.file == nil {
		return n.text, true
	}
	text, ok := n.text, true
	if into.name == "env" || into.name == "headers" {
		text = bareReference.ReplaceAllString(text, "$1$${$2}")
	}
	text = reference.ReplaceAllStringFunc(text, func(written string) string {
		if strings.HasPrefix(written, "$$") {
			return written[1:]
		}
		value, err := l.lookUp(written[2:len(written)-1], n.at)
		if err != nil {
			l.fail(n.at, into.path, "%v", err)
			ok = false
		}
		return value
	})
	return text, ok
}

// lookUp returns what ${reference} stands for.
func (l *loader) lookUp(reference string, at position) (string, error) {
	switch reference {
	case "workspaceFolder", "workspaceRoot":
		return at.file.workspace(), nil
	case "workspaceFolderBasename":
		return filepath.Base(at.file.workspace()), nil
	case "userHome":
		return l.home()
	case "pathSeparator", "/":
		return string(filepath.Separator), nil
	}
	if name, ok := strings.CutPrefix(reference, "file:"); ok {
		return l.secretFile(l.resolve(name, at))
	}
	if id, ok := strings.CutPrefix(reference, "input:"); ok {
		return l.input(id, at.file)
	}
	name, fallback, hasFallback := strings.Cut(strings.TrimPrefix(reference, "env:"), ":-")
	if !variableName.MatchString(name) {
		return "", errors.New("a ${...} here is not ${NAME}, ${NAME:-default} or ${file:PATH}; write $${ for a literal ${")
	}
	value, isSet := l.source.lookupEnv(name)
	if value == "" && hasFallback {
		value = fallback
	} else if !isSet {
		return "", fmt.Errorf("the variable %s is not set; set it, or give a default as in ${%[1]s:-value}", name)
	}
	l.secrets.addNamed(name, value)
	return value, nil
}

func (l *loader) secretFile(path string) (string, error) {
	content, err := l.readText(path)
	content = strings.TrimSpace(content)
	l.secrets.add(content)
	return content, err
}

// input stands in for the prompt that VS Code would show.
func (l *loader) input(id string, f *file) (string, error) {
	name := variableFor("input_" + id)
	if value, isSet := l.source.lookupEnv(name); isSet {
		l.secrets.add(value)
		return value, nil
	}
	if value, hasDefault := f.inputs[id]; hasDefault {
		return value, nil
	}
	return "", fmt.Errorf("the bridge cannot prompt for ${input:%s}; set the variable %s", id, name)
}

func (l *loader) home() (string, error) {
	for _, name := range []string{"HOME", "USERPROFILE"} {
		if home, _ := l.source.lookupEnv(name); home != "" {
			return home, nil
		}
	}
	return "", errors.New("the variable HOME is not set")
}

// resolve makes a path absolute: against its file, or for a flag or variable
// against the working directory.
func (l *loader) resolve(path string, at position) string {
	if path == "~" || strings.HasPrefix(path, "~/") || strings.HasPrefix(path, "~"+string(os.PathSeparator)) {
		if home, err := l.home(); err == nil {
			return filepath.Join(home, path[1:])
		}
	}
	if at.file != nil && !filepath.IsAbs(path) {
		return filepath.Join(at.file.workspace(), path)
	}
	if absolute, err := filepath.Abs(path); err == nil {
		return absolute
	}
	return path
}
