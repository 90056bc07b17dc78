// Stock is an MCP server on stdio that answers SQL queries about a shop's
// stock, from a SQLite file that it cannot change.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
)

func main() {
	path := flag.String("db", "stock.db", "The SQLite `FILE` to read.")
	sample := flag.Bool("sample", false, "Make the file, with sample stock, if there is none.")
	flag.Parse()
	if err := run(context.Background(), *path, *sample); err != nil {
		fmt.Fprintln(os.Stderr, "stock:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, path string, sample bool) error {
	if sample {
		if err := makeSample(ctx, path); err != nil {
			return fmt.Errorf("making %s: %w", path, err)
		}
	}
	db, err := openReadOnly(path)
	if err != nil {
		return err
	}
	defer db.Close()
	tables, err := db.tables(ctx)
	if err != nil {
		return fmt.Errorf("reading %s: %w; give a SQLite file with -db, or make one with -sample", path, err)
	}

	tools := server.NewMCPServer("Stock", "1.0.0")
	tools.AddTool(mcp.NewTool("query_database",
		mcp.WithDescription(fmt.Sprintf("Runs a read-only SQLite query on the shop's stock, and returns up to %d rows. The tables:\n%s", maxRows, tables)),
		mcp.WithString("sql", mcp.Required(), mcp.Description("A SELECT statement.")),
		mcp.WithReadOnlyHintAnnotation(true), mcp.WithDestructiveHintAnnotation(false), mcp.WithOpenWorldHintAnnotation(false),
	), func(ctx context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		statement, err := request.RequireString("sql")
		if err != nil {
			return mcp.NewToolResultErrorFromErr("wrong arguments", err), nil
		}
		found, err := db.query(ctx, statement)
		if err != nil {
			return mcp.NewToolResultErrorFromErr("the query failed (it has to be one SELECT)", err), nil
		}
		return mcp.NewToolResultJSON(found)
	})
	return server.ServeStdio(tools)
}
