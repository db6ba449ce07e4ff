// Everything that waits for a person: commands, agents' requests, and flows' questions.

import { hasErrorCode } from "../api.js";
import { h } from "../dom.js";
import { parseExactJson } from "../json.js";
import { listPendingKeys, sendMutation } from "../mutations.js";
import { action, ask, field, reportResult, showWarning } from "../parts/actions.js";
import { describeStatus } from "../parts/tasks.js";
import { verbatim } from "../parts/verbatim.js";
import { card, code, empty, facts, heading, json, linkToFlow, taskLink, when } from "../parts/widgets.js";

const MOST_SHOWN = 50;

/**
 * The buttons come last, so that whoever reaches them has passed all that they decide on.
 * @param {string} key
 * @param {string} title
 * @param {Content[]} buttons
 * @param {Content[]} content
 */
function request(key, title, buttons, ...content) {
  return h("div.request", { key }, card(title, "", content, buttons.some(Boolean) && h("footer.row", {}, buttons)));
}

/** @param {string} text */
const whole = (text) => h("pre.block.whole", {}, verbatim(text));

/** @param {Approval} approval */
export function approvalCard({ approvalId, command, elevated, env, expiresAt, task }) {
  const requestId = task.permission?.requestId;
  const decide = (/** @type {boolean} */ allow) => async () => {
    const subject = `the ${allow ? "approval" : "denial"} of task ${approvalId}`;
    const { reply, isRepeat } = await sendMutation(subject, "approval.decide", {
      lookup: approvalId,
      requestId,
      allow,
    });
    if (isRepeat) reportResult(isRepeat, [allow ? "Allowed: " : "Denied: ", describeStatus(reply)]);
  };
  const buttons = [action("Deny", decide(false), "danger"), action("Allow", decide(true), "primary")];
  const details = facts([
    ["Task", taskLink(task.taskId)],
    ["Label", task.label],
    ["Directory", task.workdir],
    ["Sets", env.join(", ")],
    ["Elevated", elevated && "yes, outside the sandbox"],
    ["Session", task.requesterSessionKey],
    ["Expires", when(expiresAt)],
  ]);
  return request(
    `${approvalId} ${requestId}`,
    requestId ? `The agent of task ${task.taskId} asks to do this` : `Task ${task.taskId} asks to run this`,
    buttons,
    whole(command),
    details,
  );
}

/**
 * Each distinct answer has a request id of its own, or the gateway would take a changed one for a repeat.
 * @param {Gate} gate
 * @param {{approve: boolean, by?: string, response?: unknown}} answer
 */
async function sendAnswer({ token, flowId, step }, answer) {
  const keyPrefix = `flow.answer ${token} `;
  /** @param {string} key */
  const send = (key) => sendMutation(`the answer to flow ${flowId}`, "flow.answer", { lookup: token, ...answer }, key);
  const gateName = ["step ", code(step), " of flow ", linkToFlow(flowId)];
  try {
    const { isRepeat } = await send(keyPrefix + JSON.stringify(answer));
    if (isRepeat) reportResult(isRepeat, ["The answer to ", gateName, " is recorded."]);
  } catch (problem) {
    if (!hasErrorCode(problem, "conflict")) throw problem;
    // The token is used, so a request changes nothing, and succeeds only with the id of the answer that used it.
    for (const key of listPendingKeys(keyPrefix)) {
      if (!(await send(key).catch(() => false))) continue;
      const { approve, response } = /** @type {typeof answer} */ (parseExactJson(key.slice(keyPrefix.length)));
      const recorded = response === undefined ? (approve ? "approved" : "rejected") : code(JSON.stringify(response));
      showWarning(["This answer was not recorded: ", gateName, " has your earlier one: ", recorded]);
      return;
    }
    throw problem;
  }
}

/**
 * @param {Gate} gate
 * @param {boolean} approve
 */
function answer(gate, approve) {
  const needsName = Boolean(gate.requiredApprover || gate.requireDifferentApprover);
  const needsInput = approve && gate.kind === "input";
  if (approve && !needsName && !needsInput) return sendAnswer(gate, { approve });
  const value = gate.defaults === undefined ? "" : JSON.stringify(gate.defaults, null, 2);
  const fields = [
    h("p", {}, approve ? gate.prompt : "This cancels the whole flow."),
    needsInput && [
      json(gate.responseSchema),
      field("Your answer, as JSON", "response", { rows: 5, required: true, class: "mono", value }),
    ],
    needsName && field("Your name", "by", { required: true }),
  ];
  const verb = approve ? (needsInput ? "Answer" : "Approve") : "Reject";
  return ask({ title: `${verb} ${gate.step}`, verb, danger: !approve }, fields, async ({ by, response }) => {
    await sendAnswer(gate, { approve, by, response: needsInput ? parseExactJson(response) : undefined });
  });
}

/** @param {Gate} gate */
export function gateCard(gate) {
  const buttons = [
    action("Reject", () => answer(gate, false), "danger"),
    action(gate.kind === "input" ? "Answer" : "Approve", () => answer(gate, true), "primary"),
  ];
  const items = !!gate.items?.length && whole(JSON.stringify(gate.items, null, 2));
  const inFull = items && h("details", {}, h("summary", {}, "The items in full"), items);
  const subject = gate.preview ? [whole(gate.preview), inFull] : items;
  const details = facts([
    ["Flow", linkToFlow(gate.flowId)],
    ["Step", gate.step],
    ["Approver", gate.requiredApprover],
    ["Expires", when(gate.expiresAt)],
  ]);
  return request(gate.token, gate.prompt, buttons, subject, details);
}

/** @type {View} */
export async function approvals() {
  return ({ approvals, gates }) => [
    heading("Approvals", ""),
    approvals.length + gates.length === 0 && h("div.card", {}, empty("Nothing waits for approval.")),
    approvals.slice(0, MOST_SHOWN).map(approvalCard),
    gates.slice(0, MOST_SHOWN).map(gateCard),
    Math.max(approvals.length, gates.length) > MOST_SHOWN && empty("More follow as these are answered."),
  ];
}
