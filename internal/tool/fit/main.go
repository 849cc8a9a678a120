// Command fit fits the built-in judge's weights on recorded conversations, in any format that `import` reads.
//
//	go run ./internal/tool/fit -out internal/judge/weights.bin FOLDER
//	go run ./internal/tool/fit -folds 5 -groups REPOSITORIES.tsv FOLDER
package main

import (
	"bytes"
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/sourcegraph/conc/iter"

	"fast-opencode-compaction/internal/importer/source"
	"fast-opencode-compaction/internal/judge"
)

type options struct {
	out, groups, keep string
	folds             int
}

func main() {
	var o options
	flag.StringVar(&o.out, "out", "", "write the weights fitted on all conversations to this `file`")
	flag.IntVar(&o.folds, "folds", 0, "cross-validate with this many folds")
	flag.StringVar(&o.groups, "groups", "", "keep each repository in one fold, by this `file` of lines with a conversation's name and its repository")
	flag.StringVar(&o.keep, "keep", "", "write each fold's weights, and folds.tsv, to this `folder`")
	flag.Parse()
	if flag.NArg() == 0 || o.out == "" && o.folds < 2 {
		fmt.Fprintln(os.Stderr, "usage: fit [-out FILE] [-folds N] FOLDER|FILE...")
		flag.PrintDefaults()
		os.Exit(2)
	}
	if err := run(os.Stdout, flag.Args(), o); err != nil {
		fmt.Fprintln(os.Stderr, "fit:", err)
		os.Exit(1)
	}
}

func run(report io.Writer, paths []string, o options) error {
	var recordings []*recording
	for _, path := range paths {
		for t, err := range source.Each(source.Search{Path: path}) {
			if err != nil {
				return err
			}
			recordings = append(recordings, &recording{name: cmp.Or(t.Title, t.Session), messages: t.Messages})
		}
	}
	iter.ForEachIdx(recordings, func(i int, r **recording) { (*r).label(i) })
	if !slices.ContainsFunc(recordings, func(r *recording) bool { return len(r.names) > 0 && len(r.blocks) > 0 }) {
		return errors.New("no conversation is long enough to learn from")
	}
	if o.folds >= 2 {
		if err := crossValidate(report, recordings, o); err != nil {
			return err
		}
	}
	if o.out == "" {
		return nil
	}
	return write(o.out, fit(recordings))
}

func write(path string, weights *judge.Weights) error {
	var file bytes.Buffer
	if err := weights.Write(&file); err != nil {
		return err
	}
	return os.WriteFile(path, file.Bytes(), 0o644)
}
