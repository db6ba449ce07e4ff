// Buttons that change something, the dialogs that ask first, and the word on how it went. A viewer sees none.

import { refreshNow } from "../address.js";
import { session } from "../api.js";
import { create, h, patch } from "../dom.js";
import { getPendingId, UnknownOutcome } from "../mutations.js";
import { isSettling, letSettle } from "./steady.js";
import { prose } from "./widgets.js";

const TOAST_MS = 6000;

const toasts = document.body.appendChild(create(h("div.toasts", { role: "status" })));

/**
 * @param {Content} content A string is one of the gateway's sentences.
 * @param {string} tone
 */
export function toast(content, tone = "good") {
  const words = typeof content === "string" ? prose(content) : content;
  const element = toasts.appendChild(create(h("p.notice", { class: tone }, words)));
  setTimeout(() => element.remove(), TOAST_MS);
}

/** @param {unknown} problem */
export const messageOf = (problem) => (problem instanceof Error ? problem.message : String(problem));

/**
 * A toast that stays until it is closed.
 * @param {Content} content
 * @param {Content} [buttons]
 */
export function showWarning(content, buttons) {
  const close = h("button.button", { type: "button", onclick: () => element.remove() }, "Close");
  const element = create(h("div.notice.late", {}, h("p", {}, content), h("footer.row", {}, buttons, close)));
  return toasts.appendChild(element);
}

/**
 * @param {boolean} isRepeat
 * @param {Content} content
 */
export function reportResult(isRepeat, content) {
  toast([isRepeat && "The request was repeated, and took effect once. ", content]);
}

/** @type {Map<string, HTMLElement>} The warning of each request whose outcome is unknown, by its key. */
const pendingWarnings = new Map();

/**
 * @param {unknown} problem
 * @param {() => unknown} act What threw it.
 */
function reportProblem(problem, act) {
  if (!(problem instanceof UnknownOutcome)) return toast(messageOf(problem), "bad");
  /** @param {{currentTarget: HTMLButtonElement}} event */
  const onclick = async ({ currentTarget: button }) => {
    button.disabled = true;
    await runAction(act);
    button.disabled = false;
  };
  const repeat = h("button.button", { type: "button", onclick }, "Repeat");
  pendingWarnings.get(problem.key)?.remove();
  pendingWarnings.set(problem.key, showWarning(prose(problem.message), repeat));
}

/**
 * @param {() => unknown} act
 * @param {typeof reportProblem} report
 */
async function runAction(act, report = reportProblem) {
  try {
    await act();
  } catch (problem) {
    report(problem, act);
  }
  for (const [key, warning] of pendingWarnings) {
    if (getPendingId(key) !== null) continue;
    warning.remove();
    pendingWarnings.delete(key);
  }
  refreshNow();
}

/** @type {WeakSet<EventTarget>} */
const pressed = new WeakSet();

/**
 * @param {Content} label
 * @param {() => unknown} act
 * @param {string} [classes]
 */
export function action(label, act, classes) {
  /** @param {{currentTarget: Element, detail: number}} event */
  const onclick = async ({ currentTarget, detail: clicks }) => {
    if (clicks > 1 || isSettling(currentTarget) || pressed.has(currentTarget)) return;
    pressed.add(currentTarget);
    await runAction(act);
    pressed.delete(currentTarget);
  };
  return session.role === "operator" && h("button.button.action", { type: "button", class: classes, onclick }, label);
}

/**
 * Shows a form, which stays open with the reason if `submit` fails.
 * @param {{title: string, verb: string, danger?: boolean}} wording
 * @param {Content} content
 * @param {(fields: Record<string, string>) => Promise<unknown>} submit
 */
export function ask({ title, verb, danger }, content, submit) {
  const problem = create(h("p.notice", { role: "alert" }));
  let isSending = false;
  /** @type {typeof reportProblem} */
  const showProblem = (failure, act) => {
    if (!dialog.open) return reportProblem(failure, act);
    problem.className = `notice ${failure instanceof UnknownOutcome ? "late" : "bad"}`;
    patch(problem, prose(messageOf(failure)));
  };
  /** @param {SubmitEvent & {target: HTMLFormElement}} event */
  const onsubmit = async (event) => {
    event.preventDefault();
    if (isSending || isSettling(confirm)) return;
    isSending = true;
    patch(problem, []);
    const fields = /** @type {Record<string, string>} */ (Object.fromEntries(new FormData(event.target)));
    await runAction(() => submit(fields).then(() => dialog.close()), showProblem);
    isSending = false;
  };
  const confirm = create(h("button.button", { class: danger ? "danger" : "primary" }, verb));
  if (danger) letSettle(confirm);
  const buttons = [h("button.button", { type: "button", onclick: () => dialog.close() }, "Back"), confirm];
  const form = h("form", { onsubmit }, h("h2", {}, title), content, problem, h("footer.row", {}, buttons));
  const drawing = h("dialog", { "aria-label": title, onclose: () => dialog.remove() }, form);
  const dialog = /** @type {HTMLDialogElement} */ (document.body.appendChild(create(drawing)));
  dialog.querySelector("input, textarea")?.setAttribute("autofocus", "");
  dialog.showModal();
}

/**
 * @param {string} label
 * @param {string} name
 * @param {Record<string, unknown>} props With `rows`, it takes several lines.
 */
export function field(label, name, props = {}) {
  const input = h(props.rows ? "textarea" : "input", { name, spellcheck: "false", autocapitalize: "off", ...props });
  return h("label.field", {}, label, input);
}
