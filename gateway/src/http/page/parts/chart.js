// Stacked bars over time.

import { h } from "../dom.js";
import { clock, compact, count, dayAndClock, spaced, sum } from "../format.js";
import { toneOf } from "./widgets.js";

/** @param {number} highest */
function roundTop(highest) {
  const power = 10 ** Math.floor(Math.log10(Math.max(highest, 1)));
  return power * ([2, 4, 6, 8].find((multiple) => multiple * power >= highest) ?? 10);
}

/**
 * @param {Activity} activity
 * @param {string[]} statuses From the bottom of a bar up.
 */
export function chart({ from, stepMs, ended }, statuses) {
  const totals = ended.succeeded.map((_, step) => sum(statuses.map((status) => ended[status][step])));
  const top = roundTop(Math.max(...totals));
  const label = (/** @type {number} */ step) => (stepMs > 3_600_000 ? dayAndClock : clock)(from + step * stepMs);
  const bars = totals.map((_, step) => {
    const present = statuses.filter((status) => ended[status][step] > 0);
    const tip = [label(step), ...present.map((status) => `${count(ended[status][step])} ${spaced(status)}`)];
    const parts = present.map((status) => {
      return h("i", { class: toneOf(status), style: { height: `${(100 * ended[status][step]) / top}%` } });
    });
    return h("div", { "data-tip": tip.join("\n"), class: step > totals.length / 2 && "later" }, parts);
  });
  const key = statuses.map((status) => {
    return h("li", { class: toneOf(status) }, spaced(status), h("b", {}, compact(sum(ended[status]))));
  });
  const scale = [top, top / 2, 0].map((value) => h("span", {}, compact(value)));
  const times = [label(0), label(Math.floor(totals.length / 2)), "now"].map((text) => h("span", {}, text));
  const plot = [h("div.scale", {}, scale), h("div.bars", {}, bars), h("div.times", {}, times)];
  const about = `${sum(totals)} tasks since ${label(0)}, and at most ${Math.max(...totals)} in one bar`;
  return [h("div.chart", { role: "img", "aria-label": about }, plot), h("ul.legend", {}, key)];
}
