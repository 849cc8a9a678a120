package archive

import (
	"context"
	"database/sql"
	"fmt"
	"os"
)

// Inspection describes an archive at one moment.
type Inspection struct {
	Path          string         `json:"path"`
	Format        int            `json:"format"`
	FileBytes     int64          `json:"fileBytes"` // with the write-ahead log
	UsedBytes     int64          `json:"usedBytes"`
	Conversations int            `json:"conversations"`
	Kept          int            `json:"kept"` // conversations that are never evicted
	Forgotten     int            `json:"forgotten"`
	Records       []KindCount    `json:"records"`
	OffHistory    int            `json:"offHistory"` // records that were undone or edited
	Unindexed     int            `json:"unindexed"`
	Prunes        int            `json:"prunes"`
	Summaries     int            `json:"summaries"`
	Written       int            `json:"written"` // summaries by a model
	Views         int            `json:"views"`
	SummaryUsage  []SummaryUsage `json:"summaryUsage"` // the last days with any, the newest first
	Problems      []string       `json:"problems"`
}

// KindCount is how much an archive has of one kind of record.
type KindCount struct {
	Kind  string `json:"kind"`
	Count int    `json:"count"`
	Bytes int64  `json:"bytes"`
}

const listedProblems = 20 // of each check

// checks each give a line for every fault of one sort.
var checks = []string{
	"SELECT * FROM pragma_integrity_check WHERE integrity_check != 'ok'",
	`SELECT 'a row of ' || "table" || ' has no conversation' FROM pragma_foreign_key_check`,
	"SELECT 'record row ' || id || ' has no conversation' FROM records WHERE conversation NOT IN (SELECT id FROM conversations)",
	`SELECT 'summary row ' || id || ' lacks a half' FROM nodes AS n WHERE iif(older = newer, 1, 2) != iif(count = 2,
		(SELECT count(DISTINCT ref) FROM records WHERE ref IN (n.older, n.newer) AND conversation = n.conversation),
		(SELECT count(*) FROM nodes WHERE ref IN (n.older, n.newer) AND conversation = n.conversation))`,
}

// Inspect counts what the archive holds, and reads all of it to check it. It only reads, and keeps no writer waiting.
func (a *Archive) Inspect(ctx context.Context) (Inspection, error) {
	in := Inspection{Path: a.path, Records: []KindCount{}, SummaryUsage: []SummaryUsage{}, Problems: []string{}}
	for _, suffix := range []string{"", "-wal"} {
		if file, err := os.Stat(a.path + suffix); err == nil && a.path != "" {
			in.FileBytes += file.Size()
		}
	}
	var err error
	if in.UsedBytes, err = a.size(); err != nil {
		return in, err
	}
	err = a.read(ctx, func(tx *sql.Tx) error {
		for _, step := range []func(*sql.Tx) error{in.check, in.count, in.checkRecords} {
			if err := step(tx); IsCorrupt(err) {
				in.Problems = append(in.Problems, err.Error())
			} else if err != nil {
				return err
			}
		}
		return nil
	})
	return in, err
}

func (in *Inspection) count(tx *sql.Tx) error {
	err := tx.QueryRow(`SELECT (SELECT * FROM pragma_user_version),
		(SELECT count(*) FROM conversations), (SELECT count(*) FROM conversations WHERE kept), (SELECT count(*) FROM forgotten),
		(SELECT count(*) FROM records WHERE seq IS NULL AND kind != 'fold'), (SELECT count(*) FROM records, indexed WHERE id > upto),
		(SELECT count(*) FROM prunes), (SELECT count(*) FROM nodes), (SELECT count(*) FROM nodes WHERE written != ''), (SELECT count(*) FROM views)`).
		Scan(&in.Format, &in.Conversations, &in.Kept, &in.Forgotten, &in.OffHistory, &in.Unindexed, &in.Prunes, &in.Summaries, &in.Written, &in.Views)
	if err != nil {
		return err
	}
	kinds, err := collect(tx, func(k *KindCount) []any { return []any{&k.Kind, &k.Count, &k.Bytes} },
		"SELECT kind, count(*), sum(octet_length(input) + octet_length(text) + octet_length(files)) FROM records GROUP BY kind")
	if in.Records = append(in.Records, kinds...); err != nil {
		return err
	}
	days, err := collect(tx, (*SummaryUsage).fields, "SELECT * FROM summary_usage ORDER BY day DESC LIMIT 7")
	in.SummaryUsage = append(in.SummaryUsage, days...)
	return err
}

func (in *Inspection) check(tx *sql.Tx) error {
	for _, query := range checks {
		problems, err := column[string](tx, query+" LIMIT ?", listedProblems)
		if err != nil {
			return err
		}
		in.Problems = append(in.Problems, problems...)
	}
	return nil
}

// checkRecords finds what SQLite cannot: text that is no longer what its id was made from.
func (in *Inspection) checkRecords(tx *sql.Tx) error {
	limit := len(in.Problems) + listedProblems
	return eachHit(tx, "records"+withConversation, nil, func(hit Hit) bool {
		if hit.Hash() != hit.Ref {
			in.Problems = append(in.Problems, fmt.Sprintf("record %s does not match its id", hit.Ref))
		}
		return len(in.Problems) < limit
	})
}
