// Retries or cancels all the tasks that pass a filter: it counts them, asks, and then goes through them page by page.

import { call, get, timeLimits } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { place } from "../lib/places.js";
import { action, announce, announceFailure, showDialog } from "./actions.js";
import { failure, loading, warning } from "./states.js";

/** @typedef {import("../lib/places.js").Query} Filter */

const wording = {
  retry: {
    verb: "Retry", done: "Retried", look: "primary",
    consequence: "Each runs again as a new task. One that has been retried already is left out.",
    children: "A chain is retried once, from its root, so the filter must match the root.",
  },
  cancel: {
    verb: "Cancel", done: "Cancelled", look: "danger",
    consequence: "Their agents are told to stop, and the tasks that they started are cancelled too.",
    children: "Those end with their parents.",
  },
};

const mostRefusalsShown = 10;

/** @returns {API.BulkResult} */
const nothingYet = () => ({ matched: 0, started: 0 });

/**
 * @param {API.BulkResult} total
 * @param {API.BulkResult} page
 * @returns {API.BulkResult}
 */
function plus(total, page) {
  return {
    matched: total.matched + page.matched,
    started: total.started + page.started,
    children: (total.children ?? 0) + (page.children ?? 0),
    failed_again: (total.failed_again ?? 0) + (page.failed_again ?? 0),
    // The pages go back in time.
    failed_again_since: page.failed_again_since ?? total.failed_again_since,
    refused: [...(total.refused ?? []), ...(page.refused ?? [])],
    next: page.next,
  };
}

/**
 * Ends a filter just after its newest task, so that later ones are left alone. The browser's clock may be wrong, so the
 * time is the router's. It gives nothing if no task passes the filter.
 * @param {Filter} filter
 * @param {AbortSignal} signal
 */
async function pinned(filter, signal) {
  let cursor;
  do {
    /** @type {API.TaskList} */
    const page = await get("tasks", { signal, seconds: timeLimits.search, query: { ...filter, cursor, limit: "1" } });
    if (page.tasks.length > 0) {
      const until = Date.parse(page.tasks[0].created_at) + 1;
      return Date.parse(filter.until ?? "") <= until ? filter : { ...filter, until: new Date(until).toISOString() };
    }
    cursor = page.next;
  } while (cursor);
  return undefined;
}

/** @param {API.BulkRefusal[]} refused */
function refusals(refused) {
  return refused.length > 0 && h("div", { class: "notice warn" },
    h("strong", {}, `${count(refused.length, "task")} refused`),
    refused.slice(0, mostRefusalsShown).map(({ task_id: id, error }) =>
      h("p", {}, h("a", { href: place("search", { id }) }, h("code", {}, id)), `: ${error.error_message}`)));
}

/** One bulk action, from its count to its result. Closing its dialog stops it after the page that is under way. */
class BulkDialog {
  #body = h("div", { class: "stack", role: "status" });
  #buttons = h("div", { class: "row end" });
  #close = h("button", { type: "button", autofocus: true, onclick: () => this.#dialog.close() }, "Close");
  #closed = new AbortController();
  #counted = nothingYet();
  #done = nothingYet();
  /** @type {HTMLDialogElement} */
  #dialog;
  #kind;
  #words;
  #filter;
  #changed;

  /**
   * @param {keyof typeof wording} kind
   * @param {Filter} filter
   * @param {() => unknown} changed
   */
  constructor(kind, filter, changed) {
    this.#kind = kind;
    this.#words = wording[kind];
    this.#filter = filter;
    this.#changed = changed;
    const terms = Object.entries(filter).map(([name, value]) =>
      h("code", { class: "badge plain" }, `${name}=${value}`));
    this.#buttons.append(this.#close);
    this.#dialog = showDialog(`${this.#words.verb} all that match`, { class: "card stack" },
      h("div", { class: "row tight" }, terms), this.#body, this.#buttons);
    this.#dialog.addEventListener("close", () => this.#closed.abort());
  }

  /**
   * @param {import("../lib/dom.js").Child} content
   * @param {HTMLElement | false} [next] The button that goes on.
   */
  #show(content, next) {
    fill(this.#body, content);
    this.#close.focus();
    this.#close.nextSibling?.remove();
    if (next) this.#buttons.append(next);
  }

  async begin() {
    this.#show(loading("Counting…"));
    try {
      const filter = await pinned(this.#filter, this.#closed.signal);
      if (filter) {
        this.#filter = filter;
        this.#counted = await this.#count();
      }
      this.#ask();
    } catch (error) {
      if (!this.#closed.signal.aborted) this.#show(failure(error, () => this.begin()));
    }
  }

  async #count() {
    let total = nothingYet();
    do {
      const body = JSON.stringify({ filter: this.#filter, dry_run: true, cursor: total.next });
      const options = { body, signal: this.#closed.signal, readOnly: true, seconds: timeLimits.dryRun };
      total = plus(total, await call("POST", `tasks/${this.#kind}`, options));
      if (total.next) this.#show(loading(`Counting… ${total.matched.toLocaleString("en")} so far`));
    } while (total.next);
    return total;
  }

  /** @param {string} [news] */
  #ask(news) {
    const { verb, look, consequence, children: aboutChildren } = this.#words;
    const { matched, children, failed_again: failedAgain, failed_again_since: since } = this.#counted;
    const tasks = count(matched, "task");
    const theRetries = place("tasks", { ...this.#filter, since, until: "" });
    this.#show([
      news && warning(news),
      h("p", {}, h("strong", {}, matched ? `${tasks} to ${this.#kind}.` : `There is nothing to ${this.#kind}.`)),
      matched > 0 && h("p", {}, `${consequence} Newer tasks are left alone.`),
      Boolean(children) && h("p", { class: "soft" },
        `Not counted: ${count(children ?? 0, "sub-request")}. ${aboutChildren}`),
      Boolean(failedAgain) && h("p", { class: "soft" },
        `Not counted: ${count(failedAgain ?? 0, "task")} that an earlier retry started, and that failed too. `,
        h("a", { href: theRetries }, "Show those, to retry them")),
    ], matched > 0 && action(`${verb} ${tasks}`, { class: look }, () => this.#run()));
  }

  async #run() {
    try {
      this.#showProgress();
      if (await this.#hasGrown()) return this.#ask("More tasks match than a moment ago. Nothing has been done yet.");
      await this.#actOnPages();
      this.#showResult();
    } catch (error) {
      const again = action("Go on", { class: this.#words.look }, () => this.#run());
      const advice = h("p", { class: "soft" }, `Going on is safe: no task is ${this.#words.done.toLowerCase()} twice.`);
      if (this.#dialog.open) this.#show([h("p", {}, this.#tally()), failure(error), advice], again);
      else if (error !== this.#closed.signal.reason) announceFailure(error);
    } finally {
      this.#changed();
    }
  }

  /** An older task may have come to match since the count, by failing. */
  async #hasGrown() {
    if (this.#done.matched > 0) return false;
    const now = await this.#count();
    if (now.matched <= this.#counted.matched) return false;
    this.#counted = now;
    return true;
  }

  async #actOnPages() {
    do {
      this.#showProgress();
      const body = JSON.stringify({ filter: this.#filter, cursor: this.#done.next });
      this.#done = plus(this.#done, await call("POST", `tasks/${this.#kind}`, { body }));
    } while (this.#done.next && this.#dialog.open);
  }

  #tally() {
    return `${this.#words.done} ${this.#done.started.toLocaleString("en")} of ${count(this.#counted.matched, "task")}.`;
  }

  #showProgress() {
    const bar = h("progress", { value: this.#done.matched, max: this.#counted.matched, "aria-label": "Progress" });
    this.#show([h("p", {}, `${this.#tally()} Close to stop.`), bar]);
  }

  #showResult() {
    if (!this.#dialog.open) return announce(this.#tally());
    const { started, refused = [] } = this.#done;
    const isShort = started + refused.length < this.#counted.matched;
    this.#show([
      h("p", { class: "notice good" }, this.#tally()),
      refusals(refused),
      isShort && h("p", { class: "soft" }, "The others had been dealt with, or no longer matched."),
    ]);
  }
}

/**
 * @param {keyof typeof wording} kind
 * @param {Filter} filter
 * @param {() => unknown} changed
 */
export function bulkButton(kind, filter, changed) {
  const onclick = () => new BulkDialog(kind, filter, changed).begin();
  return h("button", { type: "button", onclick }, `${wording[kind].verb} all that match…`);
}
