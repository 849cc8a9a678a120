package report

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"fast-opencode-compaction/internal/telemetry"
	"fast-opencode-compaction/internal/textutil"
)

// maxLineBytes is a hundred times a real line. A longer one is skipped without being held in memory.
const maxLineBytes = 64 << 10

// line is what the report needs of a ledger line.
type line struct {
	At               time.Time         `json:"at"`
	Session          string            `json:"session"`
	Provider         string            `json:"provider"`
	Model            string            `json:"model"`
	Reason           string            `json:"reason"`
	Calls            int               `json:"calls"`
	Requests         int               `json:"requests"`
	TokensBefore     int               `json:"tokensBefore"`
	TokensSaved      *int              `json:"tokensSaved"` // required
	Baseline         int               `json:"baseline"`
	CostBefore       float64           `json:"costBefore"`
	CostAfter        float64           `json:"costAfter"`
	EndpointCost     float64           `json:"endpointCost"`
	CacheBroken      bool              `json:"cacheBroken"`
	DryRun           bool              `json:"dryRun"`
	New              *telemetry.Counts `json:"new"` // nil in a line of the TypeScript plugin
	telemetry.Counts                   // cumulative
	telemetry.Usage
}

// lineOptions refuse a number that is negative, or so large that it would spoil the sums.
var lineOptions = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true),
	json.WithUnmarshalers(json.JoinUnmarshalers(json.UnmarshalFunc(amount[int]), json.UnmarshalFunc(amount[float64]))))

func amount[N int | float64](text []byte, n *N) error {
	value, err := strconv.ParseFloat(string(text), 64)
	if *n = N(value); value < 0 || value >= 1e12 {
		return strconv.ErrRange
	}
	return err
}

// readLog visits the lines of a log and of its rotated part, oldest first, and counts those that it cannot read.
func readLog(path string, visit func(*line)) (bad int, err error) {
	// Opening the newer file first means that a rotation in between shows as one file twice, and hides nothing.
	var files []*os.File
	var newer fs.FileInfo
	for _, name := range []string{path, path + telemetry.RotatedSuffix} {
		file, err := os.Open(name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return 0, err
		}
		defer file.Close()
		if info, _ := file.Stat(); !os.SameFile(info, newer) {
			files, newer = slices.Insert(files, 0, file), info
		}
	}
	for _, file := range files {
		skipped, err := readLines(textutil.Reader(file), visit)
		if err != nil {
			return 0, err
		}
		bad += skipped
	}
	return bad, nil
}

func readLines(source io.Reader, visit func(*line)) (bad int, err error) {
	reader := bufio.NewReaderSize(source, maxLineBytes)
	for err == nil {
		var text []byte
		tooLong := false
		for text, err = reader.ReadSlice('\n'); errors.Is(err, bufio.ErrBufferFull); text, err = reader.ReadSlice('\n') {
			tooLong = true
		}
		var l line
		switch {
		case !tooLong && len(bytes.TrimSpace(text)) == 0:
		case tooLong || json.Unmarshal(text, &l, lineOptions) != nil || l.At.IsZero() || l.TokensSaved == nil:
			bad++
		default:
			visit(&l)
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return bad, err
}
