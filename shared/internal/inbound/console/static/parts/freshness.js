import { anchorsIn, isTyping } from "../lib/attention.js";
import { fill, h, redraw } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { when } from "./widgets.js";

/** @param {number} ms Since 1970. */
const age = (ms) => when(new Date(ms).toISOString());

/**
 * Says when what a part of the page shows is not current. The notes lie over it or follow it, so they shift nothing.
 * @param {object} options
 * @param {string} options.noun What a row is.
 * @param {AbortSignal} options.signal
 * @param {(takeFocus: boolean) => void} options.show Brings the part up to date.
 */
export function freshnessNotes({ noun, signal, show }) {
  // The age is outside the live region, or it would be read out every second.
  const news = h("span", { role: "status" });
  const since = h("span", { class: "soft" });
  const button = h("button", {
    type: "button", hidden: true, "data-repeatable": true, "aria-keyshortcuts": ".", title: "Or press the . key",
  });
  button.addEventListener("click", () => show(button.matches(":focus-visible")));
  const above = h("div", { class: "freshness" }, h("p", {}, news, since, button));
  const below = h("div", { class: "outage" });

  addEventListener("keydown", ({ key }) => {
    if (key === "." && !button.hidden && !isTyping()) button.click();
  }, { signal });

  /**
   * @param {string} text
   * @param {number} shownAt
   * @param {string} verb
   */
  function say(text, shownAt, verb) {
    if (news.textContent === text) return;
    fill(news, text);
    fill(since, " · as of ", age(shownAt), " · ");
    fill(button, verb);
    button.hidden = false;
  }

  function current() {
    fill(news);
    fill(since);
    button.hidden = true;
  }

  return {
    above, below, current,
    isAttended: () => anchorsIn(above).length > 0,
    /**
     * @param {number} added
     * @param {number} shownAt
     */
    heldBack: (added, shownAt) => say(added ? count(added, `new ${noun}`) : "There are changes", shownAt, "Show"),
    /** @param {number} shownAt */
    old: (shownAt) => say("Not up to date", shownAt, "Refresh"),
    /**
     * @param {HTMLElement} notice
     * @param {number} shownAt
     */
    failed(notice, shownAt) {
      // An alert that is drawn again is read out again.
      if (below.firstElementChild?.isEqualNode(notice)) return;
      const stale = h("p", { class: "notice warn" }, "What you see is old: it was loaded ", age(shownAt), ".");
      redraw(below, [notice, stale]);
    },
    recovered: () => fill(below),
  };
}
