package telemetry

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"fast-opencode-compaction/internal/textutil"

	"github.com/natefinch/atomic"
	"github.com/tailscale/hujson"
)

var errNotTotals = errors.New("not a JSON object")

// ReadStats reads stats.json. A missing file gives zeros, and so does a total that is not a number.
func ReadStats(dir string) (Stats, error) {
	var stats Stats
	document, err := readDocument(filepath.Join(dir, StatsFile))
	if err != nil {
		return stats, err
	}
	err = json.Unmarshal(document.Pack(), &stats)
	if _, mistyped := errors.AsType[*json.UnmarshalTypeError](err); mistyped {
		err = nil // the other fields have been read
	}
	return stats, err
}

// readDocument gives the file as a syntax tree, which keeps the order of keys and those that we do not know.
func readDocument(path string) (hujson.Value, error) {
	empty := hujson.Value{Value: &hujson.Object{}}
	saved, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return empty, nil
	} else if err != nil {
		return empty, err
	}
	text, err := io.ReadAll(textutil.Reader(bytes.NewReader(saved)))
	if err != nil || len(bytes.TrimSpace(text)) == 0 {
		return empty, err
	}
	document, err := hujson.Parse(append(text, '\n')) // a last line that is a comment needs its end
	if err != nil {
		return empty, fmt.Errorf("%s: %w: %w", path, errNotTotals, err)
	}
	if document.Value.Kind() != '{' {
		return empty, fmt.Errorf("%s: %w", path, errNotTotals)
	}
	document.Minimize()
	return document, nil
}

// addToFile adds batch to the totals at path. If it had to move a damaged file, aside says where to.
func addToFile(path string, batch Stats) (aside string, err error) {
	err = locked(path, func() error {
		now := time.Now()
		document, err := readDocument(path)
		if errors.Is(err, errNotTotals) {
			target := path + ".unreadable-" + now.UTC().Format("20060102T150405.000000000")
			if err = os.Rename(path, target); err == nil {
				aside = target
			}
		}
		if err != nil {
			return err
		}
		batch.UpdatedAt = timestamp(now)
		encoded, err := json.Marshal(batch)
		if err != nil {
			return err
		}
		more, err := hujson.Parse(encoded)
		if err != nil {
			return err
		}
		document.Value = sum(document.Value, more.Value)
		var text bytes.Buffer
		if err := json.Indent(&text, append(document.Pack(), '\n'), "", "  "); err != nil {
			return err
		}
		return atomic.WriteFile(path, &text)
	})
	return aside, err
}

// sum adds numbers, and objects key by key. Any other value replaces the saved one, which may be nil.
func sum(saved, more hujson.ValueTrimmed) hujson.ValueTrimmed {
	switch more.Kind() {
	case '0':
		total := more.(hujson.Literal).Float()
		if number, ok := saved.(hujson.Literal); ok && number.Kind() == '0' {
			total += number.Float()
		}
		return hujson.Literal(strconv.FormatFloat(tidy(total), 'f', -1, 64))
	case '{':
		object, ok := saved.(*hujson.Object)
		if !ok {
			object = &hujson.Object{}
		}
		for _, member := range more.(*hujson.Object).Members {
			value := valueOf(object, member.Name)
			value.Value = sum(value.Value, member.Value.Value)
		}
		return object
	}
	return more
}

// valueOf finds a member, or appends one without a value. Of repeated keys it takes the last, as JSON readers do.
func valueOf(object *hujson.Object, name hujson.Value) *hujson.Value {
	wanted := name.Value.(hujson.Literal).String()
	for i := len(object.Members) - 1; i >= 0; i-- {
		if object.Members[i].Name.Value.(hujson.Literal).String() == wanted {
			return &object.Members[i].Value
		}
	}
	object.Members = append(object.Members, hujson.ObjectMember{Name: name})
	return &object.Members[len(object.Members)-1].Value
}
