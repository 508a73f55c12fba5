// The one way in which a page loads what it shows, and keeps it fresh.

import { freshnessNotes } from "../parts/freshness.js";
import { failure, loading } from "../parts/states.js";
import { anchorsIn, isInUse } from "./attention.js";
import { h } from "./dom.js";
import { onTick, poll } from "./poll.js";
import { focusOn } from "./spots.js";
import { Steady } from "./steady.js";

// Data counts as old once its refresh is this late.
const graceMS = 5000;

/**
 * @template T
 * @typedef {object} Options
 * @property {AbortSignal} signal
 * @property {() => Promise<T>} load
 * @property {(data: T, refresh: () => Promise<void>) => import("./dom.js").Child} draw It makes new nodes each time,
 *   which may never be shown. It marks each row of a list with data-row, and calls refresh after the reader's action.
 * @property {(data: T) => number} [every] Seconds until the next load.
 * @property {string} [noun] What a row is, as in "3 new tasks".
 */

/**
 * Loads data and draws it, with a loading state and an error state. What would move under the reader is held back and
 * announced. When a later load fails or is overdue, the last data stays, marked with its age.
 * @template T
 * @param {Options<T>} options
 */
export function liveView({ signal, load, draw, every, noun = "row" }) {
  const view = new Steady();
  const notes = freshnessNotes({ noun, signal, show: showAll });
  /**
   * The newest data, for as long as some of it is not shown.
   * @type {{data: T, interrupted?: boolean} | undefined}
   */
  let held;
  let newest = "", asked = false, awaitsAnswer = false;
  let shownAt = 0, loadedAt = 0, oldAt = Infinity;

  /** @param {T} data */
  function loaded(data) {
    const text = JSON.stringify(data);
    const seconds = every?.(data) ?? 0;
    [loadedAt, oldAt] = [Date.now(), seconds ? Date.now() + seconds * 1000 + graceMS : Infinity];
    // The note must not go from under a reader who is about to press its button.
    const keepsNote = !awaitsAnswer && notes.isAttended();
    asked ||= awaitsAnswer;
    awaitsAnswer = false;
    if (text !== newest || !shownAt) held = { data };
    newest = text;
    if (notes.below.contains(document.activeElement)) focusOn(view.element);
    notes.recovered();
    if (!shownAt) replace();
    else if (held) offer(keepsNote || isInUse(view.shown));
    else upToDate();
  }

  /** @param {unknown} error */
  function failed(error) {
    if (shownAt) notes.failed(failure(error, reload), shownAt);
    else view.replace(failure(error, reload));
  }

  function upToDate() {
    [held, asked, shownAt] = [undefined, false, loadedAt];
    notes.current();
  }

  function replace() {
    if (held) view.replace(draw(held.data, refresh));
    upToDate();
  }

  /** @param {boolean} frozen Nothing may change but the note. */
  function offer(frozen) {
    if (!held) return;
    held.interrupted = frozen;
    const { whole, backlog } = view.offer(draw(held.data, refresh), { asked, frozen });
    if (whole) return upToDate();
    if (!backlog) {
      shownAt = loadedAt;
      notes.current();
    } else {
      notes.heldBack(backlog.added, shownAt);
    }
    asked &&= held.interrupted;
  }

  /** @param {boolean} takeFocus */
  function showAll(takeFocus) {
    if (held) replace();
    else refresh();
    if (takeFocus) focusOn(view.shown);
  }

  function refresh() {
    awaitsAnswer = true;
    return reload();
  }

  onTick(signal, () => {
    if (!held && Date.now() > oldAt) notes.old(shownAt);
    if (!held || isInUse(view.shown) || notes.isAttended()) return;
    if (held.interrupted || anchorsIn(view.shown).length === 0) offer(false);
  });

  view.replace(loading());
  const reload = poll({ signal, load, every, loaded, failed });
  return { element: h("div", { class: "live" }, notes.above, view.element, notes.below), reload };
}

/**
 * A liveView for a page that needs only its element.
 * @template T
 * @param {Options<T>} options
 */
export const live = (options) => liveView(options).element;
