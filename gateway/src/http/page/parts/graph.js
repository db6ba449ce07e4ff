// A flow drawn as a graph. A step that has a task links to it.

import { hrefOf } from "../address.js";
import { h } from "../dom.js";
import { duration, spaced } from "../format.js";
import { icon } from "./icons.js";
import { GAP } from "./layout.js";
import { toneOf } from "./widgets.js";

/**
 * @typedef {import("./layout.js").Box} Box
 * @typedef {import("./layout.js").Layout} Layout
 */

/** @param {Box | Layout} place */
const placed = ({ x, y, width, height }) => ({
  left: `${x}px`,
  top: `${y}px`,
  width: `${width}px`,
  height: `${height}px`,
});

/**
 * It runs straight to the end of its column, and bends only in the gap.
 * @param {Box} from
 * @param {Box} to
 */
function edge(from, to) {
  const [y, endY, bend] = [from.y + from.height / 2, to.y + to.height / 2, to.x - GAP.x / 2 - 2];
  const curve = `H${to.x - GAP.x}C${bend} ${y} ${bend} ${endY} ${to.x - 6} ${endY}h6`;
  return h("path", { d: `M${from.x + from.width} ${y}${curve}${to.step ? "m-5 -4l5 4l-5 4" : `h${to.width}`}` });
}

/** @param {Box} box */
function node(box) {
  const { step, inner, leftOut } = box;
  if (!step) return [];
  const [tone, name] = [toneOf(step.status), step.id.slice(step.parent ? step.parent.length + 1 : 0)];
  const props = { key: step.id, class: tone, style: placed(box), title: `${step.id}: ${step.status}` };
  if (inner) {
    const [title, kind] = step.kind === "item" ? [`item ${name}`, ""] : [name, spaced(step.kind)];
    const about = leftOut ? `${leftOut} more` : kind;
    return h("div.group", props, h("header", {}, icon(tone), h("b", {}, title), h("small", {}, about)), graph(inner));
  }
  const state = h("small", {}, [tone !== "good" && step.status, duration(step)].filter(Boolean).join(" · "));
  const href = step.taskId && hrefOf("tasks", step.taskId);
  return h("a.step", { ...props, href }, icon(tone), h("div", {}, h("b", {}, name), state));
}

/**
 * @param {Layout} layout
 * @returns {Drawing}
 */
export function graph(layout) {
  const edges = layout.boxes.flatMap((box) => box.from.map((from) => edge(from, box)));
  return h(
    "div.graph",
    { style: placed(layout) },
    h("svg.edges", { "aria-hidden": "true" }, edges),
    layout.boxes.map(node),
  );
}

/** A graph may be wider than the page, so this brings the step that is under way or went wrong into sight. */
export function revealCurrentStep() {
  const [canvas, step] = [".canvas", ".step:is(.busy, .held, .bad)"].map((part) => document.querySelector(part));
  if (!canvas || !step) return;
  const hidden = step.getBoundingClientRect().right - canvas.getBoundingClientRect().right;
  if (hidden > 0) canvas.scrollBy(hidden + canvas.clientWidth / 3, 0);
}
