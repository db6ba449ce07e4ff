// Tasks wherever they are listed, and what can be done to them.

import { hrefOf } from "../address.js";
import { call, hasErrorCode } from "../api.js";
import { h } from "../dom.js";
import { duration, spaced } from "../format.js";
import { getPendingId, sendMutation } from "../mutations.js";
import { action, ask, field, reportResult, showWarning, toast } from "./actions.js";
import { icon } from "./icons.js";
import { verbatim } from "./verbatim.js";
import { badge, lines, prose, table, taskLink, when } from "./widgets.js";

/** Holds the tasks that were tracked or imported, which drover cannot start. */
const TRACKED_QUEUE = "tracked";
/** Cron runs that the gateway does itself, so that only their job can repeat them. */
const COMMANDLESS_KINDS = ["flow", "systemEvent"];
/** All submits share it, so that an edited form creates no second task while the outcome of the first is unknown. */
const SUBMIT_KEY = "task.submit";
/** Most tasks stop within this time, so that the reply to a cancel has the final status. */
export const CANCEL_HOLD_MS = 2000;

/** @param {Task} task */
export const titleOf = (task) => task.label ?? task.task;

/** @param {Attempt} attempt */
export function endingOf({ status, error, exitSignal, exitCode }) {
  return error ?? (status !== "succeeded" && (exitSignal ?? (exitCode !== undefined && `exit code ${exitCode}`)));
}

/** @param {Task} task */
function about(task) {
  const link = h(
    "a",
    { href: hrefOf("tasks", task.taskId), class: !task.label && !task.agentRun && "mono" },
    titleOf(task),
  );
  const state = task.endedAt
    ? endingOf(task)
    : task.waitingFor
      ? prose(`waiting for ${task.waitingFor}`)
      : task.progressSummary;
  const detail = state || (task.label && h("span.mono", {}, task.task));
  return lines(link, task.retriedBy ? ["retried by ", taskLink(task.retriedBy), detail && [" · ", detail]] : detail);
}

/**
 * @param {Task[]} tasks
 * @param {Content} none
 * @param {"Created" | "Ended"} time
 */
export function taskTable(tasks, none, time = "Created") {
  return table(
    tasks,
    (task) => task.taskId,
    [
      ["ID", "id extra", (task) => task.taskId],
      ["Status", "status", (task) => badge(task.status)],
      ["Task", "wide", about],
      ["Queue", "extra spare", (task) => task.queue],
      ["Runtime", "extra spare", (task) => task.runtime],
      ["Took", "number extra", duration],
      [time, "number", (task) => when(time === "Ended" ? task.endedAt : task.createdAt)],
    ],
    none,
  );
}

/** @param {Task} task */
function open(task) {
  location.hash = hrefOf("tasks", task.taskId);
}

/** @param {Record<string, string>} fields */
async function submitTask(fields) {
  const [label, queue] = [fields.label, fields.queue].map((value) => value.trim() || undefined);
  // A directory's name may end with a space. The gateway refuses such a name unless that directory exists.
  const workdir = fields.workdir.trim() ? fields.workdir : undefined;
  const request = { tasks: [{ command: fields.command }], options: { label, queue, workdir, scratch: !workdir } };
  const pendingId = getPendingId(SUBMIT_KEY);
  const { reply } = await sendMutation("the submit", "task.submit", request, SUBMIT_KEY).catch(async (problem) => {
    if (!pendingId || !hasErrorCode(problem, "conflict")) throw problem;
    const earlier = await call("task.show", { lookup: `${pendingId}:1` }).catch(() => Promise.reject(problem));
    throw new Error(
      `This was not submitted: the earlier submit, whose reply was lost, created task ${earlier.taskId}. ` +
        "Submit again to create another task.",
    );
  });
  if (reply.created === 0) {
    const labelNote = reply.task.label !== label && " Its label is unchanged.";
    showWarning(["No new task was created: an earlier submit created ", taskLink(reply.task.taskId), ".", labelNote]);
  }
  open(reply.task);
}

export function newTask() {
  const fields = [
    field("Command", "command", { rows: 3, required: true, class: "mono", placeholder: "make test" }),
    field("Directory", "workdir", { placeholder: "An absolute path, or empty for a fresh one" }),
    h("div.halves", {}, field("Label", "label"), field("Queue", "queue", { placeholder: "default" })),
  ];
  const show = () => ask({ title: "New task", verb: "Submit" }, fields, submitTask);
  return action([icon("add"), "New task"], show, "primary");
}

/** @param {Task} task */
const isTracked = (task) => task.queue === TRACKED_QUEUE && !task.workerId;

/**
 * The path of the workflow step that the task ran, if it ran one.
 * @param {Task} task
 */
export function getStepPath(task) {
  return task.parentFlowId && task.runtime !== "cron" && !isTracked(task) ? task.sourceId : undefined;
}

/**
 * A step runs again only with its flow, and a task that has a retry only through that one.
 * @param {Task} task
 */
export function canRetryTask(task) {
  const hasNoCommand = task.runtime === "cron" && COMMANDLESS_KINDS.includes(task.taskKind ?? "");
  return Boolean(task.endedAt) && !isTracked(task) && !hasNoCommand && !task.retriedBy && !getStepPath(task);
}

/** @param {string} lookup */
async function retryTask(lookup) {
  const { reply: retry, isRepeat } = await sendMutation(`the retry of task ${lookup}`, "task.retry", { lookup });
  const link = taskLink(retry.taskId);
  if (retry.retryOf !== lookup) {
    return showWarning([`Task ${lookup} was not retried: `, link, " is active with the same unique key."]);
  }
  if (isRepeat) reportResult(isRepeat, [`The retry of task ${lookup} is `, link, "."]);
  open(retry);
}

/** @param {string} lookup */
async function cancelTask(lookup) {
  const params = { lookup, holdMs: CANCEL_HOLD_MS };
  const { cancelled, reason } = (await sendMutation(`the cancel of task ${lookup}`, "task.cancel", params)).reply;
  if (!cancelled) showWarning(prose(`Task ${lookup} was not cancelled: ${reason}.`));
  else if (reason) toast(`The cancel of task ${lookup} is stored: ${reason}.`, "late");
  else toast(`Task ${lookup} is cancelled.`);
}

/** @param {Task} task */
export const describeStatus = (task) => [taskLink(task.taskId), ` (${spaced(task.status)})`];

/** @param {Task} task */
export function cancelOrRetry(task) {
  const lookup = task.taskId;
  // A lost task may still be running somewhere.
  const mayRun = !task.endedAt || (task.status === "lost" && !task.cancelRequestedAt);
  const wording = { title: `Cancel task ${lookup}?`, verb: "Cancel task", danger: true };
  const confirmCancel = () => ask(wording, h("pre.block", {}, verbatim(task.task)), () => cancelTask(lookup));
  return [
    mayRun && action("Cancel", confirmCancel, "danger"),
    canRetryTask(task) && action("Retry", () => retryTask(lookup)),
  ];
}
