// Cron jobs, with their next times and their recent runs.

import { href, hrefOf } from "../address.js";
import { call } from "../api.js";
import { h } from "../dom.js";
import { dateTime, span } from "../format.js";
import { sendMutation } from "../mutations.js";
import { action, reportResult, showWarning } from "../parts/actions.js";
import { describeStatus } from "../parts/tasks.js";
import {
  badge,
  card,
  code,
  empty,
  facts,
  heading,
  lines,
  notice,
  pager,
  prose,
  table,
  taskLink,
  toneOf,
  when,
} from "../parts/widgets.js";

const PAGE = 25;
const RUNS_IN_STRIP = 20;
/** Commands and flows have no default. */
const DEFAULT_AGENT_TIMEOUT_SECONDS = 3600;

/** @param {Job} job */
function scheduleOf({ schedule: { kind, at, everyMs, expr, tz } }) {
  if (expr) return [code(expr), tz && ` ${tz}`];
  return everyMs ? `every ${span(everyMs, 4)}` : at ? `once, at ${at}` : `at ${kind}`;
}

/** The shells of `is_of_sh_family` in the bus crate. */
const SH_FAMILY = /(^|\/)(sh|bash|dash|zsh|ksh|mksh|ash)$/;

/** @param {Job} job */
function workOf({ payload: { argv = [], text, message, files } }) {
  if (files) return `flow ${files[0].path}`;
  const isShellLine = argv.length === 3 && SH_FAMILY.test(argv[0]) && argv[1] === "-c";
  return text ?? message ?? (isShellLine ? argv[2] : argv.join(" "));
}

/** @param {Job} job */
function describeTimeout({ payload: { kind, timeoutSeconds } }) {
  const seconds = timeoutSeconds ?? (kind === "agentTurn" ? DEFAULT_AGENT_TIMEOUT_SECONDS : 0);
  return kind !== "systemEvent" && (seconds > 0 ? span(seconds * 1000, 4) : "none");
}

/** @param {Run} run */
const timeOf = (run) => run.runAtMs ?? run.scheduledAt ?? run.ts;

/** @param {Run[]} runs Newest first. */
function strip(runs) {
  const marks = runs.slice(0, RUNS_IN_STRIP).map((run) => {
    const title = `${run.status}, ${dateTime(timeOf(run))}`;
    return h("a", { class: toneOf(run.status), title, href: run.taskId && hrefOf("tasks", run.taskId), tabindex: -1 });
  });
  return h("span.strip", {}, Array(RUNS_IN_STRIP - marks.length).fill(h("a")), marks.reverse());
}

/** @param {Job} job */
function buttons(job) {
  const toggle = async () => {
    const params = { job: job.id, enabled: !job.enabled };
    const { reply } = await sendMutation(`the change to job ${job.name}`, "cron.enable", params);
    for (const warning of reply.warnings ?? []) showWarning([`${job.name}: `, prose(warning)]);
  };
  const run = async () => {
    const { reply, isRepeat } = await sendMutation(`the run of job ${job.name}`, "cron.run", { job: job.id });
    reportResult(isRepeat, [`The run of ${job.name} is task `, describeStatus(reply), "."]);
  };
  return [action(job.enabled ? "Disable" : "Enable", toggle), action("Run now", run)];
}

/** @type {View} */
export async function jobs(visit) {
  const { jobs: all, more } = await call("cron.list", { all: true, after: visit.query.from });
  const page = all.slice(0, PAGE);
  /** @type {Map<string, {mark: string, runs: Run[]}>} A job's runs are read again only when its state has moved. */
  const known = visit.keep("runs", () => new Map());
  /** @param {Job} job */
  const readRuns = async ({ id, status, state }) => {
    const mark = JSON.stringify([status, state]);
    // The state describes only the oldest active run, so it misses changes of the others.
    const hasActiveRun = (state.runningAtMs ?? state.queuedAtMs) !== undefined;
    if (!hasActiveRun && known.get(id)?.mark === mark) return;
    known.set(id, { mark, runs: (await call("cron.runs", { job: id, limit: RUNS_IN_STRIP })).entries });
  };
  await Promise.allSettled(page.map(readRuns));
  const byName = page.toSorted((a, b) => a.name.localeCompare(b.name));

  return () => {
    const list = table(
      byName,
      (job) => job.id,
      [
        ["Status", "status", (job) => badge(job.status)],
        [
          "Job",
          "wide",
          (job) => lines(h("a", { href: hrefOf("cron", job.id) }, job.name), h("span.mono", {}, workOf(job))),
        ],
        ["Schedule", "extra spare", scheduleOf],
        ["Recent runs", "strips", (job) => strip(known.get(job.id)?.runs ?? [])],
        ["Next", "number", (job) => when(job.state.nextRunAtMs)],
        ["", "number extra", buttons],
      ],
      ["No jobs yet. ", code("drover cron add"), " makes one."],
    );
    return [
      heading("Cron", ""),
      h("section.card", {}, list, pager(visit, more || all.length > PAGE ? page.at(-1)?.id : undefined)),
    ];
  };
}

/** @param {Run[]} runs */
function runTable(runs) {
  const result = (/** @type {Run} */ run) => run.error ?? run.reason ?? run.summary?.trim().split("\n").at(-1);
  return table(
    runs,
    (run) => run.taskId ?? `at ${run.ts}`,
    [
      ["Status", "status", (run) => badge(run.status)],
      ["Task", "", (run) => run.taskId && taskLink(run.taskId)],
      ["Result", "wide", (run) => lines(result(run), "")],
      ["Took", "number extra", (run) => run.durationMs !== undefined && span(run.durationMs)],
      ["When", "number", (run) => when(timeOf(run))],
    ],
    "It has not run yet.",
  );
}

/** @type {View} */
export async function job({ id }) {
  const [job, { entries }] = await Promise.all([call("cron.show", { job: id }), call("cron.runs", { job: id })]);
  const { nextRunAtMs, laterRunsAtMs = [], lastRunStatus, lastError } = job.state;
  const next = nextRunAtMs === undefined ? [] : [nextRunAtMs, ...laterRunsAtMs];
  const definition = facts([
    ["Schedule", scheduleOf(job)],
    ["Does", code(workOf(job))],
    ["Arguments", job.payload.args && code(JSON.stringify(job.payload.args))],
    ["About", job.description],
    ["Directory", job.payload.cwd && code(job.payload.cwd)],
    ["Queue", job.queue],
    ["Timeout", describeTimeout(job)],
    ["Missed slots", job.missed],
    ["Overlap", job.overlap],
  ]);
  return () => {
    const times = next.map((time) => h("li.idle", {}, h("b", {}, dateTime(time)), when(time)));
    const side = [
      card("Next", "", next.length > 0 ? h("ol.timeline", {}, times) : empty("No run is planned.")),
      card("Definition", "", definition),
    ];
    return [
      heading(job.name, [badge(job.status), buttons(job)], [h("a", { href: href("cron") }, "Cron"), ` / ${job.id}`]),
      notice("bad", lastRunStatus !== "skipped" && lastError),
      h("div.split", {}, card("Runs", strip(entries), runTable(entries)), h("div.stack", {}, side)),
    ];
  };
}
