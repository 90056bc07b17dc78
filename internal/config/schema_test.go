package config

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/goccy/go-yaml"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"mcp-a2a-bridge/agentcard"
)

var update = flag.Bool("update", false, "write docs/config.schema.json from the config's types")

const (
	schemaFile = "../../docs/config.schema.json"
	manualFile = "../../docs/configuration.md"
)

type schema = map[string]any

// orVariable also allows a ${...} where the value is not free text.
func orVariable(s schema) schema {
	return schema{"anyOf": []schema{s, {"type": "string", "pattern": `\$\{.+\}`}}}
}

func schemaOfType(t reflect.Type, k key) schema {
	scalars := schema{"type": []string{"string", "number", "boolean"}}
	switch t {
	case reflect.TypeFor[time.Duration]():
		return orVariable(schema{"type": []string{"string", "number"}, "pattern": `^(0|([0-9.]+ ?(ns|us|ms|s|m|h) ?)+)$`})
	case reflect.TypeFor[Size]():
		return orVariable(schema{"type": []string{"string", "integer"}, "pattern": `^[0-9.]+ ?([KkMmGgTt]i?)?[Bb]?$`})
	case reflect.TypeFor[Confirm]():
		return schema{"anyOf": []schema{{"enum": confirmModes}, {"type": "array", "items": scalars}, {"type": "string", "pattern": `[*?$]`}}}
	case reflect.TypeFor[[]string](), reflect.TypeFor[agentcard.Keys]():
		return schema{"type": []string{"array", "string"}, "items": scalars}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return schemaOfType(t.Elem(), k)
	case reflect.Struct:
		return schemaOfKeys(keysOf(t))
	case reflect.Map:
		return schema{"type": "object", "additionalProperties": schemaOfType(t.Elem(), key{})}
	case reflect.Bool:
		return orVariable(schema{"type": "boolean"})
	case reflect.Int:
		return orVariable(schema{"type": "integer", "minimum": 1})
	case reflect.Float64:
		return orVariable(schema{"type": "number", "exclusiveMinimum": 0})
	}
	if choices := k.words("enum"); len(choices) > 0 {
		return orVariable(schema{"enum": choices})
	}
	return scalars
}

func schemaOfKeys(keys []key) schema {
	properties := schema{}
	for _, k := range keys {
		property := schemaOfType(k.Type, k)
		property["description"] = k.Tag.Get("help")
		if number, err := strconv.Atoi(k.Tag.Get("default")); err == nil {
			property["default"] = number
		} else if text := k.Tag.Get("default"); text != "" {
			property["default"] = text
		}
		properties[k.name] = property
	}
	return schema{"type": "object", "properties": properties, "patternProperties": schema{"^x-": true}, "additionalProperties": false}
}

func wholeSchema() schema {
	section := func(description, notFor string) schema {
		entry := schemaOfKeys(slices.DeleteFunc(keysOf(reflect.TypeFor[Upstream]()), func(k key) bool { return slices.Contains(k.words("for"), notFor) }))
		entry["type"] = []string{"object", "string"}
		return schema{"description": description, "type": "object", "additionalProperties": entry}
	}
	root := schemaOfKeys(keysOf(reflect.TypeFor[Config]()))
	root["$schema"], root["title"] = "http://json-schema.org/draft-07/schema#", "bridge configuration"
	properties := root["properties"].(schema)
	properties["$schema"] = schema{"type": "string"}
	properties["agents"] = section("A2A agents to import as MCP tools, by name.", "server")
	properties["mcpServers"] = section("MCP servers to export as A2A agents, by name.", "agent")
	return root
}

func TestSchemaIsInStepWithTheTypes(t *testing.T) {
	want := append(must(json.MarshalIndent(wholeSchema(), "", "  ")), '\n')
	if *update {
		if err := os.WriteFile(schemaFile, want, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if !bytes.Equal(must(os.ReadFile(schemaFile)), want) {
		t.Error("the schema is stale; run: go test ./internal/config -update")
	}
}

func validate(config string) error {
	compiled := must(jsonschema.NewCompiler().Compile(schemaFile))
	return compiled.Validate(must(jsonschema.UnmarshalJSON(bytes.NewReader(must(yaml.YAMLToJSON([]byte(config)))))))
}

func TestSchemaRefusesWhatTheReaderRefuses(t *testing.T) {
	for _, config := range []string{"wait: soon", "logFormat: xml", "mcpServers: {a: {command: x, dney: [y]}}", "agents: {a: {url: x, command: y}}", "limits: {depth: 0}"} {
		if _, err := tryLoad(t, config); err == nil || validate(config) == nil {
			t.Errorf("%s: the reader says %v and the schema %v", config, err, validate(config))
		}
	}
}

func TestManualsExamplesLoad(t *testing.T) {
	examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(must(os.ReadFile(manualFile))), -1)
	if len(examples) == 0 {
		t.Fatal("the manual has no examples")
	}
	for _, example := range examples {
		source := sourceOf(t, map[string]string{"bridge.yaml": example[1], "secrets/admin": "from-a-file"}, "bridge.yaml")
		source.LookupEnv = environment("TRAVEL_TOKEN=for-travel", "PLANNER_TOKEN=for-planner")
		c, err := source.Load()
		if err != nil || len(c.Warnings) > 0 || validate(example[1]) != nil {
			t.Errorf("%s\nthe reader says %v, %v and the schema %v", example[1], err, c, validate(example[1]))
		}
	}
}

func TestManualHasEveryKeyAndDefault(t *testing.T) {
	rows := strings.Split(string(must(os.ReadFile(manualFile))), "\n")
	for _, structType := range []reflect.Type{
		reflect.TypeFor[Config](), reflect.TypeFor[Limits](), reflect.TypeFor[Caller](), reflect.TypeFor[OAuth](),
		reflect.TypeFor[Upstream](), reflect.TypeFor[TLS](), reflect.TypeFor[OAuthClient](),
	} {
		for _, k := range keysOf(structType) {
			if !slices.ContainsFunc(rows, func(row string) bool {
				return strings.Contains(row, fmt.Sprintf("`%s`", k.name)) && strings.Contains(row, k.Tag.Get("default"))
			}) {
				t.Errorf("the manual lacks %s.%s with its default %q", structType.Name(), k.name, k.Tag.Get("default"))
			}
		}
	}
}
