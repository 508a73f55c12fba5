// The mark in the bar, which says on every page whether something is wrong.

import { calls, get } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { place } from "../lib/places.js";
import { onTick, poll } from "../lib/poll.js";
import { may } from "../lib/roles.js";

/** @typedef {{title: string, advice: string, href?: string, items?: {text: string, href?: string}[]}} Problem */

// On AWS one look at the status is a request and a handful of table reads.
export const statusSeconds = 15;
const mostCounted = 100;

/**
 * @param {number} n The router stops counting at a hundred.
 * @param {string} noun
 */
const counted = (n, noun) => (n < mostCounted ? count(n, noun) : `${mostCounted}+ ${noun}s`);

/**
 * Lists what a status says is wrong. A link is given only where the reader may follow it.
 * @param {API.Status} status
 * @returns {Problem[]}
 */
export function problemsOf(status) {
  const { troubled_agents: agents = [], stalled_tasks: tasks = [], stranded_rules: rules = [] } = status;
  const problems = [
    agents.length > 0 && {
      title: `${counted(agents.length, "agent")} in trouble`, href: place("agents"),
      advice: "The Agents page says since when, and why.",
      items: agents.map((id) => ({ text: id, href: place("agents", { filter: id }) })),
    },
    Boolean(status.dead_letters) && {
      title: counted(status.dead_letters ?? 0, "dead letter"),
      href: may(status, "readAll") ? place("dead-letters") : undefined,
      advice: "Messages could not be handled or delivered. Mend the cause, then redrive them.",
    },
    tasks.length > 0 && {
      title: counted(tasks.length, "stalled task"),
      advice: "An agent accepted the work and is gone. Start the agent, or cancel the task.",
      items: tasks.map((id) => ({ text: id, href: may(status, "readTasks") ? place("search", { id }) : undefined })),
    },
    Boolean(status.sweep_fault) && {
      title: "The sweep fails", advice: `Overdue tasks and probes may wait until it works: ${status.sweep_fault}`,
    },
    rules.length > 0 && {
      title: count(rules.length, "stranded rule"), href: place("rules"),
      advice: "None of a rule's agents is online. Start one, or add a fallback.",
      items: rules.map((name) => ({ text: name, href: place("rule", { name }) })),
    },
  ];
  return problems.filter((problem) => problem !== false);
}

const words = h("span", { role: "status" });

/** It keeps its size whatever it says, so that the page below it never moves. */
export const healthMark = h("a", { class: "health plain" }, h("span", { class: "dot" }), words);

/**
 * @param {string} tone
 * @param {string} text
 * @param {Problem[]} problems
 */
function mark(tone, text, problems = []) {
  const title = problems.map((problem) => problem.title).join(", ") || text;
  if (words.textContent === text && healthMark.title === title) return;
  const href = (problems.length === 1 && problems[0].href) || place("health");
  Object.assign(healthMark, { className: `health ${tone}`, title, href });
  fill(words, text);
}

/**
 * Keeps the mark up to date.
 * @param {API.Status} first The status that has just been read.
 * @param {AbortSignal} signal
 */
export function watchHealth(first, signal) {
  /** @type {API.Status | undefined} */
  let status = first;
  let readAt = 0, isAway = false, mayHaveChanged = false;

  function draw() {
    if (isAway) return mark("bad", "Router away");
    if (!status) return mark("bad", "Status fails");
    const problems = problemsOf(status);
    if (problems.length > 1) return mark("bad", count(problems.length, "problem"), problems);
    if (problems.length > 0) return mark("bad", problems[0].title, problems);
    if (Date.now() - readAt > 3 * statusSeconds * 1000) return mark("plain", "Not checked");
    return mark("good", may(status, "readConfig") ? "All is well" : "Connected");
  }

  const reload = poll({
    signal, every: () => statusSeconds,
    load: async () => (readAt ? /** @type {API.Status} */ (await get("status", { signal })) : first),
    loaded: (fresh) => ([status, readAt] = [fresh, Date.now()]),
    failed: () => (status = undefined),
  });
  calls.addEventListener("changed", () => (mayHaveChanged = true), { signal });
  calls.addEventListener("unanswered", () => (isAway = mayHaveChanged = true), { signal });
  calls.addEventListener("answered", () => (isAway = false), { signal });
  onTick(signal, () => {
    if (mayHaveChanged && !isAway) {
      mayHaveChanged = false;
      reload();
    }
    draw();
  });
  mark("plain", "Checking…");
}
