package mapping

import (
	"encoding/json/jsontext"
	"strings"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

const (
	readResource = "resources/read"
	getPrompt    = "prompts/get"

	// promptRoleKey, in a part's metadata, says who speaks a message of a prompt.
	promptRoleKey = "promptRole"
)

// A query is an MCP read that ordinary A2A clients see as a skill.
type query struct{ method, name, description, schema string }

func queries() [5]query {
	const (
		page     = `{"type":"object","properties":{"cursor":{"type":"string"}}}`
		nextPage = " If the answer has a nextCursor, send it as cursor for the next page."
	)
	return [...]query{
		{"resources/list", "List resources", "Lists the server's resources, each with its uri." + nextPage, page},
		{"resources/templates/list", "List resource templates", "Lists the patterns of further resource URIs." + nextPage, page},
		{readResource, "Read a resource", "Returns the contents of the resource with a uri.",
			`{"type":"object","properties":{"uri":{"type":"string"}},"required":["uri"]}`},
		{"prompts/list", "List prompts", "Lists the server's prompts, each with its name and arguments." + nextPage, page},
		{getPrompt, "Get a prompt", "Returns the messages of the prompt with a name, filled in with its arguments.",
			`{"type":"object","properties":{"name":{"type":"string"},"arguments":{"type":"object","additionalProperties":{"type":"string"}}},"required":["name"]}`},
	}
}

// querySkills returns the skills for what a server offers, under ids that no tool has taken.
func querySkills(capabilities jsontext.Value, taken map[string]bool) (skills []agentcard.Skill) {
	for _, q := range queries() {
		capability, _, _ := strings.Cut(q.method, "/")
		if rawjson.Get(capabilities, capability).Kind() != '{' {
			continue
		}
		id := strings.ReplaceAll(q.method, "/", "_")
		for taken[id] {
			id += "_"
		}
		skills = append(skills, agentcard.Skill{
			ID: id, Name: q.name, Description: q.description, Tags: []string{capability}, Query: q.method,
			DataSchema: jsontext.Value(q.schema), Examples: []string{callText(id, Example(jsontext.Value(q.schema)))},
		})
	}
	return skills
}

// InputSchemaOf returns the schema of a skill's arguments or data, or nil.
func InputSchemaOf(skill *agentcard.Skill) jsontext.Value {
	if skill.Input != nil {
		return skill.Input.Schema
	}
	for _, q := range queries() {
		if q.method == skill.Query {
			return jsontext.Value(q.schema)
		}
	}
	return skill.DataSchema
}

// QueryParams returns the params of the MCP request that a query skill stands
// for. Only the arguments that the skill describes get through.
func QueryParams(skill *agentcard.Skill, arguments jsontext.Value) jsontext.Value {
	var w rawjson.Writer
	w.BeginObject()
	for name := range rawjson.Members(rawjson.Get(InputSchemaOf(skill), "properties")) {
		w.Member(name, rawjson.Get(arguments, name))
	}
	w.EndObject()
	return w.Bytes
}

// QueryTask returns the completed task for the result of a query skill: a part
// for each of a resource's contents or a prompt's messages, and a list as data.
func QueryTask(skill *agentcard.Skill, result jsontext.Value) *task.Task {
	artifact := task.Artifact{ID: "result", Name: skill.Name}
	switch skill.Query {
	case readResource:
		for contents := range rawjson.Elements(rawjson.Get(result, "contents")) {
			embedded := rawjson.Set([]byte(`{"type":"resource"}`), "resource", contents)
			artifact.Parts = append(artifact.Parts, readPart(rawjson.NewReader(embedded)))
		}
	case getPrompt:
		artifact.Description = rawjson.GetString(result, "description")
		for message := range rawjson.Elements(rawjson.Get(result, "messages")) {
			if content := rawjson.Get(message, "content"); content != nil {
				part := readPart(rawjson.NewReader(content))
				part.Metadata = rawjson.Set(part.Metadata, promptRoleKey, rawjson.Get(message, "role"))
				artifact.Parts = append(artifact.Parts, part)
			}
		}
	}
	if artifact.Parts == nil {
		data := rawjson.Set(rawjson.Without(result, "resultType", "ttlMs", "cacheScope"), "_meta", nil)
		artifact.Parts = []task.Part{{Data: data, MediaType: jsonMediaType}}
	}
	return &task.Task{Status: statusNow(task.Completed, nil), Artifacts: []task.Artifact{artifact}}
}
