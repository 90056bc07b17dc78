package main

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"testing"
)

func TestEachTargetHasThePackageThatTheLauncherLooksFor(t *testing.T) {
	targets, err := parseTargets(allTargets)
	if err != nil {
		t.Fatal(err)
	}
	got := strings.Join(slices.Sorted(maps.Keys(launcherManifest("1.0.0", targets).Optional)), " ")
	if want := "darwin-arm64 darwin-x64 linux-arm64 linux-x64 win32-arm64 win32-x64"; strings.ReplaceAll(got, product+"-", "") != want {
		t.Errorf("got %s; want %s", got, want)
	}
}

func TestZipForWindowsCanBeRead(t *testing.T) {
	packed, err := zipped("top", []file{{name: "bridge.exe", content: []byte("MZ"), executable: true}})
	if err != nil {
		t.Fatal(err)
	}
	archive, err := zip.NewReader(bytes.NewReader(packed), int64(len(packed)))
	if err != nil {
		t.Fatal(err)
	}
	if content, err := fs.ReadFile(archive, "top/bridge.exe"); string(content) != "MZ" {
		t.Errorf("got %q, %v", content, err)
	}
}

func TestWrongFlagsAreRefused(t *testing.T) {
	for _, c := range [][3]string{{"", allTargets, "-version"}, {"1.2", allTargets, "-version"}, {"1.2.3", "plan9/386", "plan9/386"}} {
		r := &release{version: c[0], out: t.TempDir()}
		if err := r.make(t.Context(), c[1]); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%v: %v", c, err)
		}
	}
}
