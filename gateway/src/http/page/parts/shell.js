// The frame around every view: navigation, the connection's state, the theme, shortcuts, and signing in.

import { href } from "../address.js";
import { session } from "../api.js";
import { h } from "../dom.js";
import { compact } from "../format.js";
import { field } from "./actions.js";
import { icon } from "./icons.js";
import { code, notice, prose } from "./widgets.js";

const THEME_KEY = "drover.theme";

/** @type {[path: string, label: string, icon: import("./icons.js").IconName, count?: (glance: Glance) => number][]} */
const SECTIONS = [
  ["", "Overview", "overview"],
  ["tasks", "Tasks", "tasks", ({ status }) => status.tasks.byStatus.running + status.tasks.byStatus.queued],
  ["flows", "Flows", "flows"],
  ["cron", "Cron", "cron"],
  ["workers", "Workers", "workers"],
  ["approvals", "Approvals", "approvals", ({ approvals, gates }) => approvals.length + gates.length],
  ["audit", "Audit", "audit", ({ status }) => status.audit.combined.total],
];

const CONNECTION = {
  connecting: ["idle", "Connecting"],
  live: ["good", "Live"],
  stale: ["late", "Out of date"],
  offline: ["bad", "Reconnecting"],
};

const page = document.documentElement;
page.style.colorScheme = localStorage.getItem(THEME_KEY) ?? "";

/** Choosing the system's own theme goes back to following the system. */
function switchTheme() {
  const otherTheme = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
  page.style.colorScheme = page.style.colorScheme === otherTheme ? "" : otherTheme;
  localStorage.setItem(THEME_KEY, page.style.colorScheme);
}

function signOut() {
  session.signOut();
  location.reload();
}

addEventListener("keydown", (event) => {
  const search = document.getElementById("search");
  if (event.key === "Escape" && event.target === search) {
    // The browser would empty the box.
    event.preventDefault();
    document.querySelector("h1")?.focus();
  }
  const isTyping = event.target instanceof Element && event.target.closest("input, textarea, select, dialog");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  const section = SECTIONS[Number(event.key) - 1];
  if (section) location.hash = href(section[0]);
  if (event.key === "/" && search) {
    event.preventDefault();
    search.focus();
  }
});

const brand = () => h("a.brand", { href: href("") }, h("img", { src: "icon.svg", alt: "" }), "drover");

/**
 * @param {string} current
 * @param {Glance | undefined} glance
 * @param {string | false} warning Why the content may be out of date.
 * @param {Content} content
 */
export function shell(current, glance, warning, content) {
  const links = SECTIONS.map(([path, label, picture, counted]) => {
    const count = glance && counted?.(glance);
    const amount = !!count && h("span.amount", { class: path }, compact(count));
    const props = { href: href(path), "aria-current": path === current && "page" };
    return h("a", props, icon(picture), h("span", {}, label), amount);
  });
  const [tone, state] = CONNECTION[warning && session.connection === "live" ? "stale" : session.connection];
  const foot = [
    h("span.connection", { class: tone }, state, session.role === "viewer" && ", read-only"),
    h("button", { onclick: switchTheme, title: "Switch theme" }, icon("theme")),
    h("button", { onclick: signOut, title: "Sign out" }, icon("leave")),
  ];
  return [
    h("button.skip.button", { onclick: () => document.querySelector("h1")?.focus() }, "Skip to the content"),
    h("aside.side", {}, brand(), h("nav", { "aria-label": "Sections" }, links), h("footer", {}, foot)),
    h("main", {}, h("div", { role: "alert" }, notice("bad", warning && prose(warning))), content),
  ];
}

/** @param {string | undefined} refusal */
export function signIn(refusal) {
  /** @param {SubmitEvent & {target: HTMLFormElement}} event */
  const onsubmit = (event) => {
    event.preventDefault();
    session.signIn(
      String(new FormData(event.target).get("token"))
        .trim()
        .replace(/^.*#token=/, ""),
    );
    location.reload();
  };
  const form = [
    brand(),
    h("h1", {}, "Sign in"),
    h("p", {}, "Run ", code("drover ui"), " on the gateway's host and open the link that it prints, or paste a token."),
    notice("bad", refusal && prose(refusal)),
    field("Token", "token", { type: "password", required: true, autocomplete: "off" }),
    h("button.button.primary", {}, "Sign in"),
  ];
  return h("main.gate", { key: "gate" }, h("form.card", { onsubmit }, form));
}
