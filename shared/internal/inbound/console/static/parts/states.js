import { Refusal } from "../lib/api.js";
import { h } from "../lib/dom.js";

const nextSteps = new Map([
  ["NO_ANSWER", "Check that it is running and that you are online."],
  ["NOT_FOUND", "Check the id. What is very new may take a moment to be listed, and finished tasks expire."],
  ["STORE_UNAVAILABLE", "Try again in a moment. The router's log has the cause."],
  ["INTERNAL_ERROR", "The log of the router, or of the agent that failed, has the cause."],
  ["RATE_LIMITED", "Wait a minute, or switch off Live: refreshing counts against the key's limit."],
  ["BUDGET_EXCEEDED", "Wait for the budget's next period, or raise it in the config."],
  ["INVALID_CONFIG", "Nothing was changed. Correct it and review again."],
  ["NO_ROUTE", "Teach it on the Unrouted page, add a rule, or set router.default_target."],
  ["AGENT_NOT_FOUND", "The Agents page lists the ids that exist."],
  ["AGENT_UNAVAILABLE", "The Agents page shows which agents are down, and why."],
  ["AGENT_UNREACHABLE", "Check that the agent is running at its endpoint."],
  ["CONNECT_TIMEOUT", "Check that the router can reach the agent's endpoint."],
  ["AGENT_TIMEOUT", "Raise the agent's timeout, or have it answer “accepted” and report later."],
  ["BUFFER_OVERFLOW", "Wait for the agent's queue to drain, or raise its max_queue."],
]);

export const loading = (what = "Loading…") => h("p", { class: "state loading", role: "status" }, what);

/**
 * @param {string} title
 * @param {import("../lib/dom.js").Child[]} nextStep
 */
export function empty(title, ...nextStep) {
  return h("div", { class: "state card" }, h("h2", {}, title), h("p", {}, ...nextStep));
}

/** A page of a list that is empty, although the list goes on. */
export function moreToSearch(onward = "Older") {
  return empty("There are more to look through", `The router searches a stretch at a time. Go on with ${onward}.`);
}

/**
 * An error that the router recorded or foresees.
 * @param {API.Failure} error
 * @param {import("../lib/dom.js").Child} [action]
 */
export function fault({ error_code: code, error_message: message }, action) {
  const nextStep = nextSteps.get(code);
  return h("div", { class: "notice bad" }, h("strong", {}, code), h("p", {}, message), nextStep && h("p", { class: "soft" }, nextStep), action);
}

/**
 * @param {unknown} error
 * @returns {API.Failure}
 */
function described(error) {
  if (!(error instanceof Refusal)) {
    return { error_code: "The console failed", error_message: `${error}. Reload the page.` };
  }
  if (!error.outcomeUnknown) return { error_code: error.code, error_message: error.message };
  const advice = "It may or may not have been done, so look before you try again.";
  return { error_code: "The outcome is unknown", error_message: `${error.code}: ${error.message}\n${advice}` };
}

/**
 * A call of the console's own that failed.
 * @param {unknown} error
 * @param {() => unknown} [retry]
 */
export function failure(error, retry) {
  const again = retry && h("button", { "data-key": "again", "data-repeatable": true, onclick: () => retry() },
    "Try again");
  const notice = fault(described(error), again);
  notice.role = "alert";
  return notice;
}

/** @param {import("../lib/dom.js").Child[]} text */
export const warning = (...text) => h("p", { class: "notice warn" }, ...text);
