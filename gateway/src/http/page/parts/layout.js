// Where a flow's steps go: in columns from left to right, each after all that it needs. Groups hold their members.

const STEP = { width: 140, height: 48 };
export const GAP = { x: 36, y: 14 };
const GROUP = { padding: 12, title: 34 };
/** A loop may have thousands of rounds, and a file thousands of steps. */
const [MOST_ROUNDS, MOST_MEMBERS, MOST_STEPS] = [3, 30, 250];

/**
 * A box without a step keeps room for an edge that passes through its column.
 * @typedef {{step?: Step, inner?: Layout, leftOut?: number, from: Box[], column: number,
 *   x: number, y: number, width: number, height: number}} Box
 * @typedef {{boxes: Box[], x: number, y: number, width: number, height: number}} Layout
 */

/**
 * An unbroken stretch of the steps, around the first that is under way or went wrong.
 * @param {Step[]} steps
 * @param {number} most
 */
export function mostTelling(steps, most) {
  const telling = steps.findIndex((step) => ["running", "delayed", "waiting", "failed"].includes(step.status));
  const start = Math.max(0, Math.min(telling - Math.floor(most / 2), steps.length - most));
  return steps.slice(start, start + most);
}

/**
 * @param {Step} step
 * @param {Map<string | undefined, Step[]>} groups
 * @returns {Box}
 */
function boxOf(step, groups) {
  const box = { step, from: [], column: 0, x: 0, y: 0, ...STEP };
  const members = groups.get(step.id);
  if (!members) return box;
  // A round needs an earlier one only for its turn, which is no part of the flow's shape.
  const rounds = () => mostTelling(members, MOST_ROUNDS).map((round) => ({ ...round, needs: [] }));
  const shown = step.kind === "for_each" ? rounds() : mostTelling(members, MOST_MEMBERS);
  const inner = { ...arrange(shown, groups), x: GROUP.padding, y: GROUP.title };
  const size = { width: inner.width + 2 * GROUP.padding, height: inner.height + GROUP.title + GROUP.padding };
  return { ...box, ...size, inner, leftOut: members.length - shown.length };
}

/**
 * @param {Box[]} boxes
 * @returns {Box[][]}
 */
function inColumns(boxes) {
  const byId = new Map(boxes.map((box) => [box.step?.id, box]));
  const needsOf = (/** @type {Box} */ box) => box.step?.needs.flatMap((id) => byId.get(id) ?? []) ?? [];
  /** @type {Box[][]} */
  const columns = [];
  /** @type {Map<Box, Box[]>} For each box that is placed: itself, and its passages through later columns. */
  const trails = new Map();
  /** @type {(source: Box, column: number) => Box} */
  const passage = (source, column) => {
    const trail = trails.get(source) ?? [];
    for (let next = source.column + trail.length; next <= column; next++) {
      trail.push({ from: trail.slice(-1), column: next, x: 0, y: 0, width: 0, height: 0 });
      columns[next].push(...trail.slice(-1));
    }
    return trail[column - source.column];
  };
  /** @param {Box} box */
  const place = (box) => {
    if (trails.has(box)) return;
    trails.set(box, [box]);
    const needs = needsOf(box);
    needs.forEach(place);
    box.column = Math.max(0, ...needs.map((need) => need.column + 1));
    box.from = needs.map((need) => passage(need, box.column - 1));
    (columns[box.column] ??= []).push(box);
  };
  boxes.forEach(place);
  return columns;
}

/**
 * @param {Step[]} steps
 * @param {Map<string | undefined, Step[]>} groups
 * @returns {Layout}
 */
function arrange(steps, groups) {
  const columns = inColumns(steps.map((step) => boxOf(step, groups)));
  const heightOf = (/** @type {Box[]} */ column) => column.reduce((total, box) => total + box.height + GAP.y, -GAP.y);
  const pull = (/** @type {Box} */ box) =>
    box.from.reduce((y, from) => y + (from.y + from.height / 2) / box.from.length, 0);
  const height = Math.max(...columns.map(heightOf));
  let x = 0;
  for (const column of columns) {
    const width = Math.max(...column.map((box) => box.width));
    let y = (height - heightOf(column)) / 2;
    for (const box of column.sort((a, b) => pull(a) - pull(b))) {
      Object.assign(box, { x, y, width: box.step ? box.width : width });
      y += box.height + GAP.y;
    }
    x += width + GAP.x;
  }
  return { boxes: columns.flat(), x: 0, y: 0, width: x - GAP.x, height };
}

/** @param {Step[]} steps At least one. */
export function layOut(steps) {
  /** @type {Map<string | undefined, Step[]>} */
  const groups = new Map();
  for (const step of steps) (groups.get(step.parent) ?? groups.set(step.parent, []).get(step.parent))?.push(step);
  return arrange(mostTelling(groups.get(undefined) ?? [], MOST_STEPS), groups);
}
