-- From format 1 to format 2.

-- The ledger's first epoch, which its copies and restores share.
ALTER TABLE ledger ADD COLUMN first_epoch TEXT NOT NULL DEFAULT '';
UPDATE ledger SET first_epoch = epoch;

-- The state directory and the retention that the gateway last started with.
ALTER TABLE ledger ADD COLUMN state_dir_id TEXT;
ALTER TABLE ledger ADD COLUMN retention_ms INTEGER;

-- How many of the counted tasks have been retried as another task.
ALTER TABLE counts ADD COLUMN retried INTEGER NOT NULL DEFAULT 0;

-- 'success': the needed task must succeed. 'end': it must only have ended.
ALTER TABLE dependencies ADD COLUMN kind TEXT NOT NULL DEFAULT 'success';
UPDATE dependencies SET kind = 'end' WHERE EXISTS (
    SELECT 1 FROM tasks t, tasks needed WHERE t.id = task_id AND needed.id = needed_id AND (t.pool = 'cron' OR (
        t.about -> 'agentRun' NOT NULL AND needed.about -> 'agentRun' NOT NULL
        AND coalesce(t.about ->> '$.agentRun.heartbeatOf', t.child_session_key)
            = coalesce(needed.about ->> '$.agentRun.heartbeatOf', needed.child_session_key))));

-- The tasks that the holder of a queue with a limit of 1 may lend it to.
CREATE INDEX tasks_ready_children ON tasks (queue) WHERE parent_id IS NOT NULL AND stage = 'ready';

-- Each copy that `task.retry` made, and the first task of its chain.
CREATE TABLE task_retries (
    task_id INTEGER PRIMARY KEY,
    root_id INTEGER NOT NULL
) STRICT;

CREATE INDEX task_retries_by_root ON task_retries (root_id);

-- Submitted tasks that did not succeed, until a wait has reported them.
CREATE TABLE unawaited_failures (task_id INTEGER PRIMARY KEY) STRICT;

-- Tasks whose stdin comes from a client. The ledger has no copy of it.
CREATE TABLE streamed_stdin (
    task_id          INTEGER PRIMARY KEY,
    -- The client that sends all of its input again to each attempt.
    replaying_writer TEXT,
    has_other_writer INTEGER NOT NULL DEFAULT 0
) STRICT;

INSERT INTO streamed_stdin SELECT id, NULL, 1 FROM tasks WHERE launch ->> 'attached' AND launch ->> 'stdin';

-- The task's status when the notice was created.
ALTER TABLE notices ADD COLUMN task_status TEXT;

-- 'declaration', 'operator' or 'schedule', for a job that is not enabled.
ALTER TABLE cron_jobs ADD COLUMN disabled_by TEXT;
-- The latest slot that has run or is recorded as not run, without its stagger.
ALTER TABLE cron_jobs ADD COLUMN last_slot INTEGER;

UPDATE cron_jobs SET last_slot = (SELECT max(slot) FROM (
    SELECT about ->> 'scheduledAt' AS slot FROM tasks WHERE pool = 'cron' AND source_id = cron_jobs.id
    UNION ALL SELECT last_slot FROM cron_gaps WHERE job_id = cron_jobs.id));
UPDATE cron_jobs SET disabled_by = iif(
    spec ->> '$.schedule.kind' = 'at' AND last_slot / 1000 = unixepoch(spec ->> '$.schedule.at'), 'schedule', 'operator')
    WHERE NOT enabled;

-- The job of each active run, as it was when the run was created.
CREATE TABLE cron_run_snapshots (
    task_id      INTEGER PRIMARY KEY,
    -- Of a flow, whose run has none of its own.
    surroundings INTEGER,
    -- Why the run may start no further attempt.
    stop_reason  TEXT,
    spec         TEXT NOT NULL
) STRICT;

INSERT INTO cron_run_snapshots SELECT t.id, iif(spec ->> '$.payload.kind' = 'flow', j.surroundings, NULL), NULL, spec
    FROM tasks t JOIN cron_jobs j ON j.id = t.source_id WHERE pool = 'cron' AND stage IS NOT NULL;
UPDATE surroundings SET tasks = tasks + (SELECT count(*) FROM cron_run_snapshots WHERE surroundings = surroundings.id);

-- A row stands for one retention, with the job's entries in `cron_gaps`.
CREATE TABLE removed_cron_jobs (
    id              TEXT PRIMARY KEY,
    name            TEXT NOT NULL,
    declaration_key TEXT UNIQUE,
    session_key     TEXT,
    last_slot       INTEGER,
    removed_at      INTEGER NOT NULL
) STRICT;

CREATE INDEX removed_cron_jobs_by_age ON removed_cron_jobs (removed_at);

-- Failures that have not been retried, by end time.
CREATE INDEX tasks_open_failures ON tasks (ended_at)
    WHERE (status = 'failed' OR status = 'timed_out' OR status = 'lost') AND facts ->> 'retriedBy' IS NULL;
