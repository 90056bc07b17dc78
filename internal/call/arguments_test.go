package call

import (
	"encoding/json/jsontext"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

func TestArgumentsAreTypedByTheSchema(t *testing.T) {
	const form = `{"type":"object","required":["query"],"$defs":{"n":{"type":"integer"}},"properties":{"query":{"type":"string"},
		"limit":{"$ref":"#/$defs/n"},"exact":{"type":"boolean"},"ids":{"type":"array","items":{"type":"integer"}},
		"tags":{"type":"array","items":{"type":"string"}},"filter":{"type":"object"},"free":true}}`
	t.Chdir(t.TempDir())
	for name, content := range map[string]string{"args.json": "\ufeff{\"query\":\"q\"}\r\n", "note.txt": "a\nb\n", "binary": "\xff"} {
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for line, want := range map[string]string{
		`query=42|limit=9007199254740993`: `{"query":"42","limit":9007199254740993}`,
		`two|words|exact=yes`:             `{"exact":true,"query":"two words"}`,
		`query=a=b|filter={"z":1,"a":2}`:  `{"query":"a=b","filter":{"z":1,"a":2}}`,
		`ids=1|ids=2|tags=7|tags=a,b`:     `{"ids":[1,2],"tags":["7","a,b"]}`,
		`ids=[3]|free=1.5|limit=many`:     `{"ids":[3],"free":1.5,"limit":"many"}`,
		`free=word|query=`:                `{"free":"word","query":""}`,
		`{"query":"q","limit":1}|limit=2`: `{"query":"q","limit":2}`,
		`select 1 where a=1`:              `{"query":"select 1 where a=1"}`,
		`@args.json`:                      `{"query":"q"}`,
		`query=@note.txt`:                 `{"query":"a\nb\n"}`,
		`@@ada`:                           `{"query":"@ada"}`,
		`-`:                               `{"query":"piped"}`,
		`qeury=x`:                         `there is no argument "qeury"`,
		`boots|limt=5`:                    `there is no argument "limt"`,
		`{"query":`:                       `start with {`,
		`query=a|more`:                    `not clear which argument`,
		`@absent`:                         `absent`,
		`@binary`:                         `not UTF-8`,
	} {
		shell := Shell{In: strings.NewReader("piped\n")}
		got, err := shell.arguments(jsontext.Value(form), strings.Split(line, "|"))
		if err != nil && (want[0] == '{' || !strings.Contains(err.Error(), want)) || err == nil && string(got) != want {
			t.Errorf("%s: got %s, %v; want %s", line, got, err, want)
		}
	}
}

func TestAPeersFileNameStaysInTheFolderAndOverwritesNothing(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "out")
	for _, c := range []struct{ given, mediaType, want string }{
		{"report.pdf", "", "report.pdf"},
		{"report.pdf", "", "report-2.pdf"},
		{"../report.pdf", "", "report-3.pdf"},
		{`C:\Users\me\..\notes.txt`, "", "notes.txt"},
		{"/tmp/.profile", "", "profile"},
		{"-rf $(x)\x1b[2J\n.sh", "", "rf___x___2J_.sh"},
		{"..", "image/jpeg", "file.jpeg"},
		{"", "", "file"},
		{strings.Repeat("語", 400) + ".png", "", strings.Repeat("語", 46) + ".png"},
	} {
		saved, err := save(folder, &task.Part{Filename: c.given, MediaType: c.mediaType, Raw: rawjson.Quote("-_8=")})
		if content, _ := os.ReadFile(saved); err != nil || saved != filepath.Join(folder, c.want) || string(content) != "\xfb\xff" {
			t.Errorf("%q: saved %q as %q, %v; want %q", c.given, content, saved, err, c.want)
		}
	}
}
