import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, duration, instant, isOpen, isUnsuccessful } from "../lib/format.js";
import { liveView } from "../lib/live.js";
import { place, traceOf } from "../lib/places.js";
import { controls, may } from "../lib/roles.js";
import { usageText } from "../lib/usage.js";
import { retriedLink, taskAction } from "../parts/actions.js";
import { approvalBadge } from "../parts/approval.js";
import { bulkButton } from "../parts/bulk.js";
import { firstAgent } from "../parts/first-agent.js";
import { empty, moreToSearch } from "../parts/states.js";
import { filterOf, taskFilters } from "../parts/task-filters.js";
import { badge, heading, pager, stalledBadge, table, when } from "../parts/widgets.js";

/**
 * A failed sub-request has no Retry here. Its root's retry makes it again, so its own would repeat the work.
 * @param {API.Task} task
 * @param {API.Status} reader
 * @param {() => unknown} changed
 */
function actionCell(task, reader, changed) {
  if (task.retried_as) return retriedLink(task.retried_as);
  if (!controls(reader, task)) return null;
  if (!task.parent_task_id || !isUnsuccessful(task.status)) return taskAction(task, changed);
  return h("a", { href: traceOf(task), title: "A chain is retried once, from its root" }, "Open its chain");
}

/**
 * @param {API.Task[]} tasks
 * @param {API.Status} reader
 * @param {() => unknown} changed
 */
function taskTable(tasks, reader, changed) {
  return table(tasks, [
    { title: "Status", cell: (task) => badge(task.status) },
    { title: "Task", cell: (task) => [
      h("a", { href: traceOf(task) }, `${task.sender} → ${task.receiver || "router"}`),
      task.on_behalf_of && h("span", { class: "soft" }, " for ", h("span", {}, task.on_behalf_of.id)),
      h("div", { class: "soft" }, h("code", {}, task.task_id),
        task.parent_task_id && " · sub-request", task.retry_of && " · a retry"),
    ] },
    { title: "Route", cell: (task) => [task.rule ? `rule ${task.rule}` : task.stage, h("div", { class: "soft" }, task.intent)] },
    { title: "Notes", class: "notes", cell: (task) => [
      stalledBadge(task),
      task.approval && h("div", {}, approvalBadge(task.approval)),
      task.error && h("span", { class: task.status === "failed" ? "text-bad" : "soft", title: task.error.error_message }, task.error.error_code),
      task.attempts.length > 1 && h("div", { class: "soft" }, count(task.attempts.length, "attempt")),
      task.usage && h("div", { class: "soft" }, usageText(task.usage)),
    ] },
    { title: "Started", class: "number", cell: (task) => when(task.created_at) },
    { title: "Took", class: "number", cell: (task) => task.finished_at && duration(instant(task.finished_at) - instant(task.created_at)) },
    { title: "Action", class: "number", cell: (task) => actionCell(task, reader, changed) },
  ], (task) => task.task_id);
}

/**
 * @param {URLSearchParams} query
 * @param {string | undefined} next
 */
function nothing(query, next) {
  if (next) return moreToSearch();
  if (query.size) return empty("No task fits these filters", h("a", { href: place("tasks") }, "Show all tasks"));
  return empty("No tasks yet", "Every request becomes a task. Send one from the ", h("a", { href: place("playground") }, "playground"), ", or with ", h("code", {}, "reach send"), ".");
}

/**
 * The actions on all the tasks of a filter. There are none without a filter, or where they could find nothing.
 * @param {Record<string, string>} filter
 * @param {API.Status} reader
 * @param {() => unknown} changed
 */
function bulkButtons(filter, reader, changed) {
  if (Object.keys(filter).length === 0 || !(may(reader, "operate") || may(reader, "send"))) return [];
  const { status, open, error_code: errorCode } = filter;
  return [
    open !== "true" && (!status || isUnsuccessful(status)) && bulkButton("retry", filter, changed),
    !errorCode && (!status || isOpen(status)) && bulkButton("cancel", filter, changed),
  ];
}

/** @param {import("../lib/places.js").Visit} visit */
export function tasksPage({ query, signal, status }) {
  const filter = filterOf(query);

  async function load() {
    /** @type {API.TaskList} */
    const list = await get("tasks", { signal, query: { ...filter, cursor: query.get("cursor"), limit: "50" } });
    if (list.tasks.length > 0 || list.next || query.size > 0) return { ...list, isNewRouter: false };
    /** @type {{agents: API.Agent[], next?: string}} */
    const { agents, next } = await get("agents", { signal, query: { limit: "1" } });
    return { ...list, isNewRouter: agents.length === 0 && !next };
  }

  const list = liveView({
    signal, load, noun: "task", every: () => 3,
    draw: ({ tasks, next, isNewRouter }, refresh) => [
      tasks.length ? taskTable(tasks, status, refresh) : nothing(query, next),
      isNewRouter && firstAgent(status),
      pager("tasks", query, next),
    ],
  });
  return h("div", { class: "stack" },
    heading("Tasks", "Every request, newest first. Open one to see its trace.",
      bulkButtons(filter, status, list.reload)),
    taskFilters(filter), list.element);
}
