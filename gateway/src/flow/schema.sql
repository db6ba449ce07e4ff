
-- Mirrored flows are views of tasks, and have no row here.
CREATE TABLE flows (
    key                 INTEGER PRIMARY KEY AUTOINCREMENT,
    status              TEXT NOT NULL,
    revision            INTEGER NOT NULL,
    updated_at          INTEGER NOT NULL,
    cancel_requested_at INTEGER,
    ended_at            INTEGER,
    -- A FlowProgress.
    progress            TEXT NOT NULL,
    -- The columns from here on never change.
    id                  TEXT NOT NULL UNIQUE,
    run_id              TEXT NOT NULL UNIQUE,
    owner_key           TEXT NOT NULL,
    controller_id       TEXT NOT NULL,
    goal                TEXT NOT NULL,
    notify              TEXT NOT NULL,
    origin              TEXT,
    parent_task         INTEGER,
    created_at          INTEGER NOT NULL,
    -- For a workflow file: its directory and environment, and the options of its tasks.
    surroundings        INTEGER,
    settings            TEXT
) STRICT;

CREATE INDEX flows_by_status ON flows (status);
CREATE INDEX flows_by_owner ON flows (owner_key) WHERE owner_key != '';
CREATE INDEX flows_by_end ON flows (ended_at);
CREATE INDEX flows_by_parent ON flows (parent_task) WHERE parent_task IS NOT NULL;
CREATE INDEX flows_out_of_order ON flows (key) WHERE updated_at < created_at OR ended_at < updated_at;

CREATE TABLE flow_tasks (
    task_id INTEGER PRIMARY KEY,
    flow    INTEGER NOT NULL,
    active  INTEGER NOT NULL,
    step    TEXT
) STRICT;

CREATE INDEX flow_tasks_by_flow ON flow_tasks (flow, active);

-- One row for each run of a step, so that an advance touches only the steps that it concerns.
-- The row whose path is empty stands for the whole workflow.
CREATE TABLE flow_steps (
    flow     INTEGER NOT NULL,
    path     TEXT NOT NULL,
    status   TEXT NOT NULL,
    -- How many of its needs are not yet over.
    unmet    INTEGER NOT NULL,
    -- When its delay ends, its gate expires, or its group times out.
    due_at   INTEGER,
    facts    TEXT NOT NULL,
    -- The columns from here on never change.
    parent   TEXT,
    position INTEGER NOT NULL,
    node     INTEGER NOT NULL,
    kind     TEXT NOT NULL,
    needs    TEXT NOT NULL,
    PRIMARY KEY (flow, path)
) STRICT, WITHOUT ROWID;

CREATE INDEX flow_steps_by_parent ON flow_steps (flow, parent, position);
CREATE INDEX flow_steps_due ON flow_steps (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX flow_steps_delayed ON flow_steps (flow) WHERE status = 'delayed';

-- What is large is kept apart from the rows that change: definitions, arguments and results.
CREATE TABLE flow_values (
    flow INTEGER NOT NULL,
    path TEXT NOT NULL,
    role TEXT NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (flow, path, role)
) STRICT;

CREATE TABLE flow_gates (
    token TEXT NOT NULL UNIQUE,
    flow  INTEGER NOT NULL,
    path  TEXT NOT NULL,
    -- NULL once it is answered, expired or withdrawn.
    gate  TEXT
) STRICT;

CREATE INDEX flow_gates_by_flow ON flow_gates (flow);
CREATE INDEX flow_gates_open ON flow_gates (flow, path) WHERE gate IS NOT NULL;

-- Requests that were carried out, so that a repeat of one changes nothing.
CREATE TABLE flow_requests (
    flow       INTEGER NOT NULL,
    request_id TEXT NOT NULL,
    PRIMARY KEY (flow, request_id)
) STRICT, WITHOUT ROWID;
