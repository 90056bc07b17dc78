package call

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"mime"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

// attach adds files to a message. A URL is passed on, and never fetched.
func attach(message *task.Message, paths []string) error {
	if len(paths) > 0 {
		message.Parts = slices.DeleteFunc(message.Parts, func(p task.Part) bool { return p.Text != nil && p.Text.Empty() })
	}
	for _, name := range paths {
		part, err := partFor(name)
		if err != nil {
			return wrongUse("--file: %v", err)
		}
		message.Parts = append(message.Parts, part)
	}
	return nil
}

func partFor(name string) (task.Part, error) {
	var part task.Part
	var sniffed string
	if agentcard.IsURL(name) {
		part.URL = name
		if address, err := url.Parse(name); err == nil { // Its query is no part of the name.
			_, part.Filename = path.Split(address.Path)
		}
	} else {
		content, err := os.ReadFile(name)
		if err != nil {
			return part, err
		}
		part.Filename, part.Raw = filepath.Base(name), rawjson.Quote(base64.StdEncoding.EncodeToString(content))
		sniffed = http.DetectContentType(content)
	}
	part.MediaType, _, _ = strings.Cut(cmp.Or(mime.TypeByExtension(path.Ext(part.Filename)), sniffed), ";")
	return part, nil
}

// saveFiles saves each file of the task's answer, even if one of them fails.
func (c *conversation) saveFiles() (err error) {
	var parts []task.Part
	for _, artifact := range c.task.Artifacts {
		parts = append(parts, artifact.Parts...)
	}
	if last := c.task.Status.Message; last != nil {
		parts = append(parts, last.Parts...)
	}
	for _, part := range parts {
		if part.Raw == nil {
			continue
		}
		if saved, problem := save(cmp.Or(c.Folder, "."), &part); problem != nil {
			err = errors.Join(err, fmt.Errorf("a file was not saved: %w; `bridge call %s --task %s` tries again", problem, c.call.Upstream, c.task.ID))
		} else {
			fmt.Fprintln(c.Err, "Saved", saved)
		}
	}
	return err
}

// save writes a new file in folder, under a numbered name if its own is taken.
func save(folder string, part *task.Part) (string, error) {
	// A2A allows either alphabet, with or without padding.
	content, err := base64.RawStdEncoding.DecodeString(strings.NewReplacer("-", "+", "_", "/", "=", "").Replace(part.Raw.String()))
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return "", err
	}
	stem, extension := safeName(part)
	for number, name := 2, stem+extension; ; number, name = number+1, fmt.Sprintf("%s-%d%s", stem, number, extension) {
		file, err := os.OpenFile(filepath.Join(folder, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if errors.Is(err, fs.ErrExist) {
			continue
		} else if err != nil {
			return "", err
		}
		_, err = file.Write(content)
		return file.Name(), errors.Join(err, file.Close())
	}
}

// safeName makes of a peer's name a plain one: not a path, a hidden file, a
// device, or something that a shell would read as a flag or a command.
func safeName(part *task.Part) (stem, extension string) {
	const maxLetters = 50 // Of up to four bytes each, where 255 are allowed.
	name := []rune(strings.Map(func(c rune) rune {
		if unicode.IsLetter(c) || unicode.IsDigit(c) || c == '.' || c == '-' {
			return c
		}
		return '_'
	}, path.Base(strings.ReplaceAll(part.Filename, `\`, "/"))))
	plain := strings.Trim(string(name[max(len(name)-maxLetters, 0):]), ".-_")
	if !filepath.IsLocal(plain) {
		plain = "file"
		// The subtype is the usual extension, where it is one at all.
		if known, _ := mime.ExtensionsByType(part.MediaType); len(known) > 0 {
			usual := slices.IndexFunc(known, func(e string) bool { return e[1:] == path.Base(part.MediaType) || e == ".txt" })
			plain += known[max(usual, 0)]
		}
	}
	extension = path.Ext(plain)
	return strings.TrimSuffix(plain, extension), extension
}
