package main

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"mcp-a2a-bridge/internal/app"
	"mcp-a2a-bridge/internal/config"
	"mcp-a2a-bridge/internal/terminal"
	"mcp-a2a-bridge/task"
)

func checkCommand() *cobra.Command {
	var source config.Source
	var asJSON bool
	var patience time.Duration
	command := &cobra.Command{
		Use:   "check [NAME...]",
		Short: "Reach each upstream, and show what it becomes and what is wrong",
		Long: "Read the config, reach each upstream (or those named), and show the tools or skills that it becomes.\n" +
			"No tool is called. The flags of `bridge serve` apply.\n" +
			"The exit status is 1 if an upstream can't be used, and 2 if the config can't.",
		Example: "  bridge check --config bridge.yaml\n  bridge check --agent travel=https://travel.example.com --json",
		RunE: func(command *cobra.Command, names []string) error {
			report, err := check(command, &source, names, patience)
			if asJSON {
				if err != nil {
					report = &app.Report{Problem: err.Error()}
				}
				if err := json.MarshalWrite(command.OutOrStdout(), report, jsontext.Multiline(true), jsontext.AllowInvalidUTF8(true)); err != nil {
					return err
				}
				fmt.Fprintln(command.OutOrStdout())
			} else if err == nil {
				printReport(command.OutOrStdout(), report)
			}
			if err != nil {
				return exitError{err, statusUsage}
			}
			return report.Err()
		},
	}
	addSourceFlags(command.Flags(), &source, "log-level")
	command.Flags().BoolVar(&asJSON, "json", false, "Print the report as JSON.")
	command.Flags().DurationVar(&patience, "timeout", time.Minute, "How long an upstream may take to start and answer.")
	return command
}

func check(command *cobra.Command, source *config.Source, names []string, patience time.Duration) (*app.Report, error) {
	cfg, err := source.Load()
	if err != nil {
		return nil, err
	}
	if len(cfg.Upstreams) == 0 && cfg.NATS == "" {
		return nil, fmt.Errorf("there is nothing to check; give --config FILE, --agent NAME=URL or --server NAME=COMMAND%s",
			strings.Join(append([]string{""}, cfg.Warnings...), "\n"))
	}
	upstreams := cfg.Upstreams
	if len(names) > 0 {
		upstreams = nil
	}
	for _, name := range names {
		upstream, err := upstreamNamed(cfg, name)
		if err != nil {
			return nil, err
		}
		upstreams = append(upstreams, upstream)
	}
	dialer, err := app.NewDialer(command.Context(), cfg, quietOptions(command, cfg))
	if err != nil {
		return nil, err
	}
	defer dialer.Close(command.Context())
	ctx, cancel := context.WithTimeout(command.Context(), patience)
	defer cancel()
	return dialer.Check(ctx, cfg, upstreams), nil
}

// quietOptions keep the log out of a command's own output, unless it is asked for.
func quietOptions(command *cobra.Command, cfg *config.Config) app.Options {
	if cfg.LogLevel == "debug" {
		return app.Options{Version: version(), Log: command.ErrOrStderr()}
	}
	return app.Options{Version: version(), Log: io.Discard}
}

func upstreamNamed(cfg *config.Config, name string) (*config.Upstream, error) {
	at := slices.IndexFunc(cfg.Upstreams, func(u *config.Upstream) bool { return u.Name == name })
	if at < 0 {
		return nil, fmt.Errorf("the config has no agent or server named %q; `bridge check` lists them", name)
	}
	return cfg.Upstreams[at], nil
}

func printReport(out io.Writer, report *app.Report) {
	for _, found := range report.Upstreams {
		if found.Problem != "" {
			fmt.Fprintf(out, "FAIL  %s %s, after %d ms\n      %s\n\n", found.Kind, found.Name, found.Millis,
				strings.ReplaceAll(terminal.Text(found.Problem), "\n", "\n      "))
			continue
		}
		protocol, becomes := "A2A", "tools at /mcp"
		if found.Kind == task.KindServer {
			protocol, becomes = "MCP", "skills at /a2a"
		}
		fmt.Fprintf(out, "ok    %s %s: %s, in %d ms\n      %s:\n", found.Kind, found.Name,
			terminal.Line(strings.TrimSpace(protocol+" "+found.Version+" on "+found.Binding+" "+found.Endpoint), 200), found.Millis, becomes)
		width := 0
		for _, offer := range found.Offers {
			width = max(width, len(offer.Name))
		}
		for _, offer := range found.Offers {
			note := ""
			if offer.Confirm {
				note = "[asks first] "
			}
			fmt.Fprintf(out, "        %-*s  %s%s\n", width, offer.Name, note, terminal.Line(offer.Description, 70))
		}
		printWarnings(out, "      ", found.Warnings)
		fmt.Fprintln(out)
	}
	printWarnings(out, "", report.Warnings)
}

func printWarnings(out io.Writer, indent string, warnings []string) {
	for _, warning := range warnings {
		fmt.Fprintf(out, "%swarning: %s\n", indent, terminal.Text(warning))
	}
}
