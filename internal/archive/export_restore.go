package archive

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strings"

	"fast-opencode-compaction/internal/conversation"
)

// ErrExists means that an export holds a conversation which the archive has too.
var ErrExists = errors.New("is already in the archive")

// readExport visits each row's line. Only a nil result says that those were what Export wrote.
func readExport(in io.Reader, visit func(version int, line []byte) error) error {
	const byteOrderMark, opening, closing = "\ufeff", `{"format":"` + exportFormat + `"`, `{"sha256":"`
	buffered := bufio.NewReader(in)
	start, err := buffered.Peek(len(byteOrderMark + opening))
	if err != nil && err != io.EOF {
		return err
	}
	if !strings.HasPrefix(strings.TrimPrefix(string(start), byteOrderMark), opening) {
		return errors.New("it is not a file that `archive export` wrote")
	}
	lines, sum := bufio.NewScanner(buffered), sha256.New()
	lines.Buffer(nil, math.MaxInt)
	var first exportLine
	closed := false
	for number := 1; lines.Scan(); number++ {
		line := bytes.TrimPrefix(lines.Bytes(), []byte(byteOrderMark))
		var err error
		switch {
		case len(line) == 0:
			continue
		case closed:
			err = errors.New("it follows the closing line")
		case number == 1:
			if err = json.Unmarshal(line, &first); first.Version > len(migrations) {
				err = fmt.Errorf("format %d: %w", first.Version, ErrNewer)
			}
		case bytes.HasPrefix(line, []byte(closing)) && json.Valid(line):
			if closed = true; string(line) != closing+hex.EncodeToString(sum.Sum(nil))+`"}` {
				return errors.New("it has been changed: its checksum does not match")
			}
		default:
			err = visit(first.Version, line)
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
		sum.Write(line)
		sum.Write([]byte{'\n'})
	}
	if err := lines.Err(); err != nil || closed {
		return err
	}
	return errors.New("it is cut short: the closing line is missing")
}

// Restore adds an export to the archive, all of it or nothing. A conversation that is there already gives ErrExists, or with
// keepExisting stays as it is; a project's notes then gain those that they lack.
func (a *Archive) Restore(ctx context.Context, in io.ReadSeeker, keepExisting bool) (Moved, error) {
	// The first pass finds a damaged file before any other writer has to wait.
	projects := newRestoredProjects()
	if err := readExport(in, projects.note); err != nil {
		return Moved{}, err
	}
	if _, err := in.Seek(0, io.SeekStart); err != nil {
		return Moved{}, err
	}
	r := restorer{projects: projects, keepExisting: keepExisting, columns: map[string][]string{}, ids: map[any]ID{}}
	err := a.Update(ctx, func(tx *Tx) (err error) {
		r.tx = tx
		for _, table := range exported {
			if r.columns[table.name], err = column[string](tx.sql, "SELECT name FROM pragma_table_info(?) WHERE name != 'id' ORDER BY name", table.name); err != nil {
				return err
			}
		}
		if err := projects.assignKeys(tx); err != nil {
			return err
		}
		return readExport(in, r.restore)
	})
	return r.Moved, err
}

type restorer struct {
	Moved
	tx           *Tx
	projects     *restoredProjects
	keepExisting bool
	columns      map[string][]string // by table; the only names that reach a statement
	ids          map[any]ID          // by session; 0 for one that is skipped
}

// decodeRow gives a row's line as the current format would store it.
func decodeRow(version int, text []byte) (line exportLine, err error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&line); err != nil {
		return line, err
	}
	for name, value := range line.Row {
		if line.Row[name], err = storable(value); err != nil {
			return line, fmt.Errorf("%s: %w", name, err)
		}
	}
	if version == 1 && line.Row != nil {
		maps.Copy(line.Row, addedColumns[line.Table])
	}
	return line, nil
}

func (r *restorer) restore(version int, text []byte) error {
	line, err := decodeRow(version, text)
	if err != nil {
		return err
	}
	columns, row := r.columns[line.Table], line.Row
	if len(columns) == 0 || !slices.Equal(slices.Sorted(maps.Keys(row)), columns) {
		return errors.New("it is not a row of any table")
	}
	r.projects.rename(row)
	insert := func(verb string) error {
		values := make([]any, len(columns))
		for i, name := range columns {
			values[i] = row[name]
		}
		r.add(line.Table)
		return r.tx.exec(verb+" INTO "+line.Table+" ("+strings.Join(columns, ", ")+") VALUES (?"+strings.Repeat(", ?", len(columns)-1)+")", values...)
	}

	switch session, owned := row["conversation"]; {
	case line.Table == "checkouts" || line.Table == "projects": // assignKeys has stored them
		return nil
	case line.Table == "conversations":
		return r.restoreConversation(fmt.Sprint(row["session"]), insert)
	case !owned:
		return insert("INSERT OR IGNORE")
	default:
		id, known := r.ids[session]
		if !known {
			return errors.New("its conversation is not in the file")
		}
		if row["conversation"] = int64(id); id != 0 {
			return insert("INSERT")
		}
		if line.Table == "records" && row["kind"] == string(conversation.NoteRecord) {
			return r.addNote(fmt.Sprint(session), row, insert)
		}
		return nil
	}
}

// addNote adds a note to those that its project has already, unless one of them has its name. They share one conversation,
// and exist nowhere else.
func (r *restorer) addNote(session string, row map[string]any, insert func(verb string) error) error {
	var id, seq int64
	var present bool
	err := r.tx.sql.QueryRow(`SELECT conversations.id, coalesce(max(seq), 0) + 1, total(ref = ? OR input = nullif(?, '')) > 0
		FROM conversations LEFT JOIN records ON conversations.id = conversation WHERE session = ?`, row["ref"], row["input"], session).Scan(&id, &seq, &present)
	if err != nil || present {
		return err
	}
	row["conversation"], row["seq"] = id, seq
	return insert("INSERT")
}

func (r *restorer) restoreConversation(session string, insert func(verb string) error) error {
	switch _, err := r.tx.Tree(session); {
	case err == nil && r.keepExisting:
		r.ids[session] = 0
		r.Skipped++
		return nil
	case err == nil:
		return fmt.Errorf("conversation %q %w", session, ErrExists)
	case !errors.Is(err, ErrAbsent):
		return err
	}
	if err := insert("INSERT"); err != nil {
		return err
	}
	tree, err := r.tx.Tree(session)
	if r.ids[session] = tree.id; err != nil {
		return err
	}
	return r.tx.Unforget(session)
}

// storable turns a row's JSON value back into what the archive held.
func storable(value any) (any, error) {
	switch value := value.(type) {
	case nil, string:
		return value, nil
	case json.Number:
		return value.Int64()
	case map[string]any:
		if encoded, ok := value["base64"].(string); ok {
			text, err := base64.StdEncoding.DecodeString(encoded)
			return string(text), err
		}
	}
	return nil, errors.New("neither text nor an integer")
}
