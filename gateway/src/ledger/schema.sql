-- Times are Unix milliseconds. The checks use OR because SQLite builds a table for each IN list that it tests.

CREATE TABLE ledger (
    epoch        TEXT NOT NULL,
    last_task_id INTEGER NOT NULL,
    seq          INTEGER NOT NULL,
    -- The boot of its host in which a gateway last started.
    boot         TEXT
) STRICT;

-- One row in a backup, which has no `restored_at`, and in a ledger that was restored from one.
CREATE TABLE recovery (
    backed_up_at    INTEGER NOT NULL,
    -- The id of the state directory that was backed up.
    home            TEXT,
    restored_at     INTEGER,
    resumed_at      INTEGER,
    cron_resumed_at INTEGER
) STRICT;

-- The ids that imported records had, and what each became.
CREATE TABLE imports (
    kind        TEXT NOT NULL,
    former      TEXT NOT NULL,
    id          INTEGER NOT NULL,
    imported_at INTEGER NOT NULL,
    PRIMARY KEY (kind, former)
) STRICT, WITHOUT ROWID;

CREATE TABLE tasks (
    id                INTEGER PRIMARY KEY,
    status            TEXT NOT NULL,
    -- What an active task waits on, or who holds it. NULL once the status is final.
    stage             TEXT,
    attempt           INTEGER NOT NULL,
    worker_id         TEXT,
    -- The worker's sequence number for the current assignment.
    ticket            INTEGER,
    -- When a delay is over or an approval expires.
    due_at            INTEGER,
    notify            TEXT NOT NULL,
    delivery          TEXT NOT NULL,
    started_at        INTEGER,
    ended_at          INTEGER,
    last_event_at     INTEGER NOT NULL,
    cleanup_after     INTEGER,
    dismissed_at      INTEGER,
    facts             TEXT NOT NULL,
    -- The number of its latest event.
    seq               INTEGER NOT NULL,
    -- The columns from here on never change.
    run_id            TEXT NOT NULL UNIQUE,
    runtime           TEXT NOT NULL,
    task              TEXT NOT NULL,
    queue             TEXT NOT NULL,
    session_key       TEXT NOT NULL,
    child_session_key TEXT,
    agent_id          TEXT,
    parent_id         INTEGER,
    source_id         TEXT,
    unique_key        TEXT,
    created_at        INTEGER NOT NULL,
    about             TEXT NOT NULL,
    pool              TEXT NOT NULL,
    -- Both NULL for work that runs elsewhere. A resumed agent run gets surroundings that pin it to its host.
    surroundings      INTEGER,
    rank              INTEGER NOT NULL,
    launch            TEXT,
    CHECK ((stage IS NOT NULL) = (status = 'queued' OR status = 'running')),
    CHECK (status != 'running' OR stage = 'held' OR stage = 'tracked'),
    CHECK (stage != 'held' OR (worker_id IS NOT NULL AND ticket IS NOT NULL))
) STRICT;

CREATE INDEX tasks_by_status ON tasks (status, runtime);
CREATE INDEX tasks_by_seq ON tasks (seq);
CREATE INDEX tasks_ready ON tasks (surroundings, queue, pool, rank DESC) WHERE stage = 'ready';
CREATE INDEX tasks_due ON tasks (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX tasks_to_prune ON tasks (cleanup_after) WHERE cleanup_after IS NOT NULL;
CREATE INDEX tasks_by_session ON tasks (session_key) WHERE session_key != '';
CREATE INDEX tasks_by_session_end ON tasks (session_key, ended_at) WHERE session_key != '';
CREATE INDEX tasks_by_agent_end ON tasks (agent_id, ended_at) WHERE agent_id IS NOT NULL;
CREATE INDEX tasks_by_child_session ON tasks (child_session_key) WHERE child_session_key IS NOT NULL;
CREATE INDEX turns_active ON tasks (session_key) WHERE child_session_key IS NOT NULL AND ended_at IS NULL;
CREATE INDEX tasks_by_parent ON tasks (parent_id) WHERE parent_id IS NOT NULL;
CREATE INDEX tasks_unique ON tasks (session_key, unique_key) WHERE unique_key IS NOT NULL AND stage IS NOT NULL;
-- The audit reads this alone, so its cost follows trouble and not history.
CREATE INDEX tasks_in_trouble ON tasks (id) WHERE {TROUBLE};

-- Kept in step with the tasks, so that no summary counts rows.
CREATE TABLE counts (
    queue      TEXT NOT NULL,
    runtime    TEXT NOT NULL,
    status     TEXT NOT NULL,
    tasks      INTEGER NOT NULL,
    entered_at INTEGER NOT NULL,
    PRIMARY KEY (queue, runtime, status)
) STRICT, WITHOUT ROWID;

-- How many tasks ended in each minute of the last week, so that no plot counts rows.
CREATE TABLE activity (
    minute INTEGER NOT NULL,
    status TEXT NOT NULL,
    tasks  INTEGER NOT NULL,
    PRIMARY KEY (minute, status)
) STRICT, WITHOUT ROWID;

-- A row stands until the needed task ends.
CREATE TABLE dependencies (
    needed_id INTEGER NOT NULL,
    task_id   INTEGER NOT NULL,
    PRIMARY KEY (needed_id, task_id)
) STRICT, WITHOUT ROWID;

CREATE INDEX dependencies_by_task ON dependencies (task_id);

CREATE TABLE tails (
    task_id INTEGER NOT NULL,
    attempt INTEGER NOT NULL,
    start   INTEGER NOT NULL,
    line    INTEGER NOT NULL,
    flips   TEXT NOT NULL,
    screen  TEXT,
    data    BLOB NOT NULL,
    PRIMARY KEY (task_id, attempt)
) STRICT;

-- These two tables hold secrets. Each distinct value is stored once, and goes with its last user.
CREATE TABLE environments (
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    digest    BLOB NOT NULL UNIQUE,
    home      TEXT NOT NULL,
    variables TEXT NOT NULL
) STRICT;

CREATE TABLE surroundings (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    digest      BLOB NOT NULL UNIQUE,
    tasks       INTEGER NOT NULL,
    environment INTEGER,
    shared      TEXT NOT NULL
) STRICT;

CREATE INDEX surroundings_by_environment ON surroundings (environment);

CREATE TABLE queues (
    name       TEXT PRIMARY KEY,
    -- NULL is paused only between a restore and its resume.
    paused     INTEGER,
    -- NULL leaves it to the configuration, and 0 is none.
    most       INTEGER,
    changed_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE workers (
    id                  TEXT PRIMARY KEY,
    last_ticket         INTEGER NOT NULL,
    generation          INTEGER NOT NULL,
    boot                TEXT NOT NULL,
    -- Tickets up to this one were given out before the worker's host last booted.
    earlier_boots_until INTEGER NOT NULL,
    home                TEXT NOT NULL,
    draining            INTEGER NOT NULL,
    seen_at             INTEGER NOT NULL,
    profile             TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- Pruned tasks whose files a worker has yet to remove.
CREATE TABLE leftover_logs (
    worker_id TEXT NOT NULL,
    task_id   INTEGER NOT NULL,
    PRIMARY KEY (worker_id, task_id)
) STRICT, WITHOUT ROWID;

CREATE TABLE process_sessions (
    task_id     INTEGER PRIMARY KEY,
    -- When it yields to the background. NULL for a task that is not listed.
    listed_from INTEGER,
    keep_ms     INTEGER NOT NULL,
    cleared     INTEGER NOT NULL DEFAULT 0,
    polled_to   INTEGER NOT NULL DEFAULT 0,
    -- The last poll, so that a repeat of it gets the same output.
    poll_id     TEXT,
    polled_from INTEGER NOT NULL DEFAULT 0,
    attempt     INTEGER NOT NULL DEFAULT 1
) STRICT;

CREATE INDEX process_sessions_listed ON process_sessions (task_id) WHERE listed_from IS NOT NULL AND NOT cleared;

-- A row stands until its notice is delivered or acknowledged.
CREATE TABLE notices (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    task_id     INTEGER,
    session_key TEXT NOT NULL,
    kind        TEXT NOT NULL,
    state       TEXT NOT NULL CHECK (state = 'held' OR state = 'sending' OR state = 'inbox'),
    route       TEXT,
    -- held: when it is released. sending: the next try. inbox: when its files go to the origin.
    due_at      INTEGER,
    failures    INTEGER NOT NULL DEFAULT 0,
    request_id  TEXT,
    created_at  INTEGER NOT NULL,
    files       TEXT NOT NULL,
    text        TEXT NOT NULL
) STRICT;

CREATE INDEX notices_by_task ON notices (task_id) WHERE task_id IS NOT NULL;
CREATE INDEX notices_by_request ON notices (request_id) WHERE request_id IS NOT NULL;
CREATE INDEX notices_in_inbox ON notices (session_key) WHERE state = 'inbox';
CREATE INDEX notices_to_send ON notices (route, due_at) WHERE state = 'sending';
CREATE INDEX notices_due ON notices (due_at) WHERE state != 'sending' AND due_at IS NOT NULL;

CREATE TABLE sessions (
    key        TEXT PRIMARY KEY,
    last_route TEXT,
    updated_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE INDEX sessions_by_age ON sessions (updated_at);

CREATE TABLE cron_jobs (
    id              TEXT PRIMARY KEY,
    -- These three repeat `spec`, to be searched by.
    name            TEXT NOT NULL,
    declaration_key TEXT UNIQUE,
    enabled         INTEGER NOT NULL,
    next_at         INTEGER,
    surroundings    INTEGER,
    created_at      INTEGER NOT NULL,
    updated_at      INTEGER NOT NULL,
    failures        INTEGER NOT NULL,
    alerted_at      INTEGER,
    spec            TEXT NOT NULL
) STRICT;

CREATE INDEX cron_jobs_by_name ON cron_jobs (name);
CREATE INDEX cron_jobs_by_session ON cron_jobs (spec ->> 'sessionKey', id);
CREATE INDEX cron_jobs_due ON cron_jobs (next_at) WHERE next_at IS NOT NULL;

-- A slot that ran is a task, whose run id holds the job and the instant.
CREATE INDEX cron_runs ON tasks (source_id) WHERE pool = 'cron';
CREATE INDEX cron_runs_active ON tasks (source_id) WHERE pool = 'cron' AND stage IS NOT NULL;

-- Slots that were skipped or missed.
CREATE TABLE cron_gaps (
    job_id     TEXT NOT NULL,
    last_slot  INTEGER NOT NULL,
    first_slot INTEGER NOT NULL,
    status     TEXT NOT NULL,
    reason     TEXT NOT NULL,
    PRIMARY KEY (job_id, last_slot)
) STRICT, WITHOUT ROWID;
