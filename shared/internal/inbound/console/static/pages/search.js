import { at, get, Refusal, timeLimits } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { live } from "../lib/live.js";
import { place, traceOf } from "../lib/places.js";
import { empty } from "../parts/states.js";
import { badge, heading, table, when } from "../parts/widgets.js";

const mostChoices = 50;

/**
 * Finds the place that shows an id, trying the cheapest kinds of id first. A msg_id is unique only for its sender, so
 * it may give several tasks instead.
 * @param {string} id
 * @param {AbortSignal} signal
 */
async function find(id, signal) {
  /**
   * @param {string} filter
   * @param {(tasks: API.Task[]) => string | API.Task[]} where
   */
  const listed = (filter, where, limit = 1) => async () => {
    const query = { [filter]: id, limit: String(limit) };
    /** @type {API.TaskList} */
    const { tasks } = await get("tasks", { signal, query, seconds: timeLimits.search });
    return tasks.length > 0 && where(tasks);
  };
  const lookups = [
    async () => traceOf(await get(at`tasks/${id}`, { signal })),
    () => get(at`traces/${id}`, { signal }).then(() => place("trace", { id })),
    listed("correlation_id", () => place("conversation", { id })),
    () => get(at`agents/${id}`, { signal }).then(() => place("tasks", { agent: id })),
    listed("msg_id", (tasks) => (tasks.length > 1 ? tasks : traceOf(tasks[0])), mostChoices),
    listed("sender", () => place("tasks", { sender: id })),
  ];
  for (const lookup of lookups) {
    const found = await lookup().catch((error) => {
      if (!(error instanceof Refusal && error.code.endsWith("NOT_FOUND"))) throw error;
    });
    if (found) return found;
  }
  return "";
}

/**
 * @param {string} id
 * @param {API.Task[]} tasks
 */
function choice(id, tasks) {
  return [
    heading("Whose message?", ["Several senders have used the msg_id ", h("code", {}, id), "."],
      h("a", { class: "button", href: place("tasks", { msg_id: id }) }, "Show them under Tasks")),
    table(tasks, [
      { title: "Sender", cell: (task) => h("a", { href: traceOf(task) }, task.sender) },
      { title: "Agent", cell: (task) => task.receiver },
      { title: "Status", cell: (task) => badge(task.status) },
      { title: "Task", cell: (task) => h("code", {}, task.task_id) },
      { title: "Started", class: "number", cell: (task) => when(task.created_at) },
    ]),
  ];
}

/** @param {import("../lib/places.js").Visit} visit */
export function searchPage({ query, signal }) {
  const id = query.get("id") ?? "";
  return live({
    signal,
    load: () => find(id, signal),
    draw(found) {
      if (Array.isArray(found)) return choice(id, found);
      if (found) location.replace(found);
      return !found && empty(`Nothing has the id “${id}”`,
        "No task, trace, conversation, recent message, agent or sender that you may see. ",
        "A refused request leaves only a log line, and finished tasks expire. ",
        h("a", { href: place("tasks") }, "Browse the tasks"));
    },
  });
}
