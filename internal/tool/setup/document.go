package setup

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"fast-opencode-compaction/internal/jsonc"

	"github.com/tailscale/hujson"
)

// document is a configuration file being edited. It notes in its record what it will take to undo the edits.
type document struct {
	text   string
	root   hujson.Value
	record *fileRecord
}

func openDocument(text string, h *fileRecord) (*document, error) {
	d := &document{record: h}
	err := d.set(text)
	if errors.Is(err, jsonc.ErrEmpty) {
		h.Appended = "{}" + lineEnd(text)
		if strings.TrimPrefix(text, bom) != "" && !strings.HasSuffix(text, "\n") {
			h.Appended = lineEnd(text) + h.Appended
		}
		err = d.set(text + h.Appended)
	}
	return d, err
}

func (d *document) set(text string) (err error) {
	d.text = text
	d.root, err = jsonc.ParseObject([]byte(text))
	return err
}

// add appends a value to the object at path or, with no key, to the array. It creates the containers that are missing.
func (d *document) add(path []string, key, value string) error {
	empty, kind := "{}", "an object"
	if key == "" {
		empty, kind = "[]", "a list"
	}
	dotted := strings.Join(path, ".")
	container, found := find(d.root, path...)
	if !found {
		if err := d.add(path[:len(path)-1], path[len(path)-1], empty); err != nil {
			return err
		}
		if !slices.Contains(d.record.Added, dotted) {
			d.record.Added = append(d.record.Added, dotted)
		}
		container, _ = find(d.root, path...)
	}
	if byte(container.Value.Kind()) != empty[0] {
		return fmt.Errorf("line %d: %q must be %s", lineOf(d.text, container.StartOffset), dotted, kind)
	}
	if blank := inside(d.text, container); found && isBlank(blank) {
		if d.record.Empty == nil {
			d.record.Empty = map[string]string{}
		}
		d.record.Empty[dotted] = blank
	}
	return d.set(appendItem(d.text, layoutOf(d.text, d.root), container, key, value))
}

func (d *document) replace(value hujson.Value, with string) error {
	return d.set(splice(d.text, value.StartOffset, value.EndOffset, with))
}

// rewrite replaces a value with another, laid out as the document is.
func (d *document) rewrite(value hujson.Value, with any) error {
	indent, _ := indentAt(d.text, value.StartOffset)
	return d.replace(value, layoutOf(d.text, d.root).format(encode(with), indent))
}

// remove takes out the member at path, which exists.
func (d *document) remove(path ...string) error {
	parent, _ := find(d.root, path[:len(path)-1]...)
	return d.set(removeItem(d.text, parent, indexOf(parent, path[len(path)-1])))
}

// restored gives the text with each container that is empty again put back as it was: absent, or with its old white space.
func (d *document) restored() (string, error) {
	dottedPaths := slices.Concat(d.record.Added, slices.Collect(maps.Keys(d.record.Empty)))
	slices.Sort(dottedPaths)
	for _, dotted := range slices.Backward(dottedPaths) { // children first
		path := strings.FieldsFunc(dotted, func(r rune) bool { return r == '.' })
		container, found := find(d.root, path...)
		if !found || !strings.Contains("[{", string(container.Value.Kind())) || !isBlank(inside(d.text, container)) {
			continue
		}
		var err error
		if len(path) > 0 && slices.Contains(d.record.Added, dotted) {
			err = d.remove(path...)
		} else {
			err = d.set(splice(d.text, container.StartOffset+1, container.EndOffset-1, d.record.Empty[dotted]))
		}
		if err != nil {
			return "", err
		}
	}
	if len(items(d.root)) > 0 {
		return d.text, nil
	}
	return strings.TrimSuffix(d.text, d.record.Appended), nil
}
