// Terminal output as styled text. Colours are kept, and every other escape code is dropped.

/**
 * @typedef {{color?: string, background?: string, bold?: boolean, dim?: boolean, italic?: boolean,
 *   underline?: boolean, inverse?: boolean}} Look
 * @typedef {{text: string, look: Look} | "newline" | "return" | "erase"} Piece
 */

/** A control sequence, a string such as a window title, a short escape, or a line control. */
const CODE = /\x1b\[([0-?]*)[ -/]*([@-~])|\x1b[\]P^_][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b[ -/]*[0-OQ-Z\\`-~]|[\n\r\x07]/g;
/** The start of one of those, whose end may be in the next chunk. */
const UNFINISHED = /(?:\x1b\[[0-?]{0,64}[ -/]?|\x1b[\]P^_][^\x07\x1b\n]{0,2048}\x1b?|\x1b[ -/]?)$/;

/** @type {Record<number, Look | undefined>} */
const SWITCHES = {
  1: { bold: true },
  2: { dim: true },
  3: { italic: true },
  4: { underline: true },
  7: { inverse: true },
  22: { bold: false, dim: false },
  23: { italic: false },
  24: { underline: false },
  27: { inverse: false },
  39: { color: undefined },
  49: { background: undefined },
};

/** @param {number} index One of xterm's 256: 16 named colours, a cube of 6 by 6 by 6, and 24 greys. */
function palette(index) {
  if (index < 16) return `var(--ansi-${index})`;
  const cube = [36, 6, 1].map((place) => Math.floor((index - 16) / place) % 6).map((level) => level && 55 + 40 * level);
  return `rgb(${(index < 232 ? cube : Array(3).fill(8 + 10 * (index - 232))).join(" ")})`;
}

/**
 * @param {Look} look
 * @param {string} parameters
 */
function restyle(look, parameters) {
  const numbers = parameters.replaceAll("::", ":").split(/[;:]/, 64).map(Number);
  for (let number = numbers.shift(); number !== undefined; number = numbers.shift()) {
    const [tens, ones] = [Math.floor(number / 10), number % 10];
    const side = tens === 3 || tens === 9 ? "color" : "background";
    if (number === 38 || number === 48) {
      const color = numbers.shift() === 5 ? palette(numbers.shift() ?? 0) : `rgb(${numbers.splice(0, 3).join(" ")})`;
      look = { ...look, [side]: color };
    } else if ([3, 4, 9, 10].includes(tens) && ones < 8) {
      look = { ...look, [side]: palette(tens > 4 ? ones + 8 : ones) };
    } else {
      look = number === 0 ? {} : { ...look, ...SWITCHES[number] };
    }
  }
  return look;
}

/** Reads one stream, in chunks that may end anywhere. */
export class AnsiReader {
  #decoder = new TextDecoder();
  #unfinished = "";
  /** @type {Look} */
  #look = {};

  /**
   * @param {Uint8Array} bytes
   * @returns {Generator<Piece>}
   */
  *read(bytes) {
    const all = this.#unfinished + this.#decoder.decode(bytes, { stream: true });
    this.#unfinished = all.slice(-4096).match(UNFINISHED)?.[0] ?? "";
    const text = all.slice(0, all.length - this.#unfinished.length);
    let start = 0;
    for (const { 0: code, 1: parameters, 2: command, index } of text.matchAll(CODE)) {
      if (index > start) yield { text: text.slice(start, index), look: this.#look };
      start = index + code.length;
      if (command === "m") this.#look = restyle(this.#look, parameters);
      else if (code === "\n") yield "newline";
      else if (code === "\r" || (command === "G" && Number(parameters) <= 1)) yield "return";
      else if (command === "K" && parameters === "2") yield "erase";
    }
    if (start < text.length) yield { text: text.slice(start), look: this.#look };
  }
}
