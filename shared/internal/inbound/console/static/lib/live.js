import { failure, loading } from "../parts/states.js";
import { fill, h, redraw } from "./dom.js";

/** Whether pages refresh by themselves. The bar has a switch for it. */
export const refreshing = { on: true };

/**
 * Gives a function that draws data into an element, unless it is the data that is shown.
 * @template T
 * @param {HTMLElement} element
 * @param {(data: T) => import("./dom.js").Child} draw
 */
function whenChanged(element, draw) {
  let shown = "";
  return (/** @type {T} */ data) => {
    const text = JSON.stringify(data);
    if (text !== shown) redraw(element, draw(data));
    shown = text;
  };
}

/**
 * Loads data and draws it, with a loading state and an error state. When a later load fails, the
 * last data stays below the error.
 * @template T
 * @param {object} options
 * @param {AbortSignal} options.signal
 * @param {() => Promise<T>} options.load
 * @param {(data: T, refresh: () => Promise<void>) => import("./dom.js").Child} options.draw
 * @param {(data: T) => number} [options.every] Seconds until the next load.
 */
export function live({ signal, load, draw, every }) {
  const problem = h("div");
  const content = h("div", { class: "stack" }, loading());
  const show = whenChanged(content, (/** @type {T} */ data) => draw(data, refresh));
  let timer = 0, newest = 0, seconds = 0, drawn = false;

  /** @returns {Promise<void>} */
  async function refresh() {
    clearTimeout(timer);
    const mine = ++newest;
    const superseded = () => signal.aborted || mine !== newest;
    try {
      const data = await load();
      if (superseded()) return;
      show(data);
      fill(problem);
      [drawn, seconds] = [true, every?.(data) ?? 0];
    } catch (error) {
      if (superseded()) return;
      if (!drawn) fill(content);
      redraw(problem, failure(error, refresh));
    }
    if (seconds) timer = setTimeout(tick, seconds * 1000);
  }

  // Each load costs store reads, so a hidden tab makes none. A redraw would drop the reader's selection.
  function tick() {
    if (signal.aborted) return;
    if (refreshing.on && !document.hidden && getSelection()?.isCollapsed !== false) refresh();
    else timer = setTimeout(tick, 500);
  }

  refresh();
  return h("div", { class: "stack" }, problem, content);
}
