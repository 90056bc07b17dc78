version: "2"
run:
  build-tags: [outside]
  allow-parallel-runners: true
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gochecknoinits
    - misspell
    - nilerr
    - nolintlint
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    misspell:
      ignore-rules: [cancelled, cancelling] # MCP spells them so.
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      # The import rules of docs/architecture.md. Tests may join the pieces.
      rules:
        nats-only-in-bus:
          files: ["!**/bus/**", "!$test", "!**/internal/testkit/**"]
          deny:
            - {pkg: github.com/nats-io, desc: only bus imports NATS}
        sqlite-only-in-examples:
          files: ["!**/examples/**"]
          deny:
            - {pkg: modernc.org/sqlite, desc: SQLite is not linked into bridge}
        mcpside:
          files: ["**/mcpside/**", "!$test"]
          deny:
            - {pkg: mcp-a2a-bridge/a2aside, desc: the two sides never import each other}
            - {pkg: mcp-a2a-bridge/bus, desc: the sides know only the agent interface}
        a2aside-and-bus:
          files: ["**/a2aside/**", "**/bus/**", "!$test"]
          deny:
            - {pkg: mcp-a2a-bridge/mcpside, desc: these know nothing of MCP}
            - {pkg: mcp-a2a-bridge/mapping, desc: these know nothing of MCP}
        a2aside:
          files: ["**/a2aside/**", "!$test"]
          deny:
            - {pkg: mcp-a2a-bridge/bus, desc: the sides know only the agent interface}
        bus:
          files: ["**/bus/**", "!$test"]
          deny:
            - {pkg: mcp-a2a-bridge/a2aside, desc: the bus knows only the agent interface}
        foundations:
          files: ["**/mapping/**", "**/task/**", "**/agentcard/**", "!$test"]
          deny:
            - {pkg: mcp-a2a-bridge/mcpside, desc: the foundations import nothing above them}
            - {pkg: mcp-a2a-bridge/a2aside, desc: the foundations import nothing above them}
            - {pkg: mcp-a2a-bridge/bus, desc: the foundations import nothing above them}
        mapping-is-pure:
          files: ["**/mapping/**", "!$test"]
          deny:
            - {pkg: net/http, desc: mapping does no I/O}
            - {pkg: os, desc: mapping does no I/O}
  exclusions:
    presets: [std-error-handling] # Close and printing to a terminal have nobody to report to.
formatters:
  enable: [gofmt]
