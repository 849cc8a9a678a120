// Command fit fits the built-in judge's weights on a folder of recorded conversations, in any format that `import` reads.
//
//	go run ./internal/tool/fit -out internal/judge/weights.bin FOLDER
//	go run ./internal/tool/fit -folds 5 FOLDER
package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"

	"fast-opencode-compaction/internal/importer/source"
)

func main() {
	out := flag.String("out", "", "write the weights fitted on all conversations to this `file`")
	folds := flag.Int("folds", 0, "cross-validate by conversation, with this many folds")
	flag.Parse()
	if flag.NArg() == 0 || *out == "" && *folds < 2 {
		fmt.Fprintln(os.Stderr, "usage: fit [-out FILE] [-folds N] FOLDER|FILE...")
		flag.PrintDefaults()
		os.Exit(2)
	}
	if err := run(os.Stdout, flag.Args(), *out, *folds); err != nil {
		fmt.Fprintln(os.Stderr, "fit:", err)
		os.Exit(1)
	}
}

func run(report io.Writer, paths []string, out string, folds int) error {
	var recordings []*recording
	examples := 0
	for _, path := range paths {
		for t, err := range source.Each(path) {
			if err != nil {
				return err
			}
			r := &recording{messages: t.Messages}
			r.label()
			recordings, examples = append(recordings, r), examples+min(len(r.names), len(r.blocks))
		}
	}
	if examples == 0 {
		return errors.New("no conversation is long enough to learn from")
	}
	if folds >= 2 {
		crossValidate(report, recordings, folds)
	}
	if out == "" {
		return nil
	}
	var file bytes.Buffer
	if err := fit(recordings).Write(&file); err != nil {
		return err
	}
	return os.WriteFile(out, file.Bytes(), 0o644)
}
