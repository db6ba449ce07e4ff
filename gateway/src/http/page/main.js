// The page's loop: read the current view when the ledger or the address changes, and draw it.

import { currentVisit, href } from "./address.js";
import { call, follow, needsSignIn, NO_ANSWER, Refusal, session, sleep, TOKEN_KEY } from "./api.js";
import { create, h, patch } from "./dom.js";
import { dateTime } from "./format.js";
import { shell, signIn } from "./parts/shell.js";
import { steadily } from "./parts/steady.js";
import { code, empty, prose } from "./parts/widgets.js";
import { approvals } from "./views/approvals.js";
import { audit } from "./views/audit.js";
import { job, jobs } from "./views/cron.js";
import { flow, flows } from "./views/flows.js";
import { overview } from "./views/overview.js";
import { task } from "./views/task.js";
import { tasks } from "./views/tasks.js";
import { workers } from "./views/workers.js";

/** @type {Record<string, View | undefined>} A slash stands for an id. */
const VIEWS = {
  "": overview,
  tasks,
  "tasks/": task,
  flows,
  "flows/": flow,
  cron: jobs,
  "cron/": job,
  workers,
  approvals,
  audit,
};

const SHORTEST_REST_MS = 700;
const LONGEST_REST_MS = 4000;
/** A worker's silence changes nothing in the ledger, so no event tells of it. */
const IDLE_REFRESH_MS = 10_000;
/** A gateway whose ledger is blocked still writes to the stream, and answers no refresh. */
const SLOW_REFRESH_MS = 5000;

const root = document.body.appendChild(create(h("div.app")));
let leaving = new AbortController();
let visit = currentVisit(leaving.signal);
/** @type {{visit: Visit, glance: Glance, draw: Awaited<ReturnType<View>>, readAt: number} | undefined} */
let shown;
/** @type {Error | undefined} */
let failure;
let [lastAsked, lastShown] = [0, 0];
/** @type {number | undefined} When the oldest refresh without a result began. */
let pendingSince;

function describeStaleness() {
  const isSlow = pendingSince !== undefined && performance.now() - pendingSince > SLOW_REFRESH_MS;
  const cause =
    failure?.message ?? (session.connection === "offline" ? NO_ANSWER : isSlow && "The gateway is slow to answer.");
  return cause && `${cause} Trying again.${shown ? ` This page was last updated ${dateTime(shown.readAt)}.` : ""}`;
}

function draw() {
  if (!("rawJSON" in JSON)) {
    return patch(
      root,
      empty("This browser lacks JSON.rawJSON, without which the page would round numbers. Update it."),
    );
  }
  if (!session.token() || needsSignIn(failure)) {
    return patch(root, signIn(failure?.message));
  }
  const page = shown && h("div.page", { key: `${shown.visit.path}/${shown.visit.id}` }, shown.draw(shown.glance));
  steadily(() => patch(root, shell(visit.path, shown?.glance, describeStaleness(), page)));
  const waiting = shown ? shown.glance.approvals.length + shown.glance.gates.length : 0;
  document.title = `${waiting ? `(${waiting}) ` : ""}${root.querySelector("h1")?.textContent ?? "Loading"} · drover`;
}

/** @param {Visit} visit */
async function read(visit) {
  const view = VIEWS[visit.path + (visit.id && "/")];
  /** @type {(title: string, message: Content) => () => Content} */
  const instead = (title, message) => () => [h("h1", { tabindex: -1 }, title), h("div.card", {}, empty(message))];
  if (!view) return instead("Not found", "There is no such page.");
  return view(visit).catch((problem) => {
    if (!(problem instanceof Refusal && [400, 404].includes(problem.status))) throw problem;
    const filters = String(new URLSearchParams(visit.query));
    if (problem.status === 404 || visit.id || !filters) return instead("Not found", prose(problem.message));
    const plain = h("a", { href: href(visit.path) }, "Clear the filters");
    return instead("Unknown filter", ["This page cannot be filtered by ", code(filters), ". ", plain]);
  });
}

/** They are read at every refresh, so no further page is asked for once there are a thousand. */
async function readApprovals() {
  const page = await call("approval.list");
  while (page.more && page.approvals.length < 1000) {
    const { approvals, more } = await call("approval.list", { after: page.approvals.at(-1)?.approvalId });
    page.approvals.push(...approvals);
    page.more = more;
  }
  return page.approvals.toSorted((a, b) => a.expiresAt - b.expiresAt);
}

async function refresh() {
  if (!session.token()) return draw();
  const [asked, number, before] = [visit, ++lastAsked, shown?.visit];
  pendingSince ??= performance.now();
  const reading = Promise.all([read(asked), call("gateway.status"), readApprovals(), call("flow.gates")]);
  const outcome = await reading.catch((/** @type {Error} */ problem) => problem);
  if (asked !== visit || number < lastShown) return;
  lastShown = number;
  pendingSince = undefined;
  failure = outcome instanceof Error ? outcome : undefined;
  if (!(outcome instanceof Error)) {
    const [draw, status, approvals, { gates }] = outcome;
    // An upgraded gateway has a new page.
    if (shown && shown.glance.status.gateway.version !== status.gateway.version) location.reload();
    shown = { visit, glance: { status, approvals, gates }, draw, readAt: Date.now() };
  }
  draw();
  if (before && !failure && (before.path !== visit.path || before.id !== visit.id)) {
    root.querySelector("h1")?.focus();
    scrollTo(0, 0);
  }
}

let [isStale, isCatchingUp] = [false, false];

/** Merges changes, and rests for longer when reading is slow, so that a busy gateway is not slowed further. */
async function catchUp() {
  isStale = true;
  if (isCatchingUp) return;
  isCatchingUp = true;
  try {
    while (isStale && !document.hidden) {
      isStale = false;
      const began = performance.now();
      await refresh();
      await sleep(Math.min(LONGEST_REST_MS, SHORTEST_REST_MS + 10 * (performance.now() - began)));
    }
  } finally {
    isCatchingUp = false;
  }
}

function arrive() {
  const token = location.hash.match(/^#token=(.+)$/)?.[1];
  if (token) {
    session.signIn(token);
    history.replaceState(null, "", href(""));
    // The stream that is open belongs to the token before.
    if (lastAsked > 0) return location.reload();
  }
  leaving.abort();
  leaving = new AbortController();
  visit = currentVisit(leaving.signal);
  refresh();
}

addEventListener("hashchange", arrive);
addEventListener("refresh", refresh);
addEventListener("storage", (event) => event.key === TOKEN_KEY && location.reload());
arrive();
draw();
if (session.token()) {
  follow(() => {
    draw();
    catchUp();
  });
}
setInterval(catchUp, IDLE_REFRESH_MS);
setInterval(() => document.hidden || draw(), 1000);
