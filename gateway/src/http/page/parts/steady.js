// The page changes under its reader. This keeps a press from landing on what was not seen, and the focus in place.

/** Long enough to see a change, and to hold back a press that was already on its way. */
const SETTLING_MS = 800;
const SLIGHT_PX = 4;
const ITEM = ".request, tbody tr";

/** @type {WeakMap<Element, ReturnType<typeof setTimeout>>} */
const timers = new WeakMap();

/** @param {Element} button */
export const isSettling = (button) => button.hasAttribute("aria-disabled");

/** @param {Element} button */
export function letSettle(button) {
  clearTimeout(timers.get(button));
  button.setAttribute("aria-disabled", "true");
  timers.set(
    button,
    setTimeout(() => button.removeAttribute("aria-disabled"), SETTLING_MS),
  );
}

/** Places are the window's, since a page that shrinks also scrolls. */
function sightings() {
  const buttons = [...document.querySelectorAll(".action")];
  return new Map(buttons.map((button) => [button, { box: button.getBoundingClientRect(), label: button.textContent }]));
}

/** Where the focus may go, best first. It is never another button, which a second Enter would press. */
function heirsOfFocus() {
  const item = document.activeElement?.closest(ITEM);
  return [item, item?.nextElementSibling, item?.previousElementSibling].filter((heir) => heir?.matches(ITEM));
}

/**
 * Runs `change`. Buttons that it adds, moves or renames then do nothing for a moment.
 * @param {() => void} change
 */
export function steadily(change) {
  const [before, focused, heirs] = [sightings(), document.activeElement, heirsOfFocus()];
  change();
  for (const [button, { box, label }] of sightings()) {
    const was = before.get(button);
    const isSame = was?.label === label && Math.hypot(box.x - was.box.x, box.y - was.box.y) <= SLIGHT_PX;
    if (!isSame) letSettle(button);
  }
  if (document.activeElement === focused) return;
  const heir = [focused, ...heirs, document.querySelector("h1")].find((element) => element?.isConnected);
  if (!(heir instanceof HTMLElement)) return;
  if (heir !== focused) heir.tabIndex = -1;
  heir.focus({ preventScroll: true });
}
