package main

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
)

// A manifest is a package.json. There is one package for each binary, and one
// for the launcher, so that npm fetches only the binary that it can run.
type manifest struct {
	Name        string            `json:"name"`
	Version     string            `json:"version"`
	Description string            `json:"description"`
	License     string            `json:"license"`
	OS          []string          `json:"os,omitzero"`
	CPU         []string          `json:"cpu,omitzero"`
	Bin         map[string]string `json:"bin,omitzero"`
	Engines     map[string]string `json:"engines,omitzero"`
	Optional    map[string]string `json:"optionalDependencies,omitzero"`
	// Unplugged keeps Yarn from leaving a binary inside a zip file.
	Unplugged bool `json:"preferUnplugged,omitzero"`
}

func binaryManifest(version string, t target) manifest {
	nodeNames := map[string]string{"windows": "win32", "amd64": "x64"}
	system, cpu := cmp.Or(nodeNames[t.os], t.os), cmp.Or(nodeNames[t.arch], t.arch)
	return manifest{
		Name: product + "-" + system + "-" + cpu, Version: version,
		Description: "The binary of " + product + " for " + system + " on " + cpu + ".",
		OS:          []string{system}, CPU: []string{cpu}, Unplugged: true,
	}
}

func launcherManifest(version string, targets []target) manifest {
	m := manifest{
		Name: product, Version: version, Description: "Use A2A agents as MCP tools, and MCP tools as A2A skills.",
		Bin:     map[string]string{product: "launch.js", "bridge": "launch.js"},
		Engines: map[string]string{"node": ">=26"}, Optional: map[string]string{},
	}
	for _, t := range targets {
		m.Optional[binaryManifest(version, t).Name] = version
	}
	return m
}

// writePackage writes the tarball that `npm pack` would.
func (r *release) writePackage(m manifest, files ...file) error {
	m.License = "Apache-2.0"
	content, err := json.Marshal(m, json.Deterministic(true), jsontext.WithIndent("  "))
	if err != nil {
		return err
	}
	return r.write(m.Name+"-"+m.Version+".tgz", tarball, "package", append(files, file{name: "package.json", content: content})...)
}
