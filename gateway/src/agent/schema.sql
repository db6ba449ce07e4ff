
-- A row stands until the sweeper closes the session.
CREATE TABLE agent_sessions (
    key       TEXT PRIMARY KEY,
    agent     TEXT NOT NULL,
    mode      TEXT NOT NULL,
    runtime   TEXT NOT NULL,
    -- The session that spawned it, or ''.
    requester TEXT NOT NULL,
    workdir   TEXT,
    -- The worker of its last turn, where the agent keeps its own files.
    worker_id TEXT,
    -- The agent's own name for it, and whether a turn that is cut off may load it and go on.
    loadable  TEXT,
    resumable INTEGER NOT NULL DEFAULT 0,
    used_at   INTEGER NOT NULL,
    recap     TEXT NOT NULL DEFAULT ''
) STRICT;

CREATE INDEX agent_sessions_by_requester ON agent_sessions (requester);
CREATE INDEX agent_sessions_by_age ON agent_sessions (mode, used_at);

CREATE TABLE answers (
    task_id INTEGER PRIMARY KEY,
    text    TEXT NOT NULL
) STRICT;

CREATE TRIGGER answers_go_with_tasks AFTER DELETE ON tasks BEGIN
    DELETE FROM answers WHERE task_id = old.id;
END;

CREATE TABLE heartbeats (
    session_key TEXT PRIMARY KEY,
    due_at      INTEGER,
    -- The turn that is active, and the notices that it was given.
    task_id     INTEGER,
    notices     TEXT NOT NULL DEFAULT '[]',
    failures    INTEGER NOT NULL DEFAULT 0,
    last        TEXT
) STRICT, WITHOUT ROWID;
