import { get, getAll } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { revealed } from "../lib/json-text.js";
import { sourceOf } from "../lib/json.js";
import { live } from "../lib/live.js";
import { place, traceOf } from "../lib/places.js";
import { obstacleToDeciding } from "../lib/roles.js";
import { showResult } from "../parts/actions.js";
import { doubtOf, endUser, exactPayload } from "../parts/approval.js";
import { code } from "../parts/code.js";
import { decide } from "../parts/decision.js";
import { empty, moreToSearch } from "../parts/states.js";
import { badge, facts, heading, pager, timeLeft, when } from "../parts/widgets.js";

/**
 * @param {API.HeldTask} task
 * @param {API.Status} reader
 * @param {() => unknown} changed
 */
function decisionButtons(task, reader, changed) {
  const obstacle = obstacleToDeciding(reader, task);
  if (obstacle) return h("p", { class: "soft" }, obstacle);
  /** @param {string} [result] */
  function decided(result) {
    if (result) showResult(buttons, result);
    changed();
  }
  const opening = (/** @type {"approve" | "deny"} */ decision) => ({
    "data-key": `${decision} ${task.task_id} ${task.approval.number}`, onclick: () => decide(task, decision, decided),
  });
  /** @type {HTMLElement} */
  const buttons = h("div", { class: "row" },
    h("button", { class: "danger", ...opening("deny") }, "Deny…"),
    h("button", { class: "primary", ...opening("approve") }, "Approve…"));
  return buttons;
}

/** @param {API.HeldTask} task */
function circumstances(task) {
  const { approval, request, on_behalf_of: user } = task;
  const agents = request.metadata?.path ?? [];
  const throughOthers = agents.some((name) => name !== task.sender);
  return facts({
    "Asked by": h("span", {}, task.sender),
    "Begun by": task.root_sender && h("span", {}, task.root_sender),
    Through: throughOthers && agents.map((name, i) => [i > 0 && " → ", h("span", {}, name)]),
    For: user ? endUser(user) : h("span", { class: "soft" }, "no end user"),
    Policy: approval.policy,
    Approvers: [...(approval.approvers ?? []), "any admin"].join(", "),
    Held: when(approval.requested_at),
    Trace: h("a", { href: traceOf(task) }, h("code", {}, task.task_id)),
  });
}

/**
 * @param {API.HeldTask} task
 * @param {API.Status} reader
 * @param {() => unknown} changed
 */
function heldCard(task, reader, changed) {
  const { approval } = task;
  return h("article", { class: "card pad stack held", "data-row": task.task_id },
    h("div", { class: "row apart" },
      h("div", { class: "row" },
        h("h2", {}, h("span", {}, task.sender), ` → ${approval.agent}`),
        h("span", { class: "badge warn" }, timeLeft(task.deadline)),
        approval.number > 1 && badge(`approval ${approval.number} of this task`, "plain")),
      decisionButtons(task, reader, changed)),
    h("div", { class: "split" },
      h("div", { class: "stack" },
        approval.message && h("p", { class: "notice busy said" }, approval.message),
        doubtOf(approval),
        circumstances(task)),
      h("div", { class: "stack tight" },
        exactPayload(task),
        h("details", {}, h("summary", { "data-key": task.task_id }, "Whole envelope, as it is written"),
          code(revealed(sourceOf(task.request)))))));
}

/**
 * @param {string | null} taskID
 * @param {string | undefined} next
 */
function nothing(taskID, next) {
  if (next) return moreToSearch("Newer");
  if (!taskID) {
    return empty("Nothing waits for approval",
      "A call waits here when a policy with ", h("code", {}, "effect: approve"), " matches it.");
  }
  return empty("That task waits for no approval",
    h("a", { href: place("search", { id: taskID }) }, "See how it stands"));
}

/** @param {import("../lib/places.js").Visit} visit */
export function approvalsPage({ query, signal, status }) {
  const taskID = query.get("task");

  /** @returns {Promise<{tasks: API.HeldTask[], next?: string}>} */
  async function load() {
    if (!taskID) return get("approvals", { signal, query: { cursor: query.get("cursor"), limit: "20" } });
    /** @type {API.HeldTask[]} */
    const all = await getAll("approvals", "tasks", signal);
    return { tasks: all.filter((task) => task.task_id === taskID) };
  }

  return h("div", { class: "stack" },
    heading("Approvals", "Calls that wait for a person, oldest first. One that nobody decides in time is never made.",
      taskID && h("a", { class: "button", href: place("approvals") }, "Show all")),
    live({
      signal, load, noun: "call", every: () => 5,
      draw: ({ tasks, next }, refresh) => [
        tasks.length > 0 ? tasks.map((task) => heldCard(task, status, refresh)) : nothing(taskID, next),
        pager("approvals", query, next, { first: "Oldest", onward: "Newer" }),
      ],
    }));
}
