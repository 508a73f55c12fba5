// Follows the reader from page to page, and brings Back and Forward to the place that was left.

import { elementAt, focusOn, placeIn, spotOf } from "./spots.js";

/**
 * Where the reader was on a page.
 * @typedef {object} Bookmark
 * @property {number} scroll
 * @property {ReturnType<typeof placeIn>} place
 * @property {{spot: import("./spots.js").Spot, top: number}} [focus]
 */

const main = /** @type {HTMLElement} */ (document.getElementById("page"));

/**
 * By the id that each entry of the browser's history is given.
 * @type {Map<number, Bookmark>}
 */
const bookmarks = new Map();
/** @type {{entry: number, title: string} | undefined} */
let shown;
let leaving = new AbortController();

// The browser would scroll before the page has its data.
history.scrollRestoration = "manual";

/** @returns {Bookmark} */
function bookmark() {
  const active = document.activeElement;
  const focus = active && active !== main && main.contains(active)
    ? { spot: spotOf(active, main), top: active.getBoundingClientRect().top }
    : undefined;
  return { scroll: scrollY, place: placeIn(main), focus };
}

/** Stops what the page was doing, and gives the signal for the next one. */
export function leave() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  // A page that is left before it has loaded keeps the bookmark that it was to return to.
  const isReturning = shown && bookmarks.has(shown.entry) && main.querySelector(".loading");
  if (shown && !isReturning) bookmarks.set(shown.entry, bookmark());
  leaving.abort();
  leaving = new AbortController();
  return leaving.signal;
}

/** Forgets where the reader has been, when another may take their place. */
export function forgetBookmarks() {
  bookmarks.clear();
  shown = undefined;
}

/**
 * Changes the address of the page that is shown. It draws nothing, and adds nothing to the history.
 * @param {string} place
 */
export const amendAddress = (place) => history.replaceState(history.state, "", place);

/**
 * Does something once the page has its data, unless the reader has begun to use it.
 * @param {() => void} work
 */
function whenLoaded(work) {
  const done = new AbortController();
  const signal = AbortSignal.any([leaving.signal, done.signal]);
  for (const type of ["pointerdown", "keydown", "wheel"]) addEventListener(type, () => done.abort(), { signal });
  function attempt() {
    if (signal.aborted || main.querySelector(".loading")) return;
    done.abort();
    work();
  }
  const observer = new MutationObserver(attempt);
  observer.observe(main, { childList: true, subtree: true });
  signal.addEventListener("abort", () => observer.disconnect());
  attempt();
}

/** @param {Bookmark} left */
function returnTo({ scroll, place, focus }) {
  place.unfold(main);
  scrollTo(0, scroll);
  const element = focus && elementAt(focus.spot, main);
  if (!element) return;
  focusOn(element);
  // New rows may have pushed it down.
  const wasInView = focus.top >= 0 && focus.top < innerHeight;
  if (wasInView) scrollBy(0, element.getBoundingClientRect().top - focus.top);
}

/** Sets the focus and the scrolling for a page that has just been drawn. */
export function arrive() {
  const before = shown;
  if (!history.state?.entry) history.replaceState({ entry: Math.random() }, "");
  shown = { entry: history.state.entry, title: document.title };
  const left = bookmarks.get(shown.entry);
  // A filter or an order has changed, and the keyboard stays at its control.
  const control = before?.title === shown.title ? bookmarks.get(before.entry)?.focus : undefined;
  focusOn((control && elementAt(control.spot, main)) ?? main.querySelector("[autofocus]") ?? main);
  scrollTo(0, 0);
  if (left) whenLoaded(() => returnTo(left));
}
