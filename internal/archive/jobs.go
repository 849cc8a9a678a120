package archive

import "cmp"

const jobTable = `
CREATE TABLE jobs (
	id           INTEGER PRIMARY KEY AUTOINCREMENT,
	conversation INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
	name         TEXT NOT NULL,
	state        TEXT NOT NULL,
	worker       TEXT NOT NULL,
	error        TEXT NOT NULL,
	input        TEXT NOT NULL,
	output       TEXT NOT NULL,
	UNIQUE (conversation, name)
);
CREATE INDEX jobs_in_order ON jobs (conversation);
CREATE INDEX jobs_unfinished ON jobs (conversation, id) WHERE ` + unfinished + `;
`

const unfinished = "jobs.state IN ('waiting', 'running', 'cancelling')"

// JobState says how far a queued request has come. The values are stored.
type JobState string

// The first three are unfinished.
const (
	Waiting     JobState = "waiting"
	Running     JobState = "running"
	Cancelling  JobState = "cancelling" // its handler has yet to stop
	Done        JobState = "done"
	Failed      JobState = "failed"
	Cancelled   JobState = "cancelled"
	Interrupted JobState = "interrupted" // its worker ended first, so nobody knows how much of it was done
)

// Finished reports whether no worker has the job, or will take it.
func (s JobState) Finished() bool { return s != Waiting && s != Running && s != Cancelling }

// Job is a queued request. It lasts as long as its conversation, which is not evicted while it is unfinished.
type Job struct {
	Session string
	ID      string // the caller's; unique in the session
	State   JobState
	Worker  string
	Error   string
	Input   string
	Output  string
}

const selectJobs = "SELECT session, name, jobs.state, worker, error, input, output FROM jobs JOIN conversations ON conversations.id = conversation WHERE "

func (j *Job) fields() []any {
	return []any{&j.Session, &j.ID, &j.State, &j.Worker, &j.Error, &j.Input, &j.Output}
}

// Jobs gives a session's jobs, oldest first.
func (a *Archive) Jobs(session string) ([]Job, error) {
	return collect(a.reader, (*Job).fields, selectJobs+"session = ? ORDER BY jobs.id", session)
}

// NextJobs gives the oldest unfinished job of each of a host's conversations in a directory, oldest first and without its input.
func (a *Archive) NextJobs(host, directory string) ([]Job, error) {
	return collect(a.reader, (*Job).fields, `SELECT session, name, jobs.state, worker, '', '', ''
		FROM (SELECT min(id) AS next FROM jobs INDEXED BY jobs_unfinished WHERE `+unfinished+` GROUP BY conversation)
		JOIN jobs ON jobs.id = next JOIN conversations ON conversations.id = conversation WHERE host = ? AND directory = ? ORDER BY next`, host, directory)
}

// Job gives one job, or ErrAbsent.
func (tx *Tx) Job(session, id string) (Job, error) { return findJob(tx.sql, session, id) }

func findJob(db querier, session, id string) (Job, error) {
	return only(collect(db, (*Job).fields, selectJobs+"session = ? AND name = ?", session, id))
}

// JobsAfter gives the jobs that follow one, or all if there is none with the id, less those cancelled before they started.
func (tx *Tx) JobsAfter(session, id string) ([]Job, error) { return jobsAfter(tx.sql, session, id) }

func jobsAfter(db querier, session, id string) ([]Job, error) {
	return collect(db, (*Job).fields, selectJobs+`session = ?1 AND NOT (jobs.state = 'cancelled' AND worker = '') AND jobs.id > coalesce(
		(SELECT jobs.id FROM jobs JOIN conversations ON conversations.id = conversation WHERE session = ?1 AND name = ?2), 0) ORDER BY jobs.id`, session, id)
}

// AddJob puts a job last in a conversation, unless that has one with the id.
func (tx *Tx) AddJob(about Conversation, id, input string) error {
	conversation, err := tx.Touch(about)
	return cmp.Or(err, tx.exec("INSERT OR IGNORE INTO jobs VALUES (NULL, ?, ?, ?, '', '', ?, '')", conversation, id, Waiting, input))
}

// SetJob stores a job's state, worker, error and output.
func (tx *Tx) SetJob(j Job) error {
	return tx.exec("UPDATE jobs SET state = ?, worker = ?, error = ?, output = ? WHERE name = ? AND conversation = (SELECT id FROM conversations WHERE session = ?)",
		j.State, j.Worker, j.Error, j.Output, j.ID, j.Session)
}
