// Numbers, times and lengths of time as text.

const UNITS = /** @type {const} */ ([
  ["d", 86_400_000],
  ["h", 3_600_000],
  ["m", 60_000],
  ["s", 1000],
]);

const whole = new Intl.NumberFormat();
const short = new Intl.NumberFormat(undefined, { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} number */
export const count = (number) => whole.format(number);

/** @param {number} number */
export const compact = (number) => (number < 10_000 ? whole : short).format(number);

/** @param {number[]} numbers */
export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

/** @param {string} word Such as `timed_out`. */
export const spaced = (word) => word.replaceAll("_", " ");

/**
 * @param {number} ms
 * @param {number} parts How many units to give at most.
 */
export function span(ms, parts = 2) {
  if (ms < 1000) return `${Math.max(0, Math.round(ms))}ms`;
  if (ms < 10_000 && parts > 1) return `${Math.floor(ms / 100) / 10}s`;
  const amounts = UNITS.map(([unit, size], index) => {
    return { unit, amount: Math.floor((ms % (UNITS[index - 1]?.[1] ?? Infinity)) / size) };
  });
  const first = amounts.findIndex(({ amount }) => amount > 0);
  const shown = amounts.slice(first, first + parts).filter(({ amount }) => amount > 0);
  return shown.map(({ amount, unit }) => amount + unit).join(" ");
}

/** @param {{startedAt?: number, endedAt?: number}} work */
export function duration({ startedAt, endedAt }) {
  return startedAt === undefined ? "" : span((endedAt ?? Date.now()) - startedAt);
}

/** @param {number} time */
export function relative(time) {
  const ahead = time - Date.now();
  if (Math.abs(ahead) < 1000) return "now";
  return ahead > 0 ? `in ${span(Math.ceil(ahead / 1000) * 1000)}` : `${span(-ahead, 1)} ago`;
}

/** @param {Intl.DateTimeFormatOptions} options */
function timeFormat(options) {
  const format = new Intl.DateTimeFormat(undefined, options);
  // A job may be due later than a `Date` reaches.
  return (/** @type {number} */ time) => format.format(Math.min(time, 8.64e15));
}

export const dateTime = timeFormat({ dateStyle: "medium", timeStyle: "medium" });
export const clock = timeFormat({ hour: "numeric", minute: "2-digit" });
export const dayAndClock = timeFormat({ weekday: "short", hour: "numeric", minute: "2-digit" });
