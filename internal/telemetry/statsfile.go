package telemetry

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/natefinch/atomic"
	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/jsonc"
	"fast-opencode-compaction/internal/textutil"
)

var errDamaged = errors.New("damaged")

// savedStats is stats.json with the keys that we do not know, which are written back as they were.
type savedStats struct {
	Stats
	Providers map[string]savedProvider `json:"byProvider"` // hides Stats.ByProvider
	Unknown   jsontext.Value           `json:",embed"`
}

type savedProvider struct {
	ProviderStats
	Unknown jsontext.Value `json:",embed"`
}

// lenient keeps one odd value from costing the other totals: a count may have a fraction, and a wrong type reads as zero.
var lenient = json.JoinOptions(
	jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), jsonv1.ReportErrorsWithLegacySemantics(true),
	json.WithUnmarshalers(json.UnmarshalFunc(func(value []byte, count *int) error {
		*count = int(gjson.ParseBytes(value).Num)
		return nil
	})),
)

// ReadStats reads stats.json. A missing file gives zeros, and so does a total that is not a number.
func ReadStats(dir string) (Stats, error) {
	saved, err := readSaved(filepath.Join(dir, StatsFile))
	for key, provider := range saved.Providers {
		saved.add(Stats{ByProvider: map[string]ProviderStats{key: provider.ProviderStats}})
	}
	return saved.Stats, err
}

func readSaved(path string) (saved savedStats, err error) {
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return saved, err
	}
	text, _ = io.ReadAll(textutil.Reader(bytes.NewReader(text))) // from memory
	if text, err = jsonc.Object(text); err != nil {
		return saved, fmt.Errorf("%s is %w: %w", path, errDamaged, err)
	}
	_ = json.Unmarshal(text, &saved, lenient) // only a wrong type is left to fail, and the rest is read
	return saved, nil
}

// addToFile adds batch to the totals at path. If it had to move a damaged file, aside says where to.
func addToFile(path string, batch Stats) (aside string, err error) {
	err = locked(path, func() error {
		now := time.Now()
		saved, err := readSaved(path)
		if errors.Is(err, errDamaged) {
			target := path + ".unreadable-" + now.UTC().Format("20060102T150405.000000000")
			if err = os.Rename(path, target); err == nil {
				aside = target
			}
		}
		if err != nil {
			return err
		}
		saved.add(batch)
		saved.UpdatedAt = timestamp(now)
		if saved.Providers == nil {
			saved.Providers = map[string]savedProvider{}
		}
		for key, more := range batch.ByProvider {
			saved.Providers[key] = savedProvider{saved.Providers[key].plus(more), saved.Providers[key].Unknown}
		}
		text, err := json.Marshal(saved, lenient, json.Deterministic(true), jsontext.WithIndent("  "))
		if err != nil {
			return err
		}
		return atomic.WriteFile(path, bytes.NewReader(append(text, '\n')))
	})
	return aside, err
}
