package main

import (
	"context"
	"database/sql"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// What one query may take.
const (
	maxRows     = 200
	maxRowBytes = 256 << 10
	maxBytes    = 1 << 20
	maxTime     = 10 * time.Second
)

//go:embed sample.sql
var sampleStock string

func makeSample(ctx context.Context, path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	db, err := sql.Open("sqlite", fileURI(path, "rwc"))
	if err != nil {
		return err
	}
	defer db.Close()
	_, err = db.ExecContext(ctx, sampleStock)
	return err
}

func fileURI(path, mode string) string {
	return "file:" + (&url.URL{Path: filepath.ToSlash(path)}).EscapedPath() + "?mode=" + mode
}

// A database is a SQLite file that can only be read. SQLite itself sees to
// that, so no statement has to be parsed here.
type database struct{ *sql.DB }

func openReadOnly(path string) (database, error) {
	db, err := sql.Open("sqlite", fileURI(path, "ro")+"&_pragma=query_only(1)")
	if err == nil {
		db.SetMaxIdleConns(0) // So that no PRAGMA or temporary table outlives its query.
	}
	return database{db}, err
}

// tables returns the statements that made the tables, for a model to read.
func (db database) tables(ctx context.Context) (statements string, err error) {
	const query = `SELECT coalesce(group_concat(sql, char(10)), '') FROM sqlite_schema WHERE type IN ('table', 'view')`
	err = db.QueryRowContext(ctx, query).Scan(&statements)
	return statements, err
}

// A result holds each row as JSON, in which 64-bit integers stay exact.
type result struct {
	Columns   []string          `json:"columns"`
	Rows      []json.RawMessage `json:"rows"`
	Truncated bool              `json:"truncated"`
}

// query has SQLite find every row before it gives the first, since the driver
// can stop a statement only until then.
func (db database) query(ctx context.Context, selection string) (*result, error) {
	const bounded = "WITH found_rows AS MATERIALIZED (SELECT * FROM (%s\n) LIMIT %d) SELECT * FROM found_rows"
	return db.run(ctx, fmt.Sprintf(bounded, strings.TrimRight(selection, "; \t\r\n"), maxRows+1))
}

func (db database) run(ctx context.Context, statement string) (*result, error) {
	ctx, cancel := context.WithTimeout(ctx, maxTime)
	defer cancel()
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	// Read-only covers only this file. ATTACH and VACUUM INTO would reach others.
	for limit, value := range map[int]int{sqlite3.SQLITE_LIMIT_ATTACHED: 0, sqlite3.SQLITE_LIMIT_LENGTH: maxRowBytes} {
		if _, err := sqlite.Limit(conn, limit, value); err != nil {
			return nil, err
		}
	}
	rows, err := conn.QueryContext(ctx, statement)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	return readRows(rows)
}

func readRows(rows *sql.Rows) (*result, error) {
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	found := &result{Columns: columns, Rows: []json.RawMessage{}}
	cells := make([]any, len(columns))
	for i := range cells {
		cells[i] = new(any)
	}
	for size := 0; rows.Next(); {
		if found.Truncated = len(found.Rows) == maxRows || size > maxBytes; found.Truncated {
			break
		}
		if err := rows.Scan(cells...); err != nil {
			return nil, err
		}
		row, err := json.Marshal(cells)
		if err != nil {
			return nil, err
		}
		found.Rows, size = append(found.Rows, row), size+len(row)
	}
	return found, rows.Err()
}
