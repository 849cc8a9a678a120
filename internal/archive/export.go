package archive

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"encoding/json"
	"io"
	"slices"
	"unicode/utf8"
)

const exportFormat = "fast-opencode-compaction-archive"

// exported lists the tables that an export holds, each with its order. The search indexes are rebuilt instead.
var exported = []struct{ name, order string }{
	{"checkouts", "rowid"}, {"projects", "project"}, {"paths", "project, path"},
	{"conversations", "rowid"}, {"records", "rowid"}, {"prunes", "rowid"}, {"requests", "rowid"},
	{"pins", "conversation, ref"}, {"nodes", "rowid"}, {"views", "rowid"}, {"summary_usage", "day"}, {"forgotten", "session"},
}

// exportLine is the opening line, a row, or the closing line. docs/archive.md describes them.
type exportLine struct {
	Format  string `json:"format,omitempty"`
	Version int    `json:"version,omitempty"`

	Table string         `json:"table,omitempty"`
	Row   map[string]any `json:"row,omitempty"`

	SHA256 string `json:"sha256,omitempty"` // of every line before
}

// rawText stands for text that JSON would change.
type rawText struct {
	Base64 []byte `json:"base64"`
}

// Moved counts what an export or a restore took.
type Moved struct{ Conversations, Records, Skipped int }

func (m *Moved) add(table string) {
	switch table {
	case "conversations":
		m.Conversations++
	case "records":
		m.Records++
	}
}

// Export writes the whole archive as it is at one moment, one JSON object a line. Others can write to it meanwhile.
func (a *Archive) Export(ctx context.Context, out io.Writer) (Moved, error) {
	return a.ExportProject(ctx, out, "")
}

// ExportProject is Export for one project, or all for "". Of one it leaves out the tables that belong to none.
func (a *Archive) ExportProject(ctx context.Context, out io.Writer, key string) (moved Moved, err error) {
	buffered, sum := bufio.NewWriter(out), sha256.New()
	encoder := json.NewEncoder(io.MultiWriter(buffered, sum))
	encoder.SetEscapeHTML(false)
	err = a.read(ctx, func(tx *sql.Tx) error {
		if err := encoder.Encode(exportLine{Format: exportFormat, Version: len(migrations)}); err != nil {
			return err
		}
		sessions := map[any]any{}
		for _, table := range exported {
			err := eachRow(tx, table.name, table.order, key, func(row map[string]any) error {
				// Row ids mean nothing in another archive, so a row names its conversation by session.
				if id, owned := row["conversation"]; owned {
					row["conversation"] = sessions[id]
				} else if table.name == "conversations" {
					sessions[row["id"]] = row["session"]
				}
				if table.name == "checkouts" { // it says that this archive has looked at the folder
					row["fingerprint"] = ""
				}
				delete(row, "id")
				moved.add(table.name)
				return encoder.Encode(exportLine{Table: table.name, Row: row})
			})
			if err != nil {
				return err
			}
		}
		return cmp.Or(encoder.Encode(exportLine{SHA256: hex.EncodeToString(sum.Sum(nil))}), buffered.Flush())
	})
	return moved, err
}

// eachRow visits a table's rows, or those of one project, each as its values by column.
func eachRow(db querier, table, order, key string, visit func(row map[string]any) error) error {
	names, err := column[string](db, "SELECT name FROM pragma_table_info(?) ORDER BY cid", table)
	if err != nil {
		return err
	}
	where := "?1 = ''"
	switch {
	case table == "projects":
		where = "?1 IN ('', project) AND merged_into = ''"
	case slices.Contains(names, "project"):
		where = "?1 IN ('', project)"
	case slices.Contains(names, "conversation") && key != "":
		where = "conversation IN (SELECT id FROM conversations WHERE project = ?1)"
	}
	row, values, fields := map[string]any{}, make([]any, len(names)), make([]any, len(names))
	for i := range values {
		fields[i] = &values[i]
	}
	failure := scan(db, "SELECT * FROM "+table+" WHERE "+where+" ORDER BY "+order, []any{key}, fields, func() bool {
		for i, name := range names {
			row[name] = values[i]
			if text, ok := values[i].(string); ok && !utf8.ValidString(text) {
				row[name] = rawText{[]byte(text)}
			}
		}
		err = visit(row)
		return err == nil
	})
	return cmp.Or(err, failure)
}
