// The audit's findings, each with what clears it.

import { hrefOf } from "../address.js";
import { call } from "../api.js";
import { h } from "../dom.js";
import { count, span, spaced } from "../format.js";
import { sendMutation } from "../mutations.js";
import { action } from "../parts/actions.js";
import { titleOf } from "../parts/tasks.js";
import { badge, code, heading, lines, prose, table } from "../parts/widgets.js";

const MOST_SHOWN = 200;

/** @param {Finding} finding */
function about({ task, flow, token, code: problem, detail, remedy }) {
  const link = h(
    "a",
    { href: hrefOf(task ? "tasks" : "flows", token) },
    task ? `#${token} ${titleOf(task)}` : flow?.goal,
  );
  return [lines([h("b", {}, spaced(problem)), " ", link], ""), h("div.muted", {}, prose(detail)), code(remedy)];
}

/** @param {Finding} finding */
function dismiss({ token, dismissible }) {
  const send = () => sendMutation(`the dismissal of task ${token}`, "task.dismiss", { lookup: token });
  return dismissible && action("Dismiss", send);
}

/** @type {View} */
export async function audit() {
  const report = await call("task.audit", { limit: MOST_SHOWN });
  const list = table(
    report.findings,
    (finding) => `${finding.kind} ${finding.token} ${finding.code}`,
    [
      ["Severity", "status", (finding) => badge(finding.severity)],
      ["Finding", "wide", about],
      ["Age", "number extra", (finding) => span(finding.ageMs)],
      ["", "number", dismiss],
    ],
    "No findings. Nothing is stuck, lost or undelivered.",
  );
  const rest = report.count > MOST_SHOWN && h("footer.row", {}, `The first ${MOST_SHOWN} of ${count(report.count)}`);
  return () => [heading("Audit", ""), h("section.card", {}, list, rest)];
}
