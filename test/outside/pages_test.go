package outside

import (
	"io/fs"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"mcp-a2a-bridge/internal/testkit"
)

// A page is one file of the manual.
type page struct {
	path   string // from the top of the checkout
	prose  string // all but the blocks
	blocks []block
}

// A block is the text between two fences.
type block struct {
	language, text string
	line           int
	lead           string // the prose since the block before
}

var fenced = regexp.MustCompile("(?ms)^( *)```(\\w*)\n(.*?)^ *```$")

func readPages(t *testing.T, patterns ...string) (pages []page) {
	t.Helper()
	for _, pattern := range patterns {
		paths, _ := fs.Glob(os.DirFS(testkit.Root()), pattern)
		if len(paths) == 0 {
			t.Fatalf("no page is at %s", pattern)
		}
		for _, name := range paths {
			pages = append(pages, readPage(t, name))
		}
	}
	return pages
}

func readPage(t *testing.T, name string) page {
	t.Helper()
	content, err := fs.ReadFile(os.DirFS(testkit.Root()), name)
	if err != nil {
		t.Fatal(err)
	}
	text, end := string(content), 0
	p := page{path: name, prose: fenced.ReplaceAllString(text, "")}
	for _, at := range fenced.FindAllStringSubmatchIndex(text, -1) {
		indent, language, body := text[at[2]:at[3]], text[at[4]:at[5]], text[at[6]:at[7]]
		p.blocks = append(p.blocks, block{
			language: language, text: strings.ReplaceAll("\n"+body, "\n"+indent, "\n")[1:],
			line: strings.Count(text[:at[0]], "\n") + 1, lead: text[end:at[0]],
		})
		end = at[1]
	}
	if strings.Contains(p.prose, "```") {
		t.Fatalf("%s has a fence that opens or closes no block", name)
	}
	return p
}

// anchors returns the headings' names as GitHub makes them.
func (p page) anchors() (names []string) {
	dropped := regexp.MustCompile(`[^\pL\pN _-]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(p.prose, -1) {
		names = append(names, strings.ReplaceAll(dropped.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return names
}

func TestManualLinksResolve(t *testing.T) {
	code, link := regexp.MustCompile("`[^`]*`"), regexp.MustCompile(`\]\(([^)\s]+)`)
	for _, from := range readPages(t, "*.md", "*/*.md", "examples/*/README.md") {
		for _, found := range link.FindAllStringSubmatch(code.ReplaceAllString(from.prose, ""), -1) {
			target, err := url.Parse(found[1])
			if err != nil {
				t.Errorf("%s: %v", from.path, err)
				continue
			}
			if target.IsAbs() {
				continue
			}
			to := from.path
			if target.Path != "" {
				to = path.Join(path.Dir(from.path), target.Path)
			}
			if _, err := fs.Stat(os.DirFS(testkit.Root()), to); err != nil {
				t.Errorf("%s links to %s, which is not there", from.path, found[1])
			} else if target.Fragment != "" && !slices.Contains(readPage(t, to).anchors(), target.Fragment) {
				t.Errorf("%s links to %s, which is no heading", from.path, found[1])
			}
		}
	}
}
