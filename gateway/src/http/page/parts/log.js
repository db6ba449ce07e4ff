// A task's log: it follows the output, and keeps only the last lines, however much there is.

import { call, Refusal, sleep, whileVisible } from "../api.js";
import { create, h, inert, patch } from "../dom.js";
import { count } from "../format.js";
import { messageOf } from "./actions.js";
import { AnsiReader } from "./ansi.js";

const WINDOW_BYTES = 128 * 1024;
const MOST_LINES = 3000;
/** A longer line is broken, so that dropping old lines bounds the page. */
const LONGEST_LINE = 2000;
const READ_PAUSE_MS = 150;

/** @param {Chunk} chunk */
const bytesOf = (chunk) => Uint8Array.from(atob(chunk.data), (character) => character.charCodeAt(0));

/** @param {{text: string, look: import("./ansi.js").Look}} piece */
function styled({ text, look }) {
  const { color, background, inverse, ...switches } = look;
  if (!Object.values(look).some(Boolean)) return inert(text);
  const span = document.createElement("span");
  span.textContent = inert(text);
  span.className = Object.entries(switches)
    .flatMap(([name, isOn]) => (isOn ? name : []))
    .join(" ");
  span.style.color = (inverse ? (background ?? "var(--terminal)") : color) ?? "";
  span.style.backgroundColor = (inverse ? (color ?? "var(--terminal-text)") : background) ?? "";
  return span;
}

export class Log {
  #lines = create(h("div.lines"));
  #state = create(h("p.remark", {}, "No output yet."));
  #above = create(h("p.remark"));
  element = create(
    h("div.log", { role: "log", tabindex: 0, "aria-label": "Log" }, this.#above, this.#lines, this.#state),
  );
  #readers = [new AnsiReader(), new AnsiReader()];
  /** @type {{element: HTMLElement, length: number, hasReturned: boolean} | undefined} */
  #line;
  #request;

  /**
   * @param {string} lookup
   * @param {number} attempt
   * @param {AbortSignal} signal
   */
  constructor(lookup, attempt, signal) {
    this.#request = { lookup, attempt };
    this.#follow(signal);
  }

  /** @param {AbortSignal} left */
  async #follow(left) {
    /** @type {number | undefined} Unset at the start, and when the output has run too far ahead. */
    let offset;
    while (!left.aborted) {
      const signal = AbortSignal.any([left, await whileVisible()]);
      try {
        const window = {
          from: offset === undefined ? { lastBytes: WINDOW_BYTES } : { offset },
          maxBytes: WINDOW_BYTES,
        };
        const { chunk, ended, unreachable } = await call(
          "task.read",
          { ...this.#request, window, holdMs: 25_000 },
          signal,
        );
        const bytes = bytesOf(chunk);
        if (offset === undefined) this.#restart(chunk.offset);
        else if (chunk.dropped > 0) this.#remark(`${count(chunk.dropped)} bytes of output were dropped here.`);
        this.#append(bytes, chunk.flips ?? []);
        const end = Math.max(offset ?? 0, chunk.offset + bytes.length);
        offset = chunk.total - end > WINDOW_BYTES ? undefined : end;
        patch(this.#state, unreachable ?? (end === 0 && (ended ? "No output." : "No output yet.")));
        if (unreachable) await sleep(2000);
        else if (ended && end >= chunk.total) return;
        await sleep(READ_PAUSE_MS);
      } catch (problem) {
        if (signal.aborted) continue;
        patch(this.#state, messageOf(problem));
        if (problem instanceof Refusal && problem.status >= 400 && problem.status < 500) return;
        await sleep(1000);
      }
    }
  }

  /** @param {number} offset */
  #restart(offset) {
    this.#lines.replaceChildren();
    this.#line = undefined;
    this.#noteCut(offset > 0);
  }

  /** @param {boolean} isCut */
  #noteCut(isCut) {
    patch(this.#above, isCut && "This is the end of the log. Download it for all that is kept.");
  }

  /** @param {string} text */
  #remark(text) {
    this.#lines.append(create(h("p.remark", {}, text)));
    this.#line = undefined;
  }

  /**
   * @param {Uint8Array} bytes
   * @param {number[]} flips Where stdout and stderr take turns.
   */
  #append(bytes, flips) {
    const { element } = this;
    const wasAtEnd = element.scrollHeight - element.scrollTop - element.clientHeight < 24;
    [0, ...flips].forEach((start, turn) => {
      for (const piece of this.#readers[turn % 2].read(bytes.subarray(start, flips[turn])))
        this.#put(piece, turn % 2 > 0);
    });
    const surplus = this.#lines.childElementCount - MOST_LINES;
    for (let left = surplus; left > 0; left--) this.#lines.firstChild?.remove();
    if (surplus > 0) this.#noteCut(true);
    // The first chunk may come before the log is on the page.
    if (wasAtEnd) requestAnimationFrame(() => (element.scrollTop = element.scrollHeight));
  }

  /**
   * @param {import("./ansi.js").Piece} piece
   * @param {boolean} isStderr
   */
  #put(piece, isStderr) {
    if (typeof piece === "object" && (this.#line?.length ?? 0) > LONGEST_LINE) this.#line = undefined;
    this.#line ??= { element: this.#lines.appendChild(document.createElement("div")), length: 0, hasReturned: false };
    const line = this.#line;
    if (piece === "newline") {
      this.#line = undefined;
    } else if (piece === "return") {
      line.hasReturned = true;
    } else {
      // Progress bars go back to the start of their line, and write it again.
      if (line.hasReturned || piece === "erase") {
        line.element.replaceChildren();
        Object.assign(line, { length: 0, hasReturned: false });
      }
      if (piece === "erase") return;
      line.element.append(styled({ ...piece, text: piece.text.slice(0, LONGEST_LINE) }));
      line.length += piece.text.length;
      if (isStderr) line.element.className = "stderr";
      if (piece.text.length > LONGEST_LINE) this.#put({ ...piece, text: piece.text.slice(LONGEST_LINE) }, isStderr);
    }
  }

  /** Saves the log as it is now, byte for byte. */
  async download() {
    const parts = [];
    for (let offset = 0, total = Infinity; offset < total;) {
      const { chunk, unreachable } = await call("task.read", { ...this.#request, window: { from: { offset } } });
      if (unreachable) throw new Error(unreachable);
      const bytes = bytesOf(chunk);
      parts.push(
        new Blob([chunk.dropped > 0 ? `\n[drover: ${chunk.dropped} bytes of output dropped here]\n` : "", bytes]),
      );
      [offset, total] = [chunk.offset + bytes.length, Math.min(total, chunk.total)];
    }
    const href = URL.createObjectURL(new Blob(parts));
    create(h("a", { href, download: `task-${this.#request.lookup}.log` })).click();
    URL.revokeObjectURL(href);
  }
}
