import { isPassing, Refusal } from "../lib/api.js";
import { tryOut } from "../lib/changes.js";
import { fill, h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { action } from "./actions.js";
import { changedSecrets, diff } from "./code.js";
import { replayed } from "./replay.js";
import { save } from "./saving.js";
import { failure, loading, warning } from "./states.js";

/**
 * @typedef {object} Danger Something that the author may not mean to do.
 * @property {string} text
 * @property {string} verb What the button says in that case.
 *
 * @typedef {object} Change
 * @property {import("../lib/changes.js").Request} request
 * @property {string} verb What the button that stores it says.
 * @property {number} [basedOn] The version that the author was looking at.
 * @property {(signal: AbortSignal) => Promise<Danger | undefined>} [danger] It is asked anew for each review.
 * @property {(refusal: Refusal) => void} [refused] Shows the cause in the form.
 * @property {(version: number, attended: boolean) => void} stored The author is attending unless they have left the
 *   page, typed on or begun another review.
 */

/** @param {string[]} [warnings] */
function warningList(warnings = []) {
  return warnings.length > 0 && h("div", { class: "notice warn warnings" },
    h("strong", {}, count(warnings.length, "warning")),
    h("ul", {}, warnings.map((text) => h("li", {}, text))));
}

/**
 * Whatever speaks against a change comes before its button, for the eye and for the Tab key.
 * @param {Change} change
 * @param {API.Applied} trial
 * @param {Danger | undefined} danger
 */
function objections({ basedOn }, { version, warnings, diff: text = "" }, danger) {
  const secrets = changedSecrets(text);
  return [
    danger && h("p", { class: "notice bad" }, danger.text),
    basedOn !== undefined && basedOn !== version && warning(
      `Someone stored version ${version} after you began, and yours is not stored yet. `,
      "Check below that it undoes nothing of theirs."),
    secrets.length > 0 && warning(`This changes ${count(secrets.length, "secret")}: ${secrets.join("; ")}.`),
    warningList(warnings),
  ];
}

/**
 * The step before every change to the config: its diff, its warnings and a replay of recent requests.
 * It is stored only over the version that was reviewed.
 * @param {string} hint What the panel says until there is something to review.
 * @param {AbortSignal} signal
 * @param {API.Status} reader
 */
export function reviewPanel(hint, signal, reader) {
  // The news of a save has a place of its own, since it must outlast the review that led to it.
  const news = h("div", { class: "news", role: "status" });
  const content = h("div", { class: "stack" });
  const element = h("section", { class: "card pad stack review", "aria-label": "Review", tabindex: -1 }, news, content);
  /** @type {AbortController | undefined} */
  let shown;

  /**
   * Takes the review away. If its button had the keyboard, the panel keeps it.
   * @param {HTMLElement} state
   */
  function showInstead(state) {
    if (content.contains(document.activeElement)) element.focus({ preventScroll: true });
    fill(content, state);
  }

  function clear() {
    shown?.abort();
    shown = undefined;
    showInstead(h("p", { class: "state" }, hint));
  }

  /** Brings the eye and the keyboard to the top of the review. On a phone it is below the form. */
  function attend() {
    element.focus({ preventScroll: true });
    element.scrollTop = 0;
    element.scrollIntoView({ block: "nearest" });
  }

  /** Withdraws the review, because the text is no longer the one that was reviewed. */
  function outdate() {
    if (!shown) return;
    shown.abort();
    showInstead(h("p", { class: "state" }, "You have edited it since the review. Review it again."));
  }

  /**
   * @param {Change} change
   * @param {API.Applied} trial
   * @param {AbortSignal} current
   */
  function saveAs(change, trial, current) {
    return save({ request: change.request, trial, author: reader.caller }, {
      news,
      stored: (version) => change.stored(version, !current.aborted),
      async overtaken() {
        if (current.aborted) return false;
        await review({ ...change, basedOn: trial.version });
        return true;
      },
    });
  }

  /**
   * @param {Change} change
   * @param {AbortSignal} current
   */
  async function findings(change, current) {
    const trial = await tryOut(change.request, current);
    if (!trial.diff) return [h("h2", {}, "Nothing would change"), warningList(trial.warnings)];
    // What someone stores after the trial makes the save a conflict, so nothing slips in between the two.
    const danger = await change.danger?.(current);
    const button = action(danger?.verb ?? change.verb, { class: danger ? "danger" : "primary" },
      () => saveAs(change, trial, current));
    return [
      h("h2", {}, "What would change"),
      objections(change, trial, danger),
      h("div", { class: "row" }, button, h("span", { class: "soft small" }, `as version ${trial.version + 1}`)),
      diff(trial.diff),
      trial.replay && replayed(trial.replay, reader),
    ].flat();
  }

  /** @param {Change} change */
  async function review(change) {
    shown?.abort();
    shown = new AbortController();
    news.querySelector(".bad")?.remove(); // The new review says how things stand now.
    const current = AbortSignal.any([signal, shown.signal]);
    showInstead(loading("Checking, and replaying recent requests…"));
    // An answer that comes late must not take the keyboard from wherever the author has gone.
    const startedAt = document.activeElement;
    const isWaiting = () => [startedAt, document.body].includes(document.activeElement);
    try {
      const found = await findings(change, current);
      if (current.aborted) return;
      fill(content, found);
      if (isWaiting()) attend();
    } catch (error) {
      if (current.aborted) return;
      fill(content, failure(error, isPassing(error) ? () => review(change) : undefined));
      if (!isWaiting()) return;
      attend();
      if (error instanceof Refusal) change.refused?.(error);
    }
  }

  clear();
  return { element, review, clear, outdate };
}
