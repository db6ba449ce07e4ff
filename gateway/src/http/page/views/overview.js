// The first page: what is going on, how much has been done, and what went wrong.

import { href } from "../address.js";
import { call } from "../api.js";
import { h } from "../dom.js";
import { compact, count, sum } from "../format.js";
import { chart } from "../parts/chart.js";
import { newTask, taskTable } from "../parts/tasks.js";
import { card, heading, notice, prose, tabs } from "../parts/widgets.js";

const RANGES = [
  { value: "", label: "hour", each: "a minute", stepMinutes: 1, steps: 60 },
  { value: "day", label: "24 hours", each: "in 30 minutes", stepMinutes: 30, steps: 48 },
  { value: "week", label: "7 days", each: "in 3 hours", stepMinutes: 180, steps: 56 },
];
const FAILURES = ["failed", "timed_out", "lost"];
const ROWS = 6;

/**
 * @param {string} label
 * @param {string} link
 * @param {number} value
 * @param {string} note
 * @param {string | false} tone
 */
function figure(label, link, value, note, tone) {
  const number = h("b", { title: count(value) }, compact(value));
  return h("a.figure.card", { href: link, class: tone }, h("span", {}, label), number, h("small", {}, note));
}

/** @param {Glance} glance */
function alerts({ status, approvals, gates }) {
  const waiting = approvals.length + gates.length;
  const review = h("a", { href: href("approvals") }, "Review");
  return [
    notice("held", status.restore && prose("Work has been paused since a restore. `drover resume` lets it go on.")),
    status.workers.length === 0 && notice("bad", prose("No worker is online. `drover up` starts one.")),
    waiting > 0 && notice("held", [waiting > 1 ? `${waiting} requests wait` : "A request waits", " for you. ", review]),
  ];
}

/** @type {View} */
export async function overview(visit) {
  const { label, each, stepMinutes, steps } = RANGES.find(({ value }) => value === visit.query.range) ?? RANGES[0];
  const [activity, latest, failures] = await Promise.all([
    call("task.activity", { stepMinutes, steps }),
    call("task.list", { limit: ROWS }),
    call("task.list", { openFailures: true, limit: ROWS }),
  ]);
  const [good, bad] = [sum(activity.ended.succeeded), sum(FAILURES.flatMap((status) => activity.ended[status]))];
  const share =
    bad > 0 ? `${((100 * bad) / (good + bad)).toPrecision(3)}% in the last ${label}` : `in the last ${label}`;
  const withStatus = (/** @type {string} */ status) => href("tasks", { status });

  return (glance) => {
    const { workers, tasks } = glance.status;
    const slots = `${count(sum(workers.map((worker) => worker.slots)))} slots online`;
    const figures = [
      figure("Running", withStatus("running"), tasks.byStatus.running, "now", "busy"),
      figure("Queued", withStatus("queued"), tasks.byStatus.queued, "not yet started", "idle"),
      figure("Succeeded", withStatus("succeeded"), good, `in the last ${label}`, "good"),
      figure("Failures", withStatus("failed"), bad, share, "bad"),
      figure("Workers", href("workers"), workers.length, slots, false),
    ];
    const unit = h("small", {}, `tasks ${each}`);
    const none = prose("No tasks yet. Try `drover run -- echo hello`");
    return [
      heading("Overview", [
        tabs(
          visit,
          "range",
          RANGES.map(({ value, label }) => [value, label]),
        ),
        newTask(),
      ]),
      alerts(glance),
      h("div.figures", {}, figures),
      h(
        "div.halves",
        {},
        card("Throughput", unit, chart(activity, ["succeeded", ...FAILURES, "cancelled"])),
        card("Failures", unit, chart(activity, FAILURES)),
        card("Latest tasks", h("a", { href: href("tasks") }, "All tasks"), taskTable(latest.tasks, none)),
        card("Latest failures", "", taskTable(failures.tasks, "No open failures.", "Ended")),
      ),
    ];
  };
}
