import { h } from "../lib/dom.js";
import { duration, instant, isOpen, isUnsuccessful } from "../lib/format.js";
import { indented } from "../lib/json-text.js";
import { payloadSourceOf, sourceOf } from "../lib/json.js";
import { conversationOf, place } from "../lib/places.js";
import { controls, may } from "../lib/roles.js";
import { figureText, usageText } from "../lib/usage.js";
import { copyButton, taskAction } from "./actions.js";
import { approvalRecord, endUser } from "./approval.js";
import { code, coloured } from "./code.js";
import { fault } from "./states.js";
import { badge, facts, stalledBadge } from "./widgets.js";

/** @typedef {{hop: API.Hop, hops: API.Hop[], task: API.Task}} Shown A hop, all those of its trace, and its task. */

/**
 * @param {string} id
 * @param {string} region
 */
function xrayLink(id, region) {
  const host = region.startsWith("cn-") ? "console.amazonaws.cn" : region.startsWith("us-gov-") ? "console.amazonaws-us-gov.com" : "console.aws.amazon.com";
  const href = `https://${host}/cloudwatch/home?region=${encodeURIComponent(region)}#xray:traces/${encodeURIComponent(id)}`;
  return h("a", { href, target: "_blank", rel: "noreferrer" }, id);
}

/**
 * A message's payload, with the whole envelope one step away.
 * @param {string} title
 * @param {API.Envelope} envelope
 */
export function message(title, envelope) {
  const text = indented(sourceOf(envelope));
  return h("section", { class: "stack tight", "aria-label": title },
    h("div", { class: "row apart" }, h("h3", {}, title), copyButton(`Copy ${title.toLowerCase()}`, () => text)),
    coloured(indented(payloadSourceOf(envelope))),
    h("details", {}, h("summary", { "data-key": title }, "Whole envelope"), coloured(text)));
}

/** @param {API.Task} task */
function history(task) {
  return h("section", { class: "stack tight" }, h("h3", {}, "History"), h("ol", { class: "steps" }, task.history.map((entry) => h("li", {},
    h("span", { class: "soft number", title: entry.at }, `+${duration(instant(entry.at) - instant(task.created_at))}`),
    badge(entry.status),
    h("div", {}, [entry.agent, entry.detail].filter(Boolean).join(": "), entry.payload !== undefined && code(JSON.stringify(entry.payload)))))));
}

/** @param {API.Hop} hop */
function usageFacts({ usage, total_usage: total }) {
  const inAndOut = usage && ` (${figureText(usage.input_tokens)} in, ${figureText(usage.output_tokens)} out)`;
  return {
    Usage: usage && [usageText(usage), h("span", { class: "soft" }, inAndOut)],
    "With hops below": total && JSON.stringify(total) !== JSON.stringify(usage) && usageText(total),
  };
}

/** @param {API.Hop} hop */
function approvals({ task_id: task, approvals }) {
  if (!approvals?.length) return null;
  const waits = approvals.some(({ state }) => state === "pending");
  return h("section", { class: "stack tight", "aria-label": "Approvals" },
    h("div", { class: "row apart" }, h("h3", {}, "Approvals"),
      waits && h("a", { class: "button", href: place("approvals", { task }) }, "Review the call")),
    approvals.map(approvalRecord));
}

/**
 * The last hop of the task that began a hop's chain, as far as the trace shows it.
 * @param {API.Hop} hop
 * @param {API.Hop[]} hops
 * @returns {API.Hop}
 */
function rootOf(hop, hops) {
  const parent = hops.findLast((other) => other.task_id === hop.parent_task_id);
  return parent ? rootOf(parent, hops) : hop;
}

/**
 * Where a whole chain has failed, its root is retried. That makes the sub-requests again.
 * @param {Shown} shown
 * @param {API.Status} reader
 * @param {(retry?: API.Task) => unknown} changed
 */
function hopAction({ hop, hops, task }, reader, changed) {
  const root = rootOf(hop, hops);
  const isChainFailed = root !== hop && isUnsuccessful(root.status) && isUnsuccessful(task.status);
  if (isChainFailed) return controls(reader, root) && taskAction(root, changed, "Retry the chain");
  return controls(reader, task) && taskAction(task, changed);
}

/**
 * A hop's own input and output. A large trace comes without its later envelopes. The task has the input of its first
 * hop and the output of its last, which belong to no other.
 * @param {Shown} shown
 */
function envelopes({ hop, hops, task }) {
  const ofItsTask = hops.filter((other) => other.task_id === hop.task_id);
  const request = hop.request ?? (hop === ofItsTask[0] && task.request);
  const result = hop.result ?? (!hop.request && hop === ofItsTask.at(-1) && task.result);
  const missing = (/** @type {string} */ text) => h("p", { class: "soft" }, text);
  const noOutput = hop.request ? "This hop gave no output." : "The output is not shown: the trace is too large.";
  return [
    request ? message("Input", request) : missing("The input is not shown: the trace is too large."),
    result ? message("Output", result) : missing(isOpen(hop.status) ? "No output yet." : noOutput),
  ];
}

/** @param {string} [id] */
const taskLink = (id) => id && h("a", { href: place("search", { id }) }, h("code", {}, id));

/**
 * All that is known of one hop.
 * @param {Shown} shown
 * @param {API.Status} reader
 * @param {(retry?: API.Task) => unknown} changed
 */
export function hopDetails(shown, reader, changed) {
  const { hop, task } = shown;
  // The error above already tells of the attempts that ended like it.
  const failedAttempts = hop.attempts.filter(({ agent, error }) => error && (agent !== hop.agent || error.error_message !== hop.error?.error_message));
  return [
    h("div", { class: "row apart" },
      h("div", { class: "row" }, h("h2", {}, `${hop.sender} → ${hop.agent || "router"}`), badge(hop.status), isOpen(hop.status) && stalledBadge(task)),
      hopAction(shown, reader, changed)),
    hop.error && fault(hop.error),
    approvals(hop),
    facts({
      "Why here": hop.reason,
      Rule: hop.rule && (may(reader, "readConfig")
        ? h("a", { href: place("rule", { name: hop.rule }) }, hop.rule)
        : hop.rule),
      Intent: hop.intent,
      "End user": task.on_behalf_of && endUser(task.on_behalf_of),
      ...usageFacts(hop),
      Queued: hop.attempts.length > 0 && duration(hop.queued_ms),
      "First piece": hop.first_piece_ms !== undefined && `after ${duration(hop.first_piece_ms)}`,
      Deadline: isOpen(task.status) && new Date(task.deadline).toLocaleString(),
      Task: h("code", {}, hop.task_id),
      "Retry of": taskLink(task.retry_of),
      "Retried as": taskLink(task.retried_as),
      Conversation: h("a", { href: conversationOf(task) }, h("code", {}, task.correlation_id)),
      "X-Ray": hop.xray_trace_id && h("code", {}, reader.region ? xrayLink(hop.xray_trace_id, reader.region) : hop.xray_trace_id),
      ...Object.fromEntries(failedAttempts.map(({ number, agent, error }) => [`Attempt ${number}`, `${agent}: ${error?.error_message}`])),
    }),
    ...envelopes(shown),
    history(task),
  ];
}
