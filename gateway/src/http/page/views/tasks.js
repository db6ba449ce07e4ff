// The list of tasks, with its filters and its search.

import { href } from "../address.js";
import { call } from "../api.js";
import { h } from "../dom.js";
import { spaced } from "../format.js";
import { icon } from "../parts/icons.js";
import { TaskSearch } from "../parts/search.js";
import { newTask, taskTable } from "../parts/tasks.js";
import { heading, pager, tabs } from "../parts/widgets.js";

const STATUSES = ["running", "queued", "succeeded", "failed", "timed_out", "cancelled", "lost"];
const RUNTIMES = ["cli", "cron", "subagent", "acp"];
const PAGE = 50;
const TYPING_PAUSE_MS = 200;

/** @type {ReturnType<typeof setTimeout> | undefined} */
let typing;
addEventListener("hashchange", () => clearTimeout(typing));

/** @param {Visit} visit */
function filtersOf({ query: { status, runtime, queue, session, parent, search } }) {
  return { status, runtime, queue, session, parent, search, limit: PAGE };
}

/**
 * The task whose id is the search text, if it passes the other filters.
 * @param {Visit} visit
 */
async function findTaskById(visit) {
  const id = visit.query.search?.trim().match(/^#?0*([1-9]\d{0,17})$/)?.[1];
  if (!id || visit.query.from) return [];
  return (await call("task.list", { ...filtersOf(visit), search: undefined, ids: [id] })).tasks;
}

/**
 * @param {Visit} visit
 * @param {string[]} queues
 */
function toolbar({ path, query }, queues) {
  /** @type {(name: string, value: string) => string} */
  const changed = (name, value) => href(path, { ...query, from: undefined, [name]: value });
  /** @param {{target: HTMLInputElement}} event */
  const oninput = ({ target }) => {
    clearTimeout(typing);
    typing = setTimeout(() => location.replace(changed("search", target.value)), TYPING_PAUSE_MS);
  };
  /** @type {(name: string, values: string[]) => Content} */
  const select = (name, values) => {
    const onchange = (/** @type {{target: HTMLSelectElement}} */ { target }) =>
      (location.hash = changed(name, target.value));
    const known = [...new Set([...values, query[name] ?? ""])].filter(Boolean);
    const options = known.map((value) => h("option", { key: value, value }, value));
    const all = h("option", { value: "" }, `Any ${name}`);
    return h("select", { "aria-label": name, value: query[name] ?? "", onchange }, all, options);
  };
  const words = { "aria-label": "Search", placeholder: "Search commands, labels, errors and ids" };
  const search = h("input", { id: "search", type: "search", value: query.search, oninput, ...words });
  const chips = ["session", "parent"].map((name) => {
    return query[name] && h("a.button", { href: changed(name, "") }, `${name}: ${query[name]} ×`);
  });
  const box = h("label.search", {}, icon("search"), search, h("kbd", {}, "/"));
  return h("div.toolbar", {}, box, select("runtime", RUNTIMES), select("queue", queues), chips);
}

/** @type {View} */
export async function tasks(visit) {
  const { search, from, queue, runtime, session, parent } = visit.query;
  const params = { ...filtersOf(visit), before: from };
  const scan = search || queue ? visit.keep("search", () => new TaskSearch(params, visit.signal)) : undefined;
  const [page, { queues }, named] = await Promise.all([
    scan?.readPage() ?? call("task.list", params),
    call("queue.list"),
    findTaskById(visit),
  ]);

  return ({ status: { tasks: all } }) => {
    const shown = [...new Map([...named, ...page.tasks].map((task) => [task.taskId, task])).values()];
    const isCounted = !(search || queue || runtime || session || parent);
    /** @type {Parameters<typeof tabs>[2]} */
    const statuses = STATUSES.map((status) => [status, spaced(status), isCounted ? all.byStatus[status] : undefined]);
    const progress = scan?.isIncomplete(page) && `Searching back from task ${page.next}…`;
    const list = taskTable(shown, progress || (all.total > 0 ? "No task matches." : "No tasks yet."));
    const foot = progress ? shown.length > 0 && h("footer.row", {}, progress) : pager(visit, page.next);
    return [
      heading("Tasks", newTask()),
      tabs(visit, "status", [["", "all", isCounted ? all.total : undefined], ...statuses]),
      h(
        "section.card",
        {},
        toolbar(
          visit,
          queues.map(({ name }) => name),
        ),
        list,
        foot,
      ),
    ];
  };
}
