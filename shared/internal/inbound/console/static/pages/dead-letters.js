import { at, call, get } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { live } from "../lib/live.js";
import { place } from "../lib/places.js";
import { may } from "../lib/roles.js";
import { action, announce, confirmed, showResult } from "../parts/actions.js";
import { code } from "../parts/code.js";
import { empty, moreToSearch } from "../parts/states.js";
import { badge, heading, pager, when } from "../parts/widgets.js";

/**
 * Gives a function that draws a letter's whole body. A list holds only its beginning, so the body is read when it is
 * first opened, and is kept for the drawings that follow.
 * @param {AbortSignal} signal
 */
function bodyReader(signal) {
  /** @type {Map<string, string>} */
  const known = new Map();

  /** @param {string} id */
  async function load(id) {
    /** @type {API.DeadLetter} */
    const letter = await get(at`dead-letters/${id}`, { signal });
    known.set(id, letter.body || "(empty)");
    return known.get(id);
  }

  return (/** @type {string} */ id) => {
    const body = h("div", {}, known.has(id) && code(known.get(id)));
    const ontoggle = () => body.hasChildNodes() || fill(body, live({ signal, load: () => load(id), draw: code }));
    return h("details", { ontoggle }, h("summary", { "data-key": id }, "Message"), body);
  };
}

/**
 * @param {string} id
 * @param {API.Status} reader
 * @param {() => unknown} changed
 */
function letterButtons(id, reader, changed) {
  async function redrive() {
    await call("POST", at`dead-letters/${id}/redrive`).finally(() => void changed());
    showResult(buttons, "Redriven");
    announce("It is being tried again. If it fails, it returns here.");
  }
  async function discard() {
    if (!(await confirmed("Discard this message?", "It is deleted for good.", "Discard the message"))) return;
    await call("DELETE", at`dead-letters/${id}`).finally(() => void changed());
    showResult(buttons, "Discarded");
    announce("Discarded.");
  }
  /** @type {HTMLElement} */
  const buttons = h("div", { class: "row" },
    may(reader, "operate") && action("Redrive", { "data-key": `redrive ${id}` }, redrive),
    may(reader, "administer") && action("Discard", { class: "danger", "data-key": `discard ${id}` }, discard));
  return buttons;
}

/**
 * @param {API.DeadLetter} letter
 * @param {HTMLElement} buttons
 * @param {HTMLElement} body
 */
function letterCard({ id, source, reason, destination, at: time, task_id: task }, buttons, body) {
  return h("article", { class: "card pad stack tight", "data-row": id },
    h("div", { class: "row apart" }, h("h2", { class: "reason" }, reason), buttons),
    destination && h("p", {}, h("span", { class: "soft" }, "Going to "), h("code", {}, destination)),
    h("p", { class: "row soft" }, badge(source, "plain"), when(time), h("code", {}, id),
      task && h("a", { href: place("search", { id: task }) }, "Its task")),
    body);
}

/**
 * @param {URLSearchParams} query
 * @param {string | undefined} next
 */
function nothing(query, next) {
  if (next) return moreToSearch();
  if (query.has("cursor")) return empty("No older dead letters", "Go back with Newest.");
  return empty("No dead letters", "Nothing is waiting. A request that failed is not a dead letter: see the ",
    h("a", { href: place("tasks", { status: "failed" }) }, "failed tasks"), ".");
}

/** @param {import("../lib/places.js").Visit} visit */
export function deadLettersPage({ query, signal, status }) {
  const bodyOf = bodyReader(signal);
  /** @returns {Promise<{dead_letters: API.DeadLetter[], next?: string}>} */
  const load = () => get("dead-letters", { signal, query: { cursor: query.get("cursor"), limit: "50" } });
  return h("div", { class: "stack" },
    heading("Dead letters", "Messages that could not be handled or delivered. Mend the cause, then redrive."),
    live({
      signal, load, noun: "dead letter", every: () => 5,
      draw: ({ dead_letters: letters, next }, refresh) => [
        letters.map((letter) => letterCard(letter, letterButtons(letter.id, status, refresh), bodyOf(letter.id))),
        letters.length === 0 && nothing(query, next),
        pager("dead-letters", query, next),
      ],
    }));
}
