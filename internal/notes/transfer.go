package notes

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"fast-opencode-compaction/internal/conversation"
	"fast-opencode-compaction/internal/textutil"
)

const maxFileBytes = 32 << 20

// Export gives the notes as Markdown, and a report for the user. Secrets are removed unless they are asked for.
func (b Book) Export(secrets bool) (file, report string, _ error) {
	list, err := b.List()
	report = "Exported " + english.Plural(len(list), "note", "") + "."
	for i, n := range list {
		if !secrets {
			list[i] = n.redacted()
		}
		if list[i] != n {
			report += fmt.Sprintf("\nRemoved a secret from id=%s; --secrets keeps it.", n.ID)
		}
	}
	slices.SortFunc(list, compare) // or the order would tell of the secrets
	return format(list), report, err
}

// ExportTo is Export into a file. It overwrites only an earlier export.
func (b Book) ExportTo(path string, secrets bool) (report string, _ error) {
	file, report, err := b.Export(secrets)
	if err != nil {
		return "", err
	}
	if earlier, err := os.ReadFile(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	} else if len(earlier) > 0 && !strings.Contains(string(earlier), signature) {
		return "", fmt.Errorf("%s is not an earlier export, so it is left as it is; name another file, or delete it", path)
	}
	mode := fs.FileMode(0o666)
	if secrets {
		mode = 0o600
	}
	return report, os.WriteFile(path, []byte(file), mode)
}

// Import adds the notes in a Markdown file, all or none, and gives a report for the user. They replace those of the same
// names. The file may have come with a clone, so only with pin can it pin a note or replace a pinned one.
func (b Book) Import(ctx context.Context, in io.Reader, pin bool) (report string, _ error) {
	file, err := io.ReadAll(io.LimitReader(textutil.Reader(in), maxFileBytes+1))
	if err != nil {
		return "", err
	} else if len(file) > maxFileBytes {
		return "", fmt.Errorf("it is larger than the limit of %d MB", maxFileBytes>>20)
	}
	incoming, err := parse(string(file))
	if err != nil {
		return "", err
	}
	err = b.change(ctx, func(stored []Note) (merged []Note, _ error) {
		merged, report = merge(stored, incoming, pin)
		return merged, nil
	})
	return report, err
}

// ImportFrom is Import of the file at path.
func (b Book) ImportFrom(ctx context.Context, path string, pin bool) (report string, _ error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	if report, err = b.Import(ctx, file, pin); err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return report, nil
}

func merge(stored, incoming []Note, pin bool) (merged []Note, report string) {
	// A note whose secret the export removed is still that note.
	known, inFile := map[conversation.Ref][]int{}, map[int]bool{}
	for i, n := range stored {
		for _, id := range slices.Compact([]conversation.Ref{n.ID, n.redacted().record().Ref}) {
			known[id] = append(known[id], i)
		}
	}
	for _, n := range incoming {
		for _, i := range known[n.ID] {
			inFile[i] = true
		}
	}
	stale := map[string][]Note{} // by name
	for i, n := range stored {
		if name := strings.ToLower(n.Name); name != "" && !inFile[i] {
			stale[name] = append(stale[name], n)
		}
	}

	var remarks []string
	added, replaced := 0, map[conversation.Ref]bool{}
	for _, n := range incoming {
		old := stale[strings.ToLower(n.Name)]
		oldPinned := slices.ContainsFunc(old, func(n Note) bool { return n.Pinned })
		if known[n.ID] == nil {
			if oldPinned && !pin {
				remarks = append(remarks, fmt.Sprintf("Kept your pinned note %s, which the file has otherwise; --pin replaces it.", old[0].Label()))
				continue
			}
			for _, o := range old {
				replaced[o.ID], remarks = true, append(remarks, "Replaced "+o.Label()+".")
			}
			delete(stale, strings.ToLower(n.Name))
			known[n.ID], stored = []int{len(stored)}, append(stored, n)
			stored[len(stored)-1].Pinned = oldPinned
			added++
		}
		if here := &stored[known[n.ID][0]]; n.Pinned && pin {
			here.Pinned = true
		} else if n.Pinned && !here.Pinned {
			remarks = append(remarks, fmt.Sprintf("Did not pin %s as the file asks. Read it, then pin it or pass --pin.", here.Label()))
		}
	}
	summary := fmt.Sprintf("Imported %d of %s.", added, english.Plural(len(incoming), "note", ""))
	if added < len(incoming) && len(remarks) == 0 {
		summary += " The rest are here already."
	}
	return slices.DeleteFunc(stored, func(n Note) bool { return replaced[n.ID] }), strings.Join(append([]string{summary}, remarks...), "\n")
}
