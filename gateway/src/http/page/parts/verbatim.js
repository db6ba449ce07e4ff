// Text that someone decides on, shown so that blank space hides no part of it.

import { h } from "../dom.js";
import { count } from "../format.js";

const MOST_BREAKS = 2;
const MOST_COLUMNS = 40;
const TAB_COLUMNS = 8;
/** Characters that look like a space, or like nothing, and are neither to a shell. */
const UNSEEN = /(?![ \t\n])[\p{White_Space}\p{Default_Ignorable_Code_Point}\u2800]/gu;

/** @param {string} blank A run of spaces, tabs and line breaks. */
function measured(blank) {
  const [breaks, spaces, tabs] = ["\n", " ", "\t"].map((character) => blank.split(character).length - 1);
  if (breaks <= MOST_BREAKS && spaces + TAB_COLUMNS * tabs <= MOST_COLUMNS) return blank;
  const amounts = Object.entries({ "line break": breaks, space: spaces, tab: tabs }).filter(([, amount]) => amount > 0);
  const words = amounts.map(([name, amount]) => `${count(amount)} ${name}${amount > 1 ? "s" : ""}`);
  const edge = breaks > 0 ? "\n" : " ";
  return [edge, h("mark", {}, words.join(", ")), edge];
}

/** @param {string} text */
export function verbatim(text) {
  const spelled = text.replace(UNSEEN, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);
  return spelled.split(/([ \t\n]{3,})/).map((part, index) => (index % 2 ? measured(part) : part));
}
