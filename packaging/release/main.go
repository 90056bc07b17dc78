// Release builds the bridge's archives and npm packages, with their checksums.
// It publishes nothing. From the top of the checkout:
//
//	go run ./packaging/release -version 1.2.3
package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"strings"
)

const (
	product    = "mcp-a2a-bridge"
	allTargets = "linux/amd64,linux/arm64,darwin/amd64,darwin/arm64,windows/amd64,windows/arm64"
)

func main() {
	version := flag.String("version", "", "The `VERSION` to release, such as 1.2.3.")
	targets := flag.String("targets", allTargets, "The `SYSTEMS` to build for, with commas.")
	out := flag.String("out", "dist", "The `FOLDER` to write to.")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	r := &release{version: strings.TrimPrefix(*version, "v"), out: *out}
	if err := r.make(ctx, *targets); err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

// A release is the files of one version.
type release struct {
	version, out string
	checksums    strings.Builder
}

func (r *release) make(ctx context.Context, targetList string) error {
	if !regexp.MustCompile(`^\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?$`).MatchString(r.version) {
		return errors.New("give a -version such as 1.2.3 or 1.2.3-rc.1")
	}
	targets, err := parseTargets(targetList)
	if err != nil {
		return err
	}
	top, err := readFiles("LICENSE", "README.md", "packaging/npm/launch.js")
	if err != nil {
		return fmt.Errorf("%w; run this from the top of the checkout", err)
	}
	licence, readme, launcher := top[0], top[1], top[2]
	launcher.executable = true
	if err := os.MkdirAll(r.out, 0o755); err != nil {
		return err
	}
	for _, t := range targets {
		if err := r.packageTarget(ctx, t, licence, readme); err != nil {
			return fmt.Errorf("%s/%s: %w", t.os, t.arch, err)
		}
	}
	if err := r.writePackage(launcherManifest(r.version, targets), launcher, licence, readme); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(r.out, "checksums.txt"), []byte(r.checksums.String()), 0o644)
}

func (r *release) packageTarget(ctx context.Context, t target, licence, readme file) error {
	binary, err := t.build(ctx, r.version)
	if err != nil {
		return err
	}
	linked, err := t.linkedLicences(ctx)
	if err != nil {
		return err
	}
	folder := strings.Join([]string{product, r.version, t.os, t.arch}, "_")
	name, pack := folder+".tar.gz", tarball
	if t.os == "windows" {
		name, pack = folder+".zip", zipped
	}
	if err := r.write(name, pack, folder, binary, licence, linked, readme); err != nil {
		return err
	}
	return r.writePackage(binaryManifest(r.version, t), binary, licence, linked)
}

func (r *release) write(name string, pack packer, folder string, files ...file) error {
	content, err := pack(folder, files)
	if err != nil {
		return err
	}
	path := filepath.Join(r.out, name)
	fmt.Fprintf(&r.checksums, "%x  %s\n", sha256.Sum256(content), name)
	fmt.Printf("%s (%.1f MB)\n", path, float64(len(content))/1e6)
	return os.WriteFile(path, content, 0o644)
}
