-- +goose Up
CREATE EXTENSION IF NOT EXISTS vector;

CREATE TABLE spaces (id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name text NOT NULL UNIQUE);

CREATE TABLE keys (
	hash    bytea PRIMARY KEY, -- SHA-256; a key is random, so a slow hash would add nothing
	home    integer NOT NULL REFERENCES spaces,
	expires timestamptz
);

CREATE TABLE members (
	key   bytea NOT NULL REFERENCES keys ON DELETE CASCADE,
	space integer NOT NULL REFERENCES spaces,
	name  text NOT NULL,
	role  text NOT NULL CHECK (role IN ('reader', 'writer', 'admin')),
	PRIMARY KEY (key, space),
	UNIQUE (space, name)
);

-- One row for each way in which a member has described a project. Several rows may be one project.
CREATE TABLE projects (
	id       integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
	space    integer NOT NULL REFERENCES spaces,
	identity jsonb NOT NULL,
	UNIQUE (space, identity)
);

CREATE TABLE records (
	id      bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
	space   integer NOT NULL,
	project integer NOT NULL REFERENCES projects,
	ref     bigint NOT NULL, -- the short id that people and models use
	time    bigint NOT NULL, -- Unix milliseconds
	seq     bigint NOT NULL,
	remark  boolean NOT NULL, -- it leads into a tool call
	kind    text NOT NULL,
	author  text NOT NULL,
	hash    text NOT NULL,
	session text NOT NULL,
	title   text NOT NULL,
	text    text NOT NULL,
	words   bigint[] NOT NULL, -- a hash of the space and each stem, in order
	UNIQUE (space, author, hash)
);
CREATE INDEX records_by_project ON records (project);
CREATE INDEX records_by_ref ON records (ref);
CREATE INDEX records_in_order ON records (session, seq);
-- Each lookup reads all of the pending list, so it is kept short.
CREATE INDEX records_by_word ON records USING gin (words) WITH (gin_pending_list_limit = 512);

-- Members may use different models. The model's name ends in the length of its vectors, so only equal lengths meet.
CREATE TABLE chunks (
	record    bigint NOT NULL REFERENCES records ON DELETE CASCADE,
	project   integer NOT NULL,
	model     text NOT NULL,
	sketch    bit varying NOT NULL,
	embedding halfvec NOT NULL
);
ALTER TABLE chunks ALTER embedding SET STORAGE MAIN;
CREATE INDEX chunks_by_record ON chunks (record);
CREATE INDEX sketches ON chunks (project, model) INCLUDE (record, sketch);
