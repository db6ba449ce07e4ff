// The small pieces that every view is made of.

import { href, hrefOf } from "../address.js";
import { h } from "../dom.js";
import { compact, dateTime, relative, spaced } from "../format.js";
import { icon } from "./icons.js";

/** @typedef {import("./icons.js").IconName} Tone Both a colour and a shape, so that colour is never needed. */

/** @type {[Tone, string[]][]} */
const TONES = [
  ["good", ["succeeded", "ok", "online", "open"]],
  ["bad", ["failed", "error", "offline"]],
  ["late", ["timed_out", "missed", "warn"]],
  ["busy", ["running"]],
  ["held", ["waiting", "blocked", "paused", "draining"]],
  ["off", ["cancelled", "skipped", "disabled"]],
  ["unknown", ["lost"]],
];

/** @param {string} status Of a task, flow, step, run, worker or queue. */
export const toneOf = (status) => TONES.find(([, statuses]) => statuses.includes(status))?.[0] ?? "idle";

/** @param {string} status */
export const badge = (status) => h("span.badge", { class: toneOf(status) }, icon(toneOf(status)), spaced(status));

/** @param {number | undefined} time */
export const when = (time) => time !== undefined && h("time", { title: dateTime(time) }, relative(time));

/** @param {Content[]} content */
export const empty = (...content) => h("p.empty", {}, content);

/** @param {Content} content */
export const code = (content) => h("code", {}, content);

/** @param {string} text One of the gateway's sentences, in which commands stand between backticks. */
export const prose = (text) => text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? code(part) : part));

/** @param {unknown} value */
export const json = (value) => h("pre.block", { tabindex: 0 }, JSON.stringify(value, null, 2));

/** @param {string} id */
export const taskLink = (id) => h("a", { href: hrefOf("tasks", id) }, `#${id}`);

/** @param {string} id */
export const linkToFlow = (id) => h("a", { href: hrefOf("flows", id) }, id);

/**
 * @param {string} tone
 * @param {Content} content
 */
export const notice = (tone, content) => content && h("p.notice", { class: tone }, content);

/**
 * @param {Content} title
 * @param {Content} beside
 * @param {Content} [above]
 */
export function heading(title, beside, above) {
  const name = h("div", {}, above && h("div.crumbs", {}, above), h("h1", { tabindex: -1 }, title));
  return h("header.heading", {}, name, h("div.row", {}, beside));
}

/**
 * @param {string} title
 * @param {Content} beside
 * @param {Content[]} content
 */
export function card(title, beside, ...content) {
  const head = h("header", {}, h("h2", {}, title), h("div.row", {}, beside));
  return h("section.card", { "aria-label": title }, head, content);
}

/**
 * A column's classes: `wide` takes the spare room, `number` is set right, and `extra` is left out where room is short.
 * @template T
 * @param {T[]} items
 * @param {(item: T) => string} key
 * @param {[name: string, classes: string, cell: (item: T) => Content][]} columns
 * @param {Content} none
 */
export function table(items, key, columns, none) {
  if (items.length === 0) return empty(none);
  const names = columns.map(([name, classes]) => h("th", { class: classes, scope: "col" }, name));
  const cells = (/** @type {T} */ item) => columns.map(([, classes, cell]) => h("td", { class: classes }, cell(item)));
  const rows = items.map((item) => h("tr", { key: key(item) }, cells(item)));
  return h("table", {}, h("thead", {}, h("tr", {}, names)), h("tbody", {}, rows));
}

/**
 * A cell of one or two lines, each cut to fit.
 * @param {Content} first
 * @param {Content} second
 */
export const lines = (first, second) => [h("div.first", {}, first), second && h("div.second", {}, second)];

/** @param {[name: string, value: Content][]} pairs Those with no value are left out. */
export function facts(pairs) {
  const known = pairs.filter(([, value]) => value || value === 0);
  return h(
    "dl.facts",
    {},
    known.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))),
  );
}

/**
 * Links that set one part of the query, and go back to the first page.
 * @param {Visit} visit
 * @param {string} name
 * @param {[value: string, label: string, count?: number][]} choices
 */
export function tabs({ path, query }, name, choices) {
  const links = choices.map(([value, label, count]) => {
    const link = href(path, { ...query, from: undefined, [name]: value });
    const amount = count !== undefined && h("span.amount", {}, compact(count));
    return h("a", { href: link, "aria-current": (query[name] ?? "") === value }, label, amount);
  });
  return h("nav.tabs", { "aria-label": name }, links);
}

/**
 * @param {Visit} visit
 * @param {string | undefined} next Where the next page starts.
 */
export function pager({ path, query }, next) {
  const first = query.from && h("a.button", { href: href(path, { ...query, from: undefined }) }, "First page");
  const onward = next && h("a.button", { href: href(path, { ...query, from: next }) }, "Next page");
  return (first || onward) && h("footer.row", {}, first, onward);
}
