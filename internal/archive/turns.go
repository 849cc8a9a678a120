package archive

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"math"
	"strings"
)

// End is a sequence number above every record's.
const End = math.MaxInt64

// Turn is a job with the records that came of it, in a conversation whose sources start with the id of a job and a "#".
// A job that has yet to store anything has no Records. Since an export has no jobs, a restored turn has only the ID of one.
type Turn struct {
	Job
	Records []Hit
}

// Turns gives the last few turns that start in [from, before), oldest first. Up to End, the jobs that have no records follow.
func (a *Archive) Turns(ctx context.Context, session string, from, before int64, limit int) (found []Turn, _ error) {
	err := a.read(ctx, func(tx *sql.Tx) (err error) {
		found, err = turns(tx, session, from, before, limit)
		return err
	})
	return found, err
}

// LastTurns gives the last turn that has records, if any, and all after it.
func (tx *Tx) LastTurns(session string) ([]Turn, error) { return turns(tx.sql, session, 0, End, 1) }

func turns(db querier, session string, from, before int64, limit int) (found []Turn, _ error) {
	starts, err := column[int64](db, "SELECT seq FROM "+byConversation+" WHERE session = ? AND seq >= ? AND seq < ? AND kind = 'user' ORDER BY seq DESC LIMIT ?",
		session, from, before, limit)
	var last string
	if len(starts) > 0 {
		err = eachHit(db, byConversation+" WHERE session = ? AND seq >= ? AND seq < ? ORDER BY seq", []any{session, starts[len(starts)-1], before}, func(hit Hit) bool {
			if id, _, _ := strings.Cut(hit.Source, "#"); id != last || found == nil {
				found, last = append(found, Turn{Job: Job{Session: session, ID: id}}), id
			}
			found[len(found)-1].Records = append(found[len(found)-1].Records, hit)
			return true
		})
	}
	for i := range found {
		if job, jobErr := findJob(db, session, found[i].ID); !errors.Is(jobErr, ErrAbsent) {
			found[i].Job, err = job, cmp.Or(err, jobErr)
		}
	}
	if err != nil || before != End {
		return found, err
	}
	jobs, err := jobsAfter(db, session, last)
	for _, job := range jobs {
		found = append(found, Turn{Job: job})
	}
	return found, err
}

// Rewind takes the records after a sequence number out of the history. They can still be recalled by their ids.
func (tx *Tx) Rewind(id ID, seq int64) error {
	return tx.exec("UPDATE records SET seq = NULL WHERE conversation = ? AND seq > ?", id, seq)
}

// LastUsed gives the session of a host's most recently used conversation in a project, or ErrAbsent.
func (a *Archive) LastUsed(host, project string) (string, error) {
	return only(column[string](a.reader, "SELECT session FROM conversations WHERE host = ? AND project = ? ORDER BY used DESC LIMIT 1", host, project))
}
