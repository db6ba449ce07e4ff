// Flows, and one flow with its graph, its questions and its steps.

import { href, hrefOf } from "../address.js";
import { call } from "../api.js";
import { h } from "../dom.js";
import { count, dateTime, duration, spaced } from "../format.js";
import { sendMutation } from "../mutations.js";
import { action, ask, reportResult, showWarning, toast } from "../parts/actions.js";
import { graph, revealCurrentStep } from "../parts/graph.js";
import { layOut, mostTelling } from "../parts/layout.js";
import { CANCEL_HOLD_MS, canRetryTask, taskTable } from "../parts/tasks.js";
import {
  badge,
  card,
  code,
  facts,
  heading,
  json,
  lines,
  notice,
  pager,
  prose,
  table,
  tabs,
  toneOf,
  when,
} from "../parts/widgets.js";
import { approvalCard, gateCard } from "./approvals.js";

const STATUSES = ["running", "waiting", "blocked", "queued", "succeeded", "failed", "cancelled", "lost"];
/** A flow with any other controller can be run again by that controller alone. */
const FILE_CONTROLLER = "drover/workflow";
const MOST_ROWS = 250;

/** @param {Flow} flow */
const took = (flow) => duration({ startedAt: flow.createdAt, endedAt: flow.endedAt });

/** @param {Flow} flow */
function outcomes({ taskSummary: { total, byStatus } }) {
  const parts = Object.entries(byStatus).filter(([, tasks]) => tasks > 0);
  const title = parts.map(([status, tasks]) => `${tasks} ${spaced(status)}`).join(", ");
  const bars = parts.map(([status, tasks]) =>
    h("i", { class: toneOf(status), style: { width: `${(100 * tasks) / total}%` } }),
  );
  return [h("span.meter", { title }, bars), count(total)];
}

/** @type {View} */
export async function flows(visit) {
  const { flows, nextCursor } = await call("flow.list", { status: visit.query.status, cursor: visit.query.from });
  /** @param {Flow} flow */
  const about = (flow) => {
    const state = flow.error ?? flow.blockedSummary ?? (!flow.endedAt && flow.currentStep && `at ${flow.currentStep}`);
    return lines(h("a", { href: hrefOf("flows", flow.flowId) }, flow.goal), state);
  };
  return () => {
    const list = table(
      flows,
      (flow) => flow.flowId,
      [
        ["ID", "id extra", (flow) => flow.flowId],
        ["Status", "status", (flow) => badge(flow.status)],
        ["Flow", "wide", about],
        ["Tasks", "extra", outcomes],
        ["Took", "number extra", took],
        ["Created", "number", (flow) => when(flow.createdAt)],
      ],
      visit.query.status ? "No flow matches." : ["No flows yet. ", code("drover flow run FILE"), " starts one."],
    );
    return [
      heading("Flows", ""),
      tabs(
        visit,
        "status",
        ["", ...STATUSES].map((status) => [status, status || "all"]),
      ),
      h("section.card", {}, list, pager(visit, nextCursor)),
    ];
  };
}

/** @param {Step[]} steps */
function stepTable(steps) {
  /** @param {Step} step */
  const about = ({ id, taskId, error, approvedBy }) => {
    return lines(
      taskId ? h("a", { href: hrefOf("tasks", taskId) }, id) : id,
      error ?? (approvedBy && `approved by ${approvedBy}`),
    );
  };
  const list = table(
    mostTelling(steps, MOST_ROWS),
    (step) => step.id,
    [
      ["Status", "status", (step) => badge(step.status)],
      ["Step", "wide", about],
      ["Kind", "extra", (step) => spaced(step.kind)],
      ["Attempts", "number extra", (step) => step.attempt],
      ["Took", "number", duration],
    ],
    "",
  );
  const rest = `${MOST_ROWS} of ${count(steps.length)} steps. \`drover flow show\` lists them all.`;
  return [list, steps.length > MOST_ROWS && h("footer.row", {}, h("span", {}, prose(rest)))];
}

/** @param {string} lookup */
async function cancelFlow(lookup) {
  const params = { lookup, holdMs: CANCEL_HOLD_MS };
  const { cancelled, reason, flow } = (await sendMutation(`the cancel of flow ${lookup}`, "flow.cancel", params)).reply;
  if (cancelled) toast(`Flow ${lookup} is cancelled.`);
  else if (flow.endedAt) showWarning(prose(`Flow ${lookup} was not cancelled: ${reason}.`));
  else toast(`Flow ${lookup} is still ${flow.status}: ${reason}.`, "late");
}

/** @param {string} lookup */
async function retryFlow(lookup) {
  const { reply, isRepeat } = await sendMutation(`the retry of flow ${lookup}`, "flow.retry", { lookup });
  reportResult(isRepeat, `Flow ${lookup} was retried (${reply.status}).`);
}

/** @param {Flow} flow */
function cancelOrRetry({ flowId: lookup, goal, status, endedAt, controllerId, syncMode, tasks }) {
  const wording = { title: `Cancel flow ${lookup}?`, verb: "Cancel flow", danger: true };
  const cancel = () => ask(wording, h("pre.block", {}, goal), () => cancelFlow(lookup));
  if (!endedAt) return action("Cancel", cancel, "danger");
  const isRepeatable = syncMode === "task_mirrored" ? tasks.every(canRetryTask) : controllerId === FILE_CONTROLLER;
  return isRepeatable && ["failed", "lost"].includes(status) && action("Retry", () => retryFlow(lookup));
}

/** @type {View} */
export async function flow(visit) {
  const flow = await call("flow.show", { lookup: visit.id });
  const layout = flow.steps && layOut(flow.steps);
  const record = facts([
    ["Created", dateTime(flow.createdAt)],
    ["At step", !flow.endedAt && flow.currentStep],
    ["Session", flow.ownerKey],
    ["Controller", flow.controllerId],
    ["Run id", code(flow.runId)],
  ]);
  const side = [
    card("Record", "", record),
    flow.stateJson !== undefined && card("State", "", json(flow.stateJson)),
    !!flow.output?.length && card("Result", "", json(flow.output)),
  ];
  return ({ approvals }) => {
    visit.keep("revealed", () => requestAnimationFrame(revealCurrentStep));
    const crumbs = [h("a", { href: href("flows") }, "Flows"), ` / ${flow.flowId}`];
    const work = flow.steps
      ? card("Steps", "", stepTable(flow.steps))
      : card("Tasks", "", taskTable(flow.tasks, "It has no tasks."));
    const canvas = layout && h("div.canvas", { tabindex: 0, role: "group", "aria-label": "Graph" }, graph(layout));
    return [
      heading(flow.goal, [h("span.muted", {}, took(flow)), badge(flow.status), cancelOrRetry(flow)], crumbs),
      notice(toneOf(flow.status), flow.error ?? flow.blockedSummary),
      canvas && h("section.card", {}, canvas),
      approvals.filter(({ task }) => task.parentFlowId === flow.flowId).map(approvalCard),
      flow.gates?.map(gateCard) ?? [],
      h("div.split", { key: "split" }, work, h("div.stack", {}, side)),
    ];
  };
}
