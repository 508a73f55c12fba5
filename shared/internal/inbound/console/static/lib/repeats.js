// Drops the second half of a double click, and a held or doubled Enter. By then the first half may have put another
// button in the same place: a confirmation, a new review, or that of the next row.

// Systems take two clicks for a double click if they are this close in time and place.
const doubleMS = 500;
const doublePixels = 8;
const longestWaitMS = 30_000;

const controls = "button, a, summary";

/**
 * When each part of the page was put there.
 * @type {WeakMap<Node, number>}
 */
const arrivals = new WeakMap();

/**
 * The last click or Enter, until the reader shows that the next is meant: by a move, by typing or by another key.
 * @type {{click?: MouseEvent, key?: KeyboardEvent}}
 */
let last = {};

/** @param {Event} event */
const controlOf = ({ target }) => (target instanceof Element ? target.closest(controls) : null);

/** @param {Event} event */
const keyOf = (event) => controlOf(event)?.getAttribute("data-key");

/**
 * Whether an event follows closely on the one before it, or on the arrival of its target.
 * @param {Event} event
 * @param {Event} before
 */
function isHasty(event, before) {
  // A control that a refresh has drawn again is no surprise to the reader.
  const isRedrawn = Boolean(keyOf(event)) && keyOf(event) === keyOf(before);
  const times = isRedrawn ? [] : event.composedPath().map((node) => arrivals.get(/** @type {Node} */ (node)) ?? 0);
  // What comes much later, by a refresh, is no answer to the event before.
  const answers = times.filter((time) => time - before.timeStamp < longestWaitMS);
  return event.timeStamp - Math.max(before.timeStamp, ...answers) < doubleMS;
}

/** @param {MouseEvent} event */
function isNearLastClick({ clientX, clientY }) {
  const { click } = last;
  return click !== undefined && Math.hypot(clientX - click.clientX, clientY - click.clientY) <= doublePixels;
}

/** @param {Event} event */
const isOnGuardedButton = (event) => controlOf(event)?.matches("button:not([data-repeatable])");

/** @param {MouseEvent} event */
function isRepeatedClick(event) {
  // A click that a key or a script has made counts no presses.
  if (event.detail === 0 || !last.click || !isNearLastClick(event)) return false;
  return [last.click, event].some(isOnGuardedButton) && (event.detail > 1 || isHasty(event, last.click));
}

/** @param {Event} event */
function drop(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

/** @param {MouseEvent} event */
function onClick(event) {
  if (isRepeatedClick(event)) drop(event);
  else if (event.detail > 0) last = { click: event };
}

/** @param {KeyboardEvent} event */
function activates({ key, target, ctrlKey, metaKey, isComposing }) {
  if (!(target instanceof Element) || isComposing) return false;
  if (key === " ") return target.matches("button");
  return key === "Enter" && !target.matches("a") && (ctrlKey || metaKey || !target.matches("textarea"));
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  if (["Control", "Meta", "Shift", "Alt"].includes(event.key)) return;
  if (!activates(event)) last.key = undefined;
  else if (event.repeat || (last.key && isHasty(event, last.key))) drop(event);
  else last = { key: event };
}

export function ignoreRepeats() {
  new MutationObserver((records) => {
    const now = performance.now();
    for (const { addedNodes } of records) addedNodes.forEach((node) => arrivals.set(node, now));
  }).observe(document.body, { childList: true, subtree: true });

  addEventListener("click", onClick, true);
  // The second press would move the focus, and select a word.
  addEventListener("mousedown", (event) => isRepeatedClick(event) && event.preventDefault(), true);
  addEventListener("pointermove", (event) => isNearLastClick(event) || (last.click = undefined), true);
  addEventListener("keydown", onKey, true);
  addEventListener("input", ({ isTrusted }) => isTrusted && (last = {}), true);
}
