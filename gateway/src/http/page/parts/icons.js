// Line icons, each one path on a grid of 24.

import { h } from "../dom.js";

const RING = "M12 3a9 9 0 1 0 0 18a9 9 0 1 0 0-18";

const PATHS = {
  overview: "M4 20V11M9.3 20V4M14.7 20v-7M20 20V8",
  tasks: "M9 6h11M9 12h11M9 18h11M4 6h1M4 12h1M4 18h1",
  flows: "M3 9h6v6H3zM15 3h6v6h-6zM15 15h6v6h-6zM9 12h3M15 6h-3v12h3",
  cron: `${RING}M12 7v5l3 2`,
  workers: "M4 4h16v7H4zM4 13h16v7H4zM8 7.5h.01M8 16.5h.01",
  approvals: "M12 3l8 3v6c0 4.5-3.5 8-8 9c-4.5-1-8-4.5-8-9V6zM9 12l2 2l4-4",
  audit: "M12 4l9.5 16h-19zM12 10v4M12 17h.01",
  search: "M11 4a7 7 0 1 0 0 14a7 7 0 1 0 0-14M16 16l4 4",
  add: "M12 5v14M5 12h14",
  theme: `${RING}M12 3v18M12 8l6-2.5M12 13l8.5-3.5M12 18l8.5-3.5`,
  leave: "M10 4H5v16h5M10 12h10M16 8l4 4l-4 4",
  good: `${RING}M8 12.5l3 3l5-6`,
  bad: `${RING}M9 9l6 6M15 9l-6 6`,
  late: `${RING}M12 7v6M12 16.5h.01`,
  busy: "M12 3a9 9 0 1 1-9 9",
  idle: `${RING}M12 7v5l3 2`,
  held: `${RING}M10 9v6M14 9v6`,
  off: `${RING}M8 12h8`,
  unknown: `${RING}M9.5 9.5a2.5 2.5 0 1 1 2.5 2.5v1M12 16.5h.01`,
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export function icon(name) {
  return h("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, h("path", { d: PATHS[name] }));
}
