// Workers, and the queues that they take from.

import { href } from "../address.js";
import { call } from "../api.js";
import { h } from "../dom.js";
import { count } from "../format.js";
import { sendMutation } from "../mutations.js";
import { action } from "../parts/actions.js";
import { badge, card, code, heading, lines, table, when } from "../parts/widgets.js";

/** @param {DroverWorker} worker */
function load({ load, slots }) {
  const bar = h("span.meter", {}, h("i.busy", { style: { width: `${Math.min(100, (100 * load) / slots)}%` } }));
  return [bar, `${load} / ${slots}`];
}

/** @param {DroverWorker[]} workers */
function workerTable(workers) {
  /** @param {DroverWorker} worker */
  const drain = ({ id, draining }) => {
    const send = () => sendMutation(`the change to worker ${id}`, "worker.drain", { worker: id, draining: !draining });
    return action(draining ? "Resume" : "Drain", send);
  };
  return table(
    workers,
    (worker) => worker.id,
    [
      ["State", "status", ({ online, draining }) => badge(!online ? "offline" : draining ? "draining" : "online")],
      ["Worker", "wide", ({ id, host, version }) => lines(id, `${host} · drover ${version}`)],
      ["Queues", "extra", (worker) => worker.queues.join(", ") || "all unreserved"],
      ["Tasks / slots", "number", load],
      ["Heard", "number extra", (worker) => when(worker.lastHeartbeatAt)],
      ["", "number", drain],
    ],
    ["No worker has joined. ", code("drover worker"), " starts one."],
  );
}

/** @param {Queue} queue */
function describeLimit({ limit, overriddenLimit }) {
  return [limit ?? "none", overriddenLimit !== undefined && ` (overrides ${overriddenLimit} of config.toml)`];
}

/** @param {Queue[]} queues */
function queueTable(queues) {
  /** @param {Queue} queue */
  const pause = ({ name, paused }) => {
    const send = () => sendMutation(`the change to queue ${name}`, "queue.set", { name, paused: !paused });
    return action(paused ? "Resume" : "Pause", send);
  };
  return table(
    queues,
    (queue) => queue.name,
    [
      ["State", "status", (queue) => badge(queue.paused ? "paused" : "open")],
      ["Queue", "wide", ({ name }) => lines(h("a", { href: href("tasks", { queue: name }) }, name), "")],
      ["Queued", "number", (queue) => count(queue.queued)],
      ["Running", "number extra", (queue) => count(queue.running)],
      ["Limit", "number extra", describeLimit],
      ["", "number", pause],
    ],
    "",
  );
}

/** @type {View} */
export async function workers() {
  const [{ workers }, { queues }] = await Promise.all([call("worker.list"), call("queue.list")]);
  return () => [
    heading("Workers and queues", ""),
    card("Workers", "", workerTable(workers)),
    card("Queues", "", queueTable(queues)),
  ];
}
