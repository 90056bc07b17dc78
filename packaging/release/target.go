package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const mainPackage = "./cmd/bridge"

// A target is a system to build for, as Go names it.
type target struct{ os, arch string }

func parseTargets(list string) (targets []target, err error) {
	for name := range strings.SplitSeq(list, ",") {
		if !slices.Contains(strings.Split(allTargets, ","), name) {
			return nil, fmt.Errorf("there is no target %q; choose from %s", name, allTargets)
		}
		system, arch, _ := strings.Cut(name, "/")
		targets = append(targets, target{system, arch})
	}
	return targets, nil
}

func (t target) goCommand(ctx context.Context, args ...string) (string, error) {
	command := exec.CommandContext(ctx, "go", args...)
	command.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+t.os, "GOARCH="+t.arch)
	command.Stderr = os.Stderr
	output, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w", args[0], err)
	}
	return strings.TrimSpace(string(output)), nil
}

func (t target) build(ctx context.Context, version string) (file, error) {
	dir, err := os.MkdirTemp("", product)
	if err != nil {
		return file{}, err
	}
	defer os.RemoveAll(dir)
	binary := file{name: "bridge", executable: true}
	if t.os == "windows" {
		binary.name += ".exe"
	}
	path := filepath.Join(dir, binary.name)
	// gRPC's debug pages use templates, which keep the linker from dropping any unused method.
	if _, err := t.goCommand(ctx, "build", "-trimpath", "-tags", "grpcnotrace", "-ldflags", "-s -w -X main.release="+version, "-o", path, mainPackage); err != nil {
		return file{}, err
	}
	binary.content, err = os.ReadFile(path)
	return binary, err
}

// linkedLicences returns the licences and notices of Go and of each module in the binary.
func (t target) linkedLicences(ctx context.Context) (file, error) {
	goRoot, err := t.goCommand(ctx, "env", "GOROOT")
	if err != nil {
		return file{}, err
	}
	listed, err := t.goCommand(ctx, "list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}}\t{{.Dir}}{{end}}{{end}}", mainPackage)
	if err != nil {
		return file{}, err
	}
	modules := slices.Compact(slices.Sorted(strings.SplitSeq(listed+"\nGo\t"+goRoot, "\n")))
	var text bytes.Buffer
	for _, line := range modules {
		module, dir, _ := strings.Cut(line, "\t")
		licences, err := licencesIn(dir)
		if err != nil {
			return file{}, fmt.Errorf("%s: %w", module, err)
		}
		for _, licence := range licences {
			fmt.Fprintf(&text, "==== %s: %s ====\n\n%s\n", module, licence.name, licence.content)
		}
	}
	return file{name: "THIRD_PARTY_LICENSES", content: text.Bytes()}, nil
}

func licencesIn(dir string) ([]file, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	isLicence := regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice|patents)`)
	var paths []string
	for _, entry := range entries {
		if !entry.IsDir() && isLicence.MatchString(entry.Name()) && filepath.Ext(entry.Name()) != ".go" {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	if paths == nil {
		return nil, fmt.Errorf("there is no licence in %s", dir)
	}
	return readFiles(paths...)
}
