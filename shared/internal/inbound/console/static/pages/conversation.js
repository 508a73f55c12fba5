import { at, call, get, Refusal } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { exchangesOf } from "../lib/exchanges.js";
import { isOpen } from "../lib/format.js";
import { live } from "../lib/live.js";
import { place, traceOf } from "../lib/places.js";
import { may } from "../lib/roles.js";
import { action, announce, confirmed } from "../parts/actions.js";
import { empty, fault, moreToSearch } from "../parts/states.js";
import { teachPanel } from "../parts/teach.js";
import { badge, facts, heading, pager, when } from "../parts/widgets.js";

/** @typedef {import("../lib/exchanges.js").Exchange} Exchange */

/** The stages at which the text decides. Examples change nothing for a turn that a receiver or a rule took first. */
const teachable = ["followup", "semantic", "conversation", "default"];

/**
 * Gives nothing for a record that is absent, or that this key may not see.
 * @param {unknown} error
 */
function absent(error) {
  if (!(error instanceof Refusal && ["NOT_FOUND", "FORBIDDEN"].includes(error.code))) throw error;
  return undefined;
}

/**
 * Gives a function that adds to tasks their hops. It reads a trace again only for a task that has moved on.
 * @param {AbortSignal} signal
 */
function tracer(signal) {
  /** @type {Map<string, API.Hop[]>} */
  const known = new Map();
  const stateOf = (/** @type {API.Task} */ task) => `${task.task_id} ${task.status} ${task.history.length} ${task.attempts.length}`;

  return async (/** @type {API.Task[]} */ tasks) => {
    const unread = Map.groupBy(tasks.filter((task) => !known.has(stateOf(task))), (task) => task.trace_id);
    await Promise.all([...unread].map(async ([id, inTrace]) => {
      /** @type {API.Trace | undefined} */
      const trace = await get(at`traces/${id}`, { signal, query: { envelopes: "true" } }).catch(absent);
      for (const task of inTrace) {
        const hops = trace?.hops.filter((hop) => hop.task_id === task.task_id) ?? [];
        // On AWS a new task takes a moment to be listed in its trace.
        if (hops.length > 0 || trace?.truncated) known.set(stateOf(task), hops);
      }
    }));
    return tasks.map((task) => ({ task, hops: known.get(stateOf(task)) ?? [] }));
  };
}

/**
 * @param {Exchange} exchange
 * @param {(text: string) => void} [teach]
 */
function exchangeCard({ taskID, time, question, answer, agent, task, hops }, teach) {
  const { stage, intent } = hops[0] ?? task ?? {};
  const { status, error } = hops.at(-1) ?? task ?? {};
  const why = (/** @type {API.Hop} */ hop) => hop.reason && h("p", { class: "soft" }, "To ", h("span", {}, hop.agent), `, because ${hop.reason}.`);
  return h("article", { class: "card pad stack turn", "data-row": `${taskID} ${time}` },
    h("p", { class: "said" }, question || h("span", { class: "soft" }, "The text is not kept.")),
    h("div", { class: "row apart" },
      h("div", { class: "row" }, h("h2", {}, agent || "router"), stage && badge(stage, "busy"), intent && badge(intent, "plain", "Intent"), status !== "succeeded" && status && badge(status)),
      h("div", { class: "row" }, h("span", { class: "soft" }, when(time)),
        task && h("a", { href: traceOf(task) }, "Trace"),
        teach && question && teachable.includes(stage ?? "semantic") && h("button", { "data-key": `teach ${time}`, onclick: () => teach(question) }, "Teach…"))),
    task ? hops.map(why) : h("p", { class: "soft" }, "Its task, which says why it went there, has expired or is not listed yet."),
    error ? fault(error) : answer && h("div", {}, h("p", { class: "said" }, answer)));
}

/**
 * Whose a conversation is. An id names one conversation for each sender and end user.
 * @typedef {{sender: string, user: string}} Owner
 */

/**
 * @param {API.Task} task
 * @returns {Owner}
 */
const ownerOf = (task) => ({ sender: task.sender, user: task.on_behalf_of?.id ?? "" });

/**
 * Lists the owners that the address may mean, each with its tasks.
 * @param {API.Task[]} tasks
 * @param {URLSearchParams} query
 */
function candidates(tasks, query) {
  const asked = { sender: query.get("sender") ?? "", user: query.get("user") ?? "" };
  const roots = tasks.filter((task) => !task.parent_task_id && (!asked.user || ownerOf(task).user === asked.user));
  const groups = [...Map.groupBy(roots, (task) => JSON.stringify(ownerOf(task))).values()];
  const found = groups.map((group) => ({ owner: ownerOf(group[0]), roots: group }));
  if (!asked.sender) return found;
  // A conversation may be remembered after its tasks have expired.
  if (found.length === 0) return [{ owner: asked, roots: [] }];
  const exact = found.filter(({ owner }) => owner.user === asked.user);
  return exact.length > 0 ? exact : found;
}

/**
 * What the router remembers now, and a way to make it forget.
 * @param {Owner} owner
 * @param {API.Conversation | undefined} conversation
 * @param {API.Status} reader
 * @param {() => unknown} changed
 */
function memoryCard(owner, conversation, reader, changed) {
  async function forget() {
    const consequence = "Later turns get no history and no current agent. Its tasks stay until they expire.";
    if (!conversation || !(await confirmed("Forget this conversation?", consequence, "Forget the conversation"))) return;
    const path = at`conversations/${conversation.correlation_id}`;
    await call("DELETE", path, { query: owner }).finally(() => void changed());
    announce("Forgotten.");
  }
  const mayForget = may(reader, "administer") || (may(reader, "send") && owner.sender === reader.caller);
  return h("section", { class: "card pad row apart", "aria-label": "Memory", "data-row": "memory" },
    facts({
      Sender: h("span", {}, owner.sender), "End user": owner.user && h("span", {}, owner.user),
      "Current agent": conversation?.agent, Topic: conversation?.intent,
      Remembered: conversation ? `${conversation.turns.length} messages` : "nothing",
    }),
    conversation && mayForget && action("Forget", { class: "danger", "data-key": "forget" }, forget));
}

/**
 * @param {string} id
 * @param {Owner[]} owners
 */
function ownerChoice(id, owners) {
  return h("section", { class: "card pad stack tight" }, h("h2", {}, "Whose conversation?"),
    h("p", { class: "soft" }, "Several senders or end users have used this id, and they share nothing."),
    owners.map(({ sender, user }) => h("p", {}, h("a", { href: place("conversation", { id, sender, user }) },
      h("span", {}, sender), user && [" for ", h("span", {}, user)]))));
}

/**
 * @param {string | undefined} next
 * @param {string} allTasks
 */
function nothing(next, allTasks) {
  if (next) return moreToSearch();
  return empty("No turns here", "A sub-request is no turn, and finished tasks expire. ",
    h("a", { href: allTasks }, "See the tasks with this id"));
}

/** @param {import("../lib/places.js").Visit} visit */
export function conversationPage({ query, signal, status }) {
  const id = query.get("id") ?? "";
  const cursor = query.get("cursor");
  const allTasks = place("tasks", { correlation_id: id });
  const hint = "Did a turn go to the wrong agent? Choose Teach to add its text to the right intent.";
  const panel = may(status, "changeConfig") ? teachPanel(hint, signal, status) : undefined;
  const withHops = tracer(signal);

  async function load() {
    /** @type {API.TaskList} */
    const { tasks, next } = await get("tasks", { signal, query: { correlation_id: id, sender: query.get("sender"), cursor, limit: "30" } });
    const found = candidates(tasks, query);
    const owners = found.map(({ owner }) => owner);
    if (found.length !== 1) return { owners, next, exchanges: [] };
    const [{ owner, roots }] = found;
    const reading = /** @type {Promise<API.Conversation>} */ (get(at`conversations/${id}`, { signal, query: owner }));
    const [conversation, traced] = await Promise.all([reading.catch(absent), withHops(roots)]);
    return { owners, conversation, next, exchanges: exchangesOf(traced, conversation?.turns ?? [], !next && !cursor) };
  }

  const turns = live({
    signal, load, noun: "turn",
    every: ({ exchanges }) => (exchanges.some(({ task }) => task && isOpen(task.status)) ? 3 : 10),
    draw({ owners, conversation, next, exchanges }, refresh) {
      if (owners.length > 1) return ownerChoice(id, owners);
      const teach = panel && ((/** @type {string} */ text) => panel.open(text, [], refresh));
      return [
        owners.map((owner) => memoryCard(owner, conversation, status, refresh)),
        pager("conversation", query, next),
        exchanges.length > 0
          ? exchanges.map((exchange) => exchangeCard(exchange, teach))
          : nothing(next, allTasks),
      ];
    },
  });
  return h("div", { class: "stack" },
    heading("Conversation", [h("code", {}, id), " · Each turn, oldest first, with its agent and the reason."], h("a", { class: "button", href: allTasks }, "All its tasks")),
    panel ? h("div", { class: "split" }, turns, panel.element) : turns);
}
