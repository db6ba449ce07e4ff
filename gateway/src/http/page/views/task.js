// One task: its log, its timeline with each attempt, its record and its children.

import { href, hrefOf } from "../address.js";
import { call } from "../api.js";
import { h } from "../dom.js";
import { count, dateTime, duration, span, spaced } from "../format.js";
import { messageOf, toast } from "../parts/actions.js";
import { Log } from "../parts/log.js";
import { cancelOrRetry, endingOf, getStepPath, taskTable, titleOf } from "../parts/tasks.js";
import { verbatim } from "../parts/verbatim.js";
import {
  badge,
  card,
  code,
  facts,
  heading,
  linkToFlow,
  notice,
  prose,
  tabs,
  taskLink,
  toneOf,
  when,
} from "../parts/widgets.js";
import { approvalCard } from "./approvals.js";

const MOST_ATTEMPT_TABS = 8;

/** @param {Task} task */
function timeline(task) {
  const attempts = [...(task.attempts ?? []), task];
  /** @type {[time: number | undefined, status: string, what: string, detail?: Content][]} */
  const events = [
    [task.createdAt, "queued", "queued"],
    [task.approvedAt, "ok", "approved"],
  ];
  for (const attempt of attempts) {
    const which = attempts.length > 1 ? `attempt ${attempt.attempt} ` : "";
    const ending = [duration(attempt) && `after ${duration(attempt)}`, endingOf(attempt)].filter(Boolean).join(": ");
    events.push([attempt.startedAt, "running", `${which}started`, attempt.workerId && `on ${attempt.workerId}`]);
    if (attempt === task) events.push([task.cancelRequestedAt, "waiting", "cancel requested"]);
    events.push([attempt.endedAt, attempt.status, which + spaced(attempt.status), ending]);
  }
  const late = task.lateResult;
  if (late) events.push([late.endedAt, late.status, `late result: ${spaced(late.status)}`, endingOf(late)]);
  const items = events.map(([time, status, what, detail], index) => {
    if (time === undefined) return false;
    const at = h("time", { title: dateTime(time) }, index === 0 ? dateTime(time) : `+${span(time - task.createdAt)}`);
    return h("li", { class: toneOf(status) }, h("b", {}, what), at, detail && h("small", {}, detail));
  });
  return h("ol.timeline", {}, items);
}

/** @param {Task} task */
function record(task) {
  /** @type {(name: string, value: string | undefined) => Content} */
  const filter = (name, value) => value && h("a", { href: href("tasks", { [name]: value }) }, value);
  const job = task.runtime === "cron" && task.sourceId;
  return facts([
    ["Runtime", task.runtime],
    ["Agent", task.agentId],
    ["Tokens", task.usage?.totalTokens && count(task.usage.totalTokens)],
    ["Cost", task.usage?.cost && `${task.usage.cost} ${task.usage.currency ?? ""}`],
    ["Denied", task.denied?.map((action) => h("div", {}, code(action)))],
    ["Queue", filter("queue", task.queue)],
    ["Exit", task.exitSignal ?? task.exitCode],
    ["Directory", task.workdir && code(task.workdir)],
    ["Timeout", task.timeoutMs ? span(task.timeoutMs) : ""],
    ["Priority", task.priority],
    ["Session", filter("session", task.requesterSessionKey)],
    ["Its session", filter("session", task.childSessionKey)],
    ["Parent", task.parentTaskId && taskLink(task.parentTaskId)],
    ["Flow", task.parentFlowId && linkToFlow(task.parentFlowId)],
    ["Cron job", job && h("a", { href: hrefOf("cron", job) }, job)],
    ["Copy of", task.retryOf && taskLink(task.retryOf)],
    ["Retried by", task.retriedBy && taskLink(task.retriedBy)],
    ["After", task.after?.map((id) => [taskLink(id), " "])],
    ["Notices", `${spaced(task.notifyPolicy)}, ${task.deliveryError ?? spaced(task.deliveryStatus)}`],
    ["Pruned", when(task.cleanupAfter)],
    ["Run id", code(task.runId)],
    ["Former id", task.formerId && code(task.formerId)],
  ]);
}

/**
 * @param {Visit} visit
 * @param {Task} task
 */
function output(visit, task) {
  const attempt = Number(visit.query.attempt ?? task.attempt);
  const log = visit.keep(`log ${attempt}`, () => new Log(task.taskId, attempt, visit.signal));
  const numbers = [...(task.attempts ?? []), task].map((each) => each.attempt).slice(-MOST_ATTEMPT_TABS);
  /** @type {[string, string][]} */
  const choices = numbers.map((number) => [number === task.attempt ? "" : `${number}`, `attempt ${number}`]);
  const onclick = () => log.download().catch((problem) => toast(messageOf(problem), "bad"));
  const beside = [
    numbers.length > 1 && tabs({ ...visit, path: `tasks/${task.taskId}` }, "attempt", choices),
    h("button.button", { onclick }, "Download"),
  ];
  return card("Output", beside, h("pre.command", { tabindex: 0 }, verbatim(task.task)), log.element);
}

/**
 * Links to where a task without a Retry button is retried.
 * @param {Task} task
 */
function describeRetry(task) {
  if (task.retriedBy) return ["This task was retried by ", taskLink(task.retriedBy), "."];
  const path = getStepPath(task);
  if (!task.endedAt || !task.parentFlowId || !path) return false;
  const rule =
    task.status === "succeeded"
      ? "A step that succeeded does not run again."
      : "Only a retry of the flow can run it again.";
  return ["This task is step ", code(path), " of flow ", linkToFlow(task.parentFlowId), ". ", rule];
}

/** @type {View} */
export async function task(visit) {
  const task = await call("task.show", { lookup: visit.id });
  const children = await call("task.list", { parent: task.taskId, limit: 20 });
  const { answer } = task.agentRun && task.endedAt ? await call("agent.answer", { lookup: task.taskId }) : {};
  const allChildren = children.next && h("a", { href: href("tasks", { parent: task.taskId }) }, "All of them");

  return ({ approvals }) => {
    const requests = approvals.filter((approval) => approval.task.taskId === task.taskId);
    const crumbs = [h("a", { href: href("tasks") }, "Tasks"), ` / ${task.taskId}`];
    const took = h("span.muted", {}, duration(task));
    const main = [
      answer && card("Answer", "", h("pre.block", { tabindex: 0 }, answer)),
      output(visit, task),
      children.tasks.length > 0 && card("Children", allChildren, taskTable(children.tasks, "")),
    ];
    const side = [card("Timeline", "", timeline(task)), card("Record", "", record(task))];
    return [
      heading(titleOf(task), [took, badge(task.status), cancelOrRetry(task)], crumbs),
      requests.map(approvalCard),
      notice("idle", requests.length === 0 && task.waitingFor && prose(`Waiting for ${task.waitingFor}.`)),
      notice("busy", !task.endedAt && task.progressSummary),
      notice(toneOf(task.status), task.error),
      notice("idle", describeRetry(task)),
      h("div.split", { key: "split" }, h("div.stack", {}, main), h("div.stack", {}, side)),
    ];
  };
}
