#!/usr/bin/env node
// Starts the bridge's binary for this system, which npm installs as an optional dependency.
"use strict";

const { spawn } = require("node:child_process");

const windows = process.platform === "win32";
const platformPackage = `mcp-a2a-bridge-${process.platform}-${process.arch}`;
const args = process.argv.slice(2);

function fail(reason) {
  console.error(`bridge: ${reason}`);
  process.exit(1);
}

function findBinary() {
  try {
    return require.resolve(`${platformPackage}/bridge${windows ? ".exe" : ""}`);
  } catch {
    fail(
      `the package ${platformPackage} is not installed. Install again without --omit=optional. ` +
        "There are builds for Linux, macOS and Windows on x64 and arm64.",
    );
  }
}

// For where this process can't become the bridge. If it is killed, Windows ends
// the child with it; elsewhere a shell sees descriptor 3 close, and does so.
function runAsChild(binary) {
  const watched = '(trap "" INT; read -r _ <&3; kill $$) >/dev/null 2>&1 & exec "$0" "$@" 3<&-';
  const child = windows
    ? spawn(binary, args, { stdio: "inherit" })
    : spawn("/bin/sh", ["-c", watched, binary, ...args], { stdio: [0, 1, 2, "pipe"] });
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
    // A Windows console tells the child itself, and kill would give it no time.
    process.on(signal, () => windows || child.kill(signal));
  }
  child.on("error", (error) => fail(`cannot start ${binary}: ${error.message}`));
  child.on("exit", (status, signal) => process.exit(status ?? 128 + require("node:os").constants.signals[signal]));
}

const binary = findBinary();
if (process.execve && !windows) {
  process.execve(binary, [binary, ...args], process.env);
} else {
  runAsChild(binary);
}
