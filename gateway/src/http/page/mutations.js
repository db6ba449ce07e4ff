// Requests that change something. One whose outcome is unknown keeps its id, so that a repeat takes effect once.
// The ids are in `sessionStorage`, where they outlast a reload.

import { call, freshId, hasErrorCode, Refusal } from "./api.js";

const MUTATION_TIMEOUT_MS = 15_000;

/** @type {Partial<Record<keyof Replies, string>>} The other operations set a state, and are idempotent without an id. */
const ID_PARAMETERS = {
  "task.submit": "batchId",
  "task.retry": "runId",
  "cron.run": "requestId",
  "flow.answer": "requestId",
  "flow.retry": "requestId",
};

export class UnknownOutcome extends Error {
  /**
   * @param {string} key
   * @param {string} subject
   * @param {string} cause
   */
  constructor(key, subject, cause) {
    const advice = "It may have taken effect. A repeat is safe, and reports the result.";
    super(`The outcome of ${subject} is unknown. ${advice} Cause: ${cause}`);
    this.key = key;
  }
}

/**
 * The id of the request with this key, if its outcome is unknown.
 * @param {string} key
 */
export const getPendingId = (key) => sessionStorage.getItem(key);

/** @param {string} prefix */
export const listPendingKeys = (prefix) => Object.keys(sessionStorage).filter((key) => key.startsWith(prefix));

/**
 * @template {keyof Replies} Name
 * @param {string} subject Names the request in messages, as in "the retry of task 7".
 * @param {Name} name
 * @param {object} params
 * @param {string} key Requests with the same key are repeats of each other.
 * @returns {Promise<{reply: Replies[Name], isRepeat: boolean}>}
 */
export async function sendMutation(subject, name, params, key = `${name} ${JSON.stringify(params)}`) {
  const pendingId = getPendingId(key);
  const [id, isRepeat, idParameter] = [pendingId ?? freshId(), pendingId !== null, ID_PARAMETERS[name]];
  sessionStorage.setItem(key, id);
  try {
    const request = idParameter ? { ...params, [idParameter]: id } : params;
    const reply = await call(name, request, AbortSignal.timeout(MUTATION_TIMEOUT_MS));
    sessionStorage.removeItem(key);
    return { reply, isRepeat };
  } catch (problem) {
    if (!(problem instanceof Refusal)) throw problem;
    const isRefused = problem.code !== undefined && !["timeout", "ledger_changed"].includes(problem.code);
    if (!isRefused) throw new UnknownOutcome(key, subject, problem.message);
    // Only a conflict comes after the gateway has looked for the id, so no other refusal resolves an earlier request.
    if (isRepeat && !hasErrorCode(problem, "conflict")) {
      const message = `This request was refused, and the outcome of the earlier one is still unknown: ${problem.message}`;
      throw new Refusal(problem.status, message, problem.code);
    }
    sessionStorage.removeItem(key);
    throw problem;
  }
}
