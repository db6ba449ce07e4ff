// One page of tasks for a filter that has no index. The gateway examines a bounded number of tasks in each call, so
// the history is scanned once. Later refreshes read only the page's own tasks and those that have changed.

import { refreshNow } from "../address.js";
import { call, hasErrorCode } from "../api.js";

/** How long one refresh scans the history before it shows its progress. */
const SCAN_SLICE_MS = 500;

/** @typedef {Replies["task.list"]} Page It has every match whose id is `next` or higher. */

export class TaskSearch {
  #params;
  #signal;
  /** @type {{position: Replies["task.changes"], page: Page} | undefined} */
  #previous;
  /** @type {Promise<unknown>} */
  #lastRead = Promise.resolve();
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;

  /**
   * @param {{limit: number, before?: string}} params Of `task.list`.
   * @param {AbortSignal} signal
   */
  constructor(params, signal) {
    this.#params = params;
    this.#signal = signal;
  }

  /** Refreshes may overlap, and each builds on the page of the one before, so they run in sequence. */
  readPage() {
    const read = this.#lastRead.then(() => this.#advanceScan());
    this.#lastRead = read.catch(() => {});
    return read;
  }

  /** @param {Page} page */
  isIncomplete(page) {
    return page.next !== undefined && page.tasks.length < this.#params.limit;
  }

  async #advanceScan() {
    clearTimeout(this.#timer);
    // Read first, so that the next refresh covers whatever changes during this one.
    const position = await call("task.changes", {}, this.#signal);
    const start = (await this.#updatePrevious(position.epoch)) ?? (await this.#listTasks({}));
    const deadline = performance.now() + SCAN_SLICE_MS;
    const page = await this.#fillPage(start, {}, () => performance.now() < deadline);
    this.#previous = { position, page };
    if (this.isIncomplete(page) && !document.hidden) this.#timer = setTimeout(refreshNow);
    return page;
  }

  /** @param {object} selection */
  #listTasks(selection) {
    return call("task.list", { ...this.#params, ...selection }, this.#signal);
  }

  /**
   * @param {Page} page
   * @param {object} selection
   * @param {(next: number) => boolean} shouldContinue
   */
  async #fillPage(page, selection, shouldContinue) {
    while (this.isIncomplete(page) && shouldContinue(Number(page.next))) {
      const limit = this.#params.limit - page.tasks.length;
      const { tasks, next } = await this.#listTasks({ ...selection, before: page.next, limit });
      page = { tasks: [...page.tasks, ...tasks], next };
    }
    return page;
  }

  /**
   * @param {string} epoch
   * @returns {Promise<Page | undefined>} Unset if the scan has to start from the newest task.
   */
  async #updatePrevious(epoch) {
    if (this.#previous?.position.epoch !== epoch) return undefined;
    const { position, page } = this.#previous;
    const scannedTo = Number(page.next ?? 0);
    /** @param {object} selection */
    const readSelection = async (selection) =>
      this.#fillPage(await this.#listTasks(selection), selection, (next) => next > scannedTo);
    const selections = [{ ids: page.tasks.map((task) => task.taskId) }, { since: position.seq }];
    const pages = await Promise.all(selections.map(readSelection)).catch((problem) => {
      // `since` is too far behind.
      if (!hasErrorCode(problem, "too_large")) throw problem;
    });
    if (!pages) return undefined;

    const lowestId = Math.max(scannedTo, ...pages.map(({ next }) => Number(next ?? 0)));
    const byId = new Map(pages.flatMap(({ tasks }) => tasks).map((task) => [Number(task.taskId), task]));
    const matches = [...byId].filter(([id]) => id >= lowestId).sort(([a], [b]) => b - a);
    const tasks = matches.slice(0, this.#params.limit).map(([, task]) => task);
    if (matches.length > tasks.length) return { tasks, next: tasks.at(-1)?.taskId };
    return { tasks, next: lowestId > 0 ? String(lowestId) : undefined };
  }
}
