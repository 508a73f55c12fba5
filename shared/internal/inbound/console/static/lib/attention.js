// Knows what the reader is pointing at or working with, so that a refresh can leave it alone.

import { elementAt, rowsIn, spotOf } from "./spots.js";

/** @type {{x: number, y: number, touch: boolean} | undefined} */
let pointer;
let pressed = false;
// On a new page the pointer lies where the old one had a link, and is aimed at no button until it moves.
let isAimed = false;

/** @param {PointerEvent} event */
function track({ clientX: x, clientY: y, pointerType, buttons }) {
  pointer = { x, y, touch: pointerType === "touch" };
  pressed = buttons !== 0;
  isAimed = true;
}

addEventListener("pointerdown", track, true);
addEventListener("pointermove", track, true);
addEventListener("pointerup", track, true);
addEventListener("hashchange", () => (isAimed = false));
addEventListener("pointercancel", () => (pressed = false), true);
addEventListener("contextmenu", () => (pressed = false), true); // The menu takes the release.
document.documentElement.addEventListener("pointerleave", () => {
  if (!pointer?.touch) [pointer, pressed] = [undefined, false];
});

/** @param {Element} part */
function pointedIn(part) {
  const pointed = pointer && document.elementFromPoint(pointer.x, pointer.y);
  return pointed && part.contains(pointed) ? pointed : undefined;
}

/**
 * Whether the reader is in the middle of something that needs the very nodes of a part of the page.
 * @param {Element} part
 */
export function isInUse(part) {
  const selection = getSelection();
  const isSelected = selection?.type === "Range" && selection.containsNode(part, true);
  const isBehindDialog = document.querySelector("dialog[open]")?.contains(part) === false;
  const isPressed = pressed && pointedIn(part) !== undefined;
  return isPressed || isSelected || isBehindDialog || part.querySelector("[aria-busy]") !== null;
}

/** Whether a key that is pressed now is meant as text. */
export const isTyping = () => Boolean(document.activeElement?.matches("input:not([type=checkbox]), textarea"));

/** @param {Element} element */
function isInView(element) {
  const { top, bottom } = element.getBoundingClientRect();
  return bottom > 0 && top < innerHeight;
}

/**
 * Lists the elements in a part of the page that must not move.
 * @param {Element} part
 */
export function anchorsIn(part) {
  const pointed = pointedIn(part);
  const row = pointed?.closest("[data-row]");
  const candidates = [
    document.activeElement, document.activeElement?.closest("[data-row]"),
    row ?? pointed?.closest(".card"), (row || isAimed) && pointed?.closest("a, button, summary, [data-key]"),
    // From a table's head or the gap between two cards, the pointer is on its way to a row.
    ...(pointed && !row ? rowsIn(pointed.closest("table") ?? pointed).filter(isInView) : []),
    // Nothing tells where a finger is about to land.
    ...(pointer?.touch ? rowsIn(part).filter(isInView) : []),
  ];
  return candidates.filter((element) => element instanceof Element).filter((e) => e !== part && part.contains(e));
}

/**
 * Notes where some elements are. The function that it gives tells whether a drawing has them all in the same places.
 * @param {Element[]} anchors
 * @param {Element} part
 */
export function positionsOf(anchors, part) {
  const noted = anchors.map((anchor) => ({ spot: spotOf(anchor, part), box: anchor.getBoundingClientRect() }));
  return (/** @type {Element} */ drawing) => noted.every(({ spot, box }) => {
    const now = elementAt(spot, drawing)?.getBoundingClientRect();
    return now && Math.abs(now.top - box.top) < 1 && Math.abs(now.left - box.left) < 1;
  });
}
