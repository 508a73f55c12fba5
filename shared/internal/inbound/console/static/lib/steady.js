// Changes a part of the page without moving what the reader points at or has focused.

import { anchorsIn, positionsOf } from "./attention.js";
import { h } from "./dom.js";
import { placeIn, rowsIn } from "./spots.js";

/**
 * What a part does not show yet.
 * @typedef {{added: number}} Backlog
 */

/**
 * Fixes the widths of columns and the least heights of rows, so that one row can change and leave the others alone.
 * @param {HTMLElement} drawing
 */
function pin(drawing) {
  const heads = [...drawing.querySelectorAll("th")].map((head) => ({ head, box: head.getBoundingClientRect() }));
  const rows = rowsIn(drawing).map((row) => ({ row, box: row.getBoundingClientRect() }));
  for (const { head, box } of heads) head.style.width = `${box.width}px`;
  for (const { row, box } of rows) row.style.setProperty("--height", `${box.height}px`);
  drawing.classList.add("pinned");
}

/**
 * @param {HTMLElement} row
 * @param {HTMLElement} successor
 * @param {ReturnType<typeof placeIn>} place
 */
function swap(row, successor, place) {
  successor.style.setProperty("--height", row.style.getPropertyValue("--height"));
  row.replaceWith(successor);
  place.restore(successor);
  place.refocus(successor);
}

/**
 * Brings the rows that are shown up to date where they stand. No row comes or goes, and one that lags is marked.
 * @param {HTMLElement} shown
 * @param {HTMLElement} fresh It loses the rows that are taken from it.
 * @param {boolean} asked The reader has acted on a row, and waits to see it change.
 * @returns {Backlog | undefined}
 */
function updateRows(shown, fresh, asked) {
  const text = fresh.textContent;
  const successors = new Map(rowsIn(fresh).map((row) => [row.dataset.row, row]));
  pin(shown);
  for (const row of rowsIn(shown)) {
    const successor = successors.get(row.dataset.row);
    successors.delete(row.dataset.row);
    row.classList.toggle("outdated", !successor);
    if (!successor || successor.textContent === row.textContent) continue;
    const anchors = anchorsIn(shown);
    const isAwaited = asked && anchors.includes(row);
    const isUnmoved = positionsOf(anchors, shown);
    const place = placeIn(row);
    swap(row, successor, place);
    if (isAwaited || isUnmoved(shown)) continue;
    swap(successor, row, place);
    row.classList.add("outdated");
  }
  return shown.textContent === text ? undefined : { added: successors.size };
}

/**
 * @param {HTMLElement} shown
 * @param {HTMLElement} fresh
 * @returns {Backlog | undefined}
 */
function backlogOf(shown, fresh) {
  if (shown.textContent === fresh.textContent) return undefined;
  const known = new Set(rowsIn(shown).map((row) => row.dataset.row));
  return { added: rowsIn(fresh).filter((row) => !known.has(row.dataset.row)).length };
}

/** A part of the page that is drawn again and again. */
export class Steady {
  /** @type {HTMLElement} */
  shown = h("div", { class: "stack" });
  element = h("div", { class: "steady" }, this.shown);

  /**
   * Shows a new drawing, whatever moves.
   * @param {import("./dom.js").Child} children
   */
  replace(children) {
    const place = placeIn(this.shown);
    this.#promote(this.#layOut(children, place), place);
  }

  /**
   * Shows as much of a new drawing as can be shown with nothing moving under the reader.
   * @param {import("./dom.js").Child} children
   * @param {object} options
   * @param {boolean} options.asked It follows the reader's own action, so only the other rows have to keep still.
   * @param {boolean} options.frozen Nothing may change, so it only tells what is behind.
   * @returns {{whole: boolean, backlog?: Backlog}}
   */
  offer(children, { asked, frozen }) {
    const [place, anchors] = [placeIn(this.shown), anchorsIn(this.shown)];
    const isUnmoved = positionsOf(anchors, this.shown);
    const fresh = this.#layOut(children, place);
    const rowsCouldSlide = anchors.some((anchor) => anchor.matches("[data-row]")) && rowsIn(fresh).length > 0;
    if (!frozen && (isUnmoved(fresh) || (asked && !rowsCouldSlide))) {
      this.#promote(fresh, place);
      return { whole: true };
    }
    fresh.remove();
    return { whole: false, backlog: frozen ? backlogOf(this.shown, fresh) : updateRows(this.shown, fresh, asked) };
  }

  /**
   * Lays a drawing out unseen, over the one that is shown, so that it can be measured.
   * @param {import("./dom.js").Child} children
   * @param {ReturnType<typeof placeIn>} place
   */
  #layOut(children, place) {
    const fresh = h("div", { class: "stack unseen" }, children);
    this.element.append(fresh);
    place.restore(fresh);
    return fresh;
  }

  /**
   * @param {HTMLElement} fresh
   * @param {ReturnType<typeof placeIn>} place
   */
  #promote(fresh, place) {
    fresh.classList.remove("unseen");
    this.shown.remove();
    this.shown = fresh;
    place.refocus(fresh);
  }
}
