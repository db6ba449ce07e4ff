// Calling the gateway, and following its stream of changes.

import { parseReply } from "./json.js";

/** Longer than any `holdMs` of the page. Without it, a dead connection would block all later refreshes. */
const REQUEST_TIMEOUT_MS = 60_000;
/** The gateway writes to the stream every second. */
const STREAM_TIMEOUT_SECONDS = 5;
export const NO_ANSWER = "The gateway does not answer.";

/** Storage is kept apart for each port, which cookies are not. */
export const TOKEN_KEY = "drover.token";

export const session = {
  /** Empty until the gateway has said which it is. */
  role: "",
  /** @type {"connecting" | "live" | "offline"} */
  connection: "connecting",
  token: () => localStorage.getItem(TOKEN_KEY),
  /** @param {string} token */
  signIn: (token) => localStorage.setItem(TOKEN_KEY, token),
  signOut() {
    localStorage.removeItem(TOKEN_KEY);
    sessionStorage.clear();
  },
};

export class Refusal extends Error {
  /**
   * @param {number} status Zero if nothing answered.
   * @param {string} message
   * @param {string} [code] The gateway's error code. Unset if no reply of the gateway arrived.
   */
  constructor(status, message, code) {
    super(message);
    this.status = status;
    this.code = code;
  }
}

/** @type {(problem: unknown, code: string) => boolean} */
export const hasErrorCode = (problem, code) => problem instanceof Refusal && problem.code === code;

/** @param {unknown} problem */
export const needsSignIn = (problem) => problem instanceof Refusal && [401, 403].includes(problem.status);

/**
 * @param {string} path
 * @param {RequestInit} options
 */
async function request(path, options) {
  const headers = { Authorization: `Bearer ${encodeURIComponent(session.token() ?? "")}` };
  const response = await fetch(`api/${path}`, { ...options, headers }).catch(() => {
    throw new Refusal(0, NO_ANSWER);
  });
  if (response.ok) return response;
  const refusal = await response.json().catch(() => null);
  const message = refusal?.error?.message ?? `The answer was HTTP ${response.status}.`;
  throw new Refusal(response.status, message, refusal?.error?.code);
}

/**
 * @template {keyof Replies} Name
 * @param {Name} name
 * @param {object} params
 * @param {AbortSignal} [signal]
 * @returns {Promise<Replies[Name]>}
 */
export async function call(name, params = {}, signal) {
  const signals = [AbortSignal.timeout(REQUEST_TIMEOUT_MS), signal ?? []].flat();
  const options = { method: "POST", body: JSON.stringify(params), signal: AbortSignal.any(signals) };
  const response = await request(name, options);
  try {
    return parseReply(await response.text());
  } catch {
    throw new Refusal(0, "The gateway's reply is incomplete.");
  }
}

/** Lets the gateway tell a repeated request from a new one. */
export function freshId() {
  return `ui-${[...crypto.getRandomValues(new Uint32Array(4))].map((part) => part.toString(36)).join("")}`;
}

/** @param {number} ms */
export const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));

/**
 * A browser has few connections to one host, so a tab that is out of sight holds none.
 * Waits until this one is seen, and gives a signal that aborts when it is hidden again.
 */
export async function whileVisible() {
  const once = { once: true };
  while (document.hidden) await new Promise((seen) => document.addEventListener("visibilitychange", seen, once));
  return sight.signal;
}

let sight = new AbortController();
document.addEventListener("visibilitychange", () => {
  sight.abort();
  sight = new AbortController();
});

/**
 * Calls `changed` when the ledger or the connection may have. `EventSource` cannot send a token, so this reads by hand.
 * @param {() => void} changed
 */
export async function follow(changed) {
  for (;;) {
    const signal = await whileVisible();
    const timeout = new AbortController();
    // Counts ticks, not elapsed time, so that a stall of the browser is not attributed to the gateway.
    let idleSeconds = 0;
    const timer = setInterval(() => ++idleSeconds >= STREAM_TIMEOUT_SECONDS && timeout.abort(), 1000);
    try {
      const { body } = await request("events?brief=true", { signal: AbortSignal.any([signal, timeout.signal]) });
      const reader = /** @type {NonNullable<typeof body>} */ (body).pipeThrough(new TextDecoderStream()).getReader();
      let unfinished = "";
      for (let read = await reader.read(); !read.done; read = await reader.read()) {
        idleSeconds = 0;
        const events = (unfinished + read.value).split("\n\n");
        unfinished = events.pop() ?? "";
        const hello = events.find((event) => event.startsWith("event: hello"))?.split("data: ")[1];
        if (hello) Object.assign(session, { role: JSON.parse(hello).role, connection: "live" });
        if (events.some((event) => event.startsWith("event:"))) changed();
      }
    } catch (problem) {
      // The refresh that `changed` starts meets the same failure, and shows it.
      if (needsSignIn(problem)) return changed();
    } finally {
      clearInterval(timer);
    }
    session.connection = signal.aborted ? "connecting" : "offline";
    if (signal.aborted) continue;
    changed();
    await sleep(1000);
  }
}
