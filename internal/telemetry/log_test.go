package telemetry_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"testing"

	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/internal/telemetry"
	"mcp-a2a-bridge/task"
)

func TestNoSecretReachesTheLog(t *testing.T) {
	for _, format := range []string{"text", "json"} {
		for _, secret := range []string{"plain-hunter", `hunter"with\quotes`, "hunter <&> é\nline"} {
			var out strings.Builder
			var redactor telemetry.Redactor
			logger, err := telemetry.NewLogger(&out, telemetry.LogOptions{Format: format, Level: slog.LevelWarn, Redactor: &redactor})
			if err != nil {
				t.Fatal(err)
			}
			logger = logger.With("bound", secret)
			redactor.Set(secret, "", "1")

			logger.Info("too quiet")
			logger.Warn("saw "+secret, "error", fmt.Errorf("bad %q", secret), "url", "/?key="+url.QueryEscape(secret),
				slog.Group("group", "struct", struct{ Key string }{secret}), "count", 1)
			line := out.String()
			if strings.Contains(line, "hunter") || strings.Contains(line, "quiet") || strings.Count(line, "[redacted]") != 5 {
				t.Errorf("got %s", line)
			}
			if json.Valid([]byte(line)) != (format == "json") {
				t.Errorf("not %s: %s", format, line)
			}
		}
	}
	if _, err := telemetry.NewLogger(nil, telemetry.LogOptions{Format: "xml"}); err == nil {
		t.Error("took an unknown format")
	}
}

func TestSecretsComeAndGo(t *testing.T) {
	var redactor telemetry.Redactor
	redactor.Set("old-secret")
	redactor.Set("secret", "secret-and-more")
	if got := redactor.Redact("old-secret, secret-and-more"); got != "[redacted], [redacted]" {
		t.Errorf("got %s", got)
	}
	var tokens []string
	for i := range 1000 {
		tokens = append(tokens, fmt.Sprintf("token-%03d", i))
	}
	redactor.Add(tokens...)
	if got := redactor.Redact("secret token-000 token-999"); got != "[redacted] token-000 [redacted]" {
		t.Errorf("got %s", got)
	}
}

func TestARedactedErrorKeepsItsCodes(t *testing.T) {
	var redactor telemetry.Redactor
	redactor.Set("hunter-two")
	if clean := errors.New("nothing here"); !errors.Is(redactor.RedactError(clean), clean) || redactor.RedactError(nil) != nil {
		t.Error("an error without secrets was changed")
	}
	original := &task.Error{Code: task.Forbidden, Message: "refused", MCP: &jsonrpc.Error{Code: -32001, Message: "bad hunter-two", Data: []byte(`["hunter-two"]`)}}
	got := task.AsError(redactor.RedactError(original))
	if got.Code != task.Forbidden || got.MCP.Code != -32001 || got.MCP.Message != "bad [redacted]" || string(got.MCP.Data) != `["[redacted]"]` {
		t.Errorf("got %+v, %+v", got, got.MCP)
	}
	if original.MCP.Message != "bad hunter-two" {
		t.Error("the original was changed")
	}
	if got := redactor.RedactError(fmt.Errorf("sending hunter-two: %w", original)); strings.Contains(got.Error(), "hunter") {
		t.Errorf("got %v", got)
	}
}
