package archive

// migrations[i] takes the format from version i to i+1. A released entry never changes. docs/archive.md describes the format.
var migrations = []string{`
CREATE TABLE conversations (
	id        INTEGER PRIMARY KEY AUTOINCREMENT,
	session   TEXT NOT NULL UNIQUE,
	host      TEXT NOT NULL,
	project   TEXT NOT NULL,
	directory TEXT NOT NULL,
	title     TEXT NOT NULL,
	agent     TEXT NOT NULL,
	model     TEXT NOT NULL,
	parent    TEXT NOT NULL,
	created   INTEGER NOT NULL,
	used      INTEGER NOT NULL,
	kept      INTEGER NOT NULL,
	stamp     TEXT NOT NULL,
	state     TEXT NOT NULL
);

-- AUTOINCREMENT keeps ids rising, which indexed.upto relies on. The long columns come last, so that a filter reads none.
CREATE TABLE records (
	id           INTEGER PRIMARY KEY AUTOINCREMENT,
	conversation INTEGER NOT NULL,
	seq          INTEGER,
	ref          INTEGER NOT NULL,
	kind         TEXT NOT NULL,
	time         INTEGER NOT NULL,
	live         INTEGER NOT NULL,
	failed       INTEGER NOT NULL,
	tool         TEXT NOT NULL,
	source       TEXT NOT NULL,
	input        TEXT NOT NULL,
	text         TEXT NOT NULL,
	files        TEXT NOT NULL
);
CREATE UNIQUE INDEX records_by_ref ON records (ref, conversation, source);
CREATE INDEX records_in_order ON records (conversation, seq);

CREATE VIRTUAL TABLE words USING fts5 (text, content = '', tokenize = 'porter unicode61 remove_diacritics 2');
CREATE VIRTUAL TABLE trigrams USING fts5 (text, content = '', tokenize = 'trigram', detail = none, columnsize = 0);
CREATE TABLE indexed (upto INTEGER NOT NULL, unpurged INTEGER NOT NULL);
INSERT INTO indexed VALUES (0, 0);

CREATE TABLE prunes (
	id           INTEGER PRIMARY KEY,
	conversation INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
	root         INTEGER NOT NULL,
	body         TEXT NOT NULL
);
CREATE INDEX prunes_by_conversation ON prunes (conversation);
CREATE INDEX prunes_by_root ON prunes (root);

CREATE TABLE requests (
	conversation  INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
	time          INTEGER NOT NULL,
	tokens_before INTEGER NOT NULL,
	tokens_after  INTEGER NOT NULL,
	cause         TEXT NOT NULL,
	cache_broken  INTEGER NOT NULL
);
CREATE INDEX requests_by_conversation ON requests (conversation);

-- A node's seq is that of its last record, and NULL once the history up to there has changed.
CREATE TABLE nodes (
	id           INTEGER PRIMARY KEY,
	conversation INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
	seq          INTEGER,
	first_seq    INTEGER NOT NULL,
	ref          INTEGER NOT NULL,
	older        INTEGER NOT NULL,
	newer        INTEGER NOT NULL,
	count        INTEGER NOT NULL,
	first_time   INTEGER NOT NULL,
	last_time    INTEGER NOT NULL,
	tries        INTEGER NOT NULL DEFAULT 0,
	tried        INTEGER NOT NULL DEFAULT 0,
	written      TEXT NOT NULL,
	extract      TEXT NOT NULL
);
CREATE UNIQUE INDEX nodes_by_ref ON nodes (ref, conversation);
CREATE INDEX nodes_in_order ON nodes (conversation, seq, count);
CREATE TRIGGER record_moved AFTER UPDATE OF seq ON records WHEN old.seq IS NOT new.seq BEGIN
	UPDATE nodes SET seq = NULL
	WHERE conversation = old.conversation AND seq >= min(coalesce(old.seq, new.seq), coalesce(new.seq, old.seq));
END;

CREATE TABLE views (
	id           INTEGER PRIMARY KEY,
	conversation INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
	mark         INTEGER NOT NULL,
	chain        INTEGER NOT NULL,
	digest       INTEGER NOT NULL,
	before_seq   INTEGER NOT NULL,
	count        INTEGER NOT NULL,
	front        INTEGER NOT NULL,
	text         TEXT NOT NULL,
	UNIQUE (conversation, mark)
);
CREATE INDEX views_by_digest ON views (digest);

CREATE TABLE summary_usage (
	day      TEXT PRIMARY KEY,
	calls    INTEGER NOT NULL,
	failed   INTEGER NOT NULL,
	sent     INTEGER NOT NULL,
	received INTEGER NOT NULL
) WITHOUT ROWID;

CREATE TABLE forgotten (session TEXT PRIMARY KEY) WITHOUT ROWID;
`, format2}

// format2 is a list of independent steps. One that adds a column to an exported table also needs an entry in addedColumns.
const format2 = projectTables + erasureTable + originTable + speechIndex + vectorTables + pinTable + jobTable + teamTables

// addedColumns gives, by table, the value that a row from an export of format 1 gets for each column that it lacks.
var addedColumns = map[string]map[string]any{}

// Format 1 knew a project by its path. That becomes its key, and the commits imported under it say which repository it was.
const projectTables = `
CREATE TABLE projects (project TEXT PRIMARY KEY, path TEXT NOT NULL, merged_into TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE checkouts (
	id          INTEGER PRIMARY KEY AUTOINCREMENT,
	project     TEXT NOT NULL,
	path        TEXT NOT NULL,
	kind        TEXT NOT NULL,
	file_id     TEXT NOT NULL,
	remote      TEXT NOT NULL,
	roots       TEXT NOT NULL,
	commits     TEXT NOT NULL,
	fingerprint TEXT NOT NULL
);
CREATE INDEX checkouts_by_fingerprint ON checkouts (fingerprint);
CREATE TABLE paths (project TEXT NOT NULL, path TEXT NOT NULL, seen INTEGER NOT NULL, PRIMARY KEY (project, path)) WITHOUT ROWID;

INSERT INTO paths SELECT project, path, max(used) FROM (
	SELECT project, project AS path, used FROM conversations
	UNION ALL SELECT project, directory, used FROM conversations WHERE directory != '' AND instr(directory, project || '/') != 1
	UNION ALL SELECT substr(session, 5), substr(session, 5), 0 FROM forgotten WHERE session GLOB 'git:*'
) WHERE project != '' GROUP BY project, path;
INSERT INTO projects SELECT DISTINCT project, project, '' FROM paths;
INSERT INTO checkouts (project, path, kind, file_id, remote, roots, commits, fingerprint)
SELECT project, path, '', '', '', '', coalesce((SELECT group_concat(source, ' ' ORDER BY seq DESC) FROM (
	SELECT source, seq FROM records WHERE conversation = (SELECT id FROM conversations WHERE session = 'git:' || projects.project)
	AND seq IS NOT NULL ORDER BY seq DESC LIMIT 20)), ''), '' FROM projects;
`
