package report

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/sourcegraph/conc/stream"
	"github.com/tidwall/gjson"

	"fast-opencode-compaction/internal/telemetry"
	"fast-opencode-compaction/internal/textutil"
)

// maxLineBytes is a hundred times a real line. A longer one is skipped without being held in memory.
const maxLineBytes = 64 << 10

const batchLines = 1000

// line is what the report needs of a ledger line.
type line struct {
	at                       time.Time
	session, provider, model string
	calls, requests          int
	tokensBefore             int
	tokensSaved              int
	levels, fresh            telemetry.Counts
	usage                    telemetry.Usage
	costBefore, costAfter    float64
	endpointCost             float64
	cacheBroken, dryRun      bool
	hasFresh                 bool // false for a line of the reference plugin
}

// parse takes one pass with gjson; encoding/json is several times slower.
func (l *line) parse(text string) bool {
	*l = line{}
	if !gjson.Valid(text) {
		return false
	}
	ok, measured := true, false
	number := func(value gjson.Result) float64 {
		ok = ok && value.Type == gjson.Number && value.Num >= 0 && value.Num < 1e12
		return value.Num
	}
	count := func(counts *telemetry.Counts, key string, value gjson.Result) {
		switch key {
		case "dropped":
			counts.Dropped = int(number(value))
		case "truncated":
			counts.Truncated = int(number(value))
		case "rerunAfterDrop":
			counts.RerunAfterDrop = int(number(value))
		case "rerunAfterTruncate":
			counts.RerunAfterTruncate = int(number(value))
		case "recallAfterDrop":
			counts.RecallAfterDrop = int(number(value))
		case "recallAfterTruncate":
			counts.RecallAfterTruncate = int(number(value))
		}
	}
	gjson.Parse(text).ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "at":
			l.at, _ = time.Parse(time.RFC3339, value.Str) // stays zero, which fails the line
		case "session":
			l.session = value.Str
		case "provider":
			l.provider = value.Str
		case "model":
			l.model = value.Str
		case "tokensBefore":
			l.tokensBefore = int(number(value))
		case "tokensSaved":
			l.tokensSaved, measured = int(number(value)), true
		case "calls":
			l.calls = int(number(value))
		case "requests":
			l.requests = int(number(value))
		case "cacheBroken":
			l.cacheBroken = value.Bool()
		case "cacheRead":
			l.usage.CacheRead = int(number(value))
		case "cacheWrite":
			l.usage.CacheWrite = int(number(value))
		case "inputTokens":
			l.usage.InputTokens = int(number(value))
		case "costBefore":
			l.costBefore = number(value)
		case "costAfter":
			l.costAfter = number(value)
		case "endpointCost":
			l.endpointCost = number(value)
		case "dryRun":
			l.dryRun = value.Bool()
		case "new":
			l.hasFresh = true
			value.ForEach(func(key, value gjson.Result) bool {
				count(&l.fresh, key.Str, value)
				return true
			})
		default:
			count(&l.levels, key.Str, value)
		}
		return true
	})
	return ok && measured && !l.at.IsZero()
}

// readLog visits the lines of a log and of its rotated part, oldest first, and counts those that it cannot read.
func readLog(path string, visit func(*line)) (bad int, err error) {
	// Opening the newer file first means that a rotation in between shows as one file twice, and hides nothing.
	var files []*os.File
	for _, name := range []string{path, path + telemetry.RotatedSuffix} {
		file, err := os.Open(name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return 0, err
		}
		defer file.Close()
		if len(files) == 0 || !sameFile(file, files[0]) {
			files = append([]*os.File{file}, files...)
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

func sameFile(a, b *os.File) bool {
	infoA, errA := a.Stat()
	infoB, errB := b.Stat()
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// readLines parses batches of lines on every core, and visits them in order.
func readLines(source io.Reader, visit func(*line)) (bad int, err error) {
	reader, batches := bufio.NewReaderSize(source, maxLineBytes), stream.New()
	for err == nil {
		var texts []string
		texts, err = readBatch(reader)
		batches.Go(func() stream.Callback {
			lines := make([]line, len(texts))
			read := 0
			for _, text := range texts {
				if lines[read].parse(text) {
					read++
				}
			}
			return func() {
				for i := range read {
					visit(&lines[i])
				}
				bad += len(texts) - read
			}
		})
	}
	if batches.Wait(); errors.Is(err, io.EOF) {
		err = nil
	}
	return bad, err
}

// readBatch leaves out blank lines, and gives "" for one that is too long.
func readBatch(reader *bufio.Reader) (texts []string, err error) {
	for err == nil && len(texts) < batchLines {
		var text []byte
		tooLong := false
		for text, err = reader.ReadSlice('\n'); errors.Is(err, bufio.ErrBufferFull); text, err = reader.ReadSlice('\n') {
			tooLong = true
		}
		if text = bytes.TrimSpace(text); tooLong {
			texts = append(texts, "")
		} else if len(text) > 0 {
			texts = append(texts, string(text))
		}
	}
	return texts, err
}
