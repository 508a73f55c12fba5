import { at, get, Refusal } from "../lib/api.js";
import { isInUse } from "../lib/attention.js";
import { h, redraw } from "../lib/dom.js";
import { count, duration, instant, isOpen } from "../lib/format.js";
import { liveView } from "../lib/live.js";
import { amendAddress } from "../lib/navigation.js";
import { place } from "../lib/places.js";
import { onTick } from "../lib/poll.js";
import { usageText } from "../lib/usage.js";
import { copyButton } from "../parts/actions.js";
import { hopPane } from "../parts/hop-pane.js";
import { warning } from "../parts/states.js";
import { spanOfTrace, waterfall } from "../parts/waterfall.js";
import { heading, when } from "../parts/widgets.js";

/** @typedef {API.Trace & {alone?: boolean}} ShownTrace */

/**
 * Names a hop in a way that holds while others appear around it: by its task, and its number among that task's hops.
 * @typedef {{task: string | null, hop: string | null}} Choice
 */

/**
 * @param {API.Hop} hop
 * @param {API.Hop[]} hops
 * @returns {Choice}
 */
function choiceOf(hop, hops) {
  const ofItsTask = hops.filter((other) => other.task_id === hop.task_id);
  return { task: hop.task_id, hop: String(ofItsTask.indexOf(hop) + 1) };
}

/**
 * @param {API.Hop} hop
 * @param {API.Hop[]} hops
 */
const nameOf = (hop, hops) => Object.values(choiceOf(hop, hops)).join(" ");

/**
 * The hop to show: the one that was chosen, else the last of the task that was asked for, else the deepest that failed,
 * which is the likeliest cause of the failures above it, else one that waits for approval.
 * @param {API.Hop[]} hops
 * @param {Choice} choice
 */
function hopFor(hops, choice) {
  const asked = hops.filter((hop) => hop.task_id === choice.task);
  const [deepest] = hops.filter((hop) => hop.status === "failed").sort((a, b) => b.depth - a.depth);
  const held = hops.find((hop) => hop.approvals?.at(-1)?.state === "pending");
  return asked[Number(choice.hop) - 1] ?? asked.at(-1) ?? deepest ?? held ?? hops[0];
}

/**
 * Stands in for a trace that cannot be read. An approver may see a task, and nothing else of its trace.
 * @param {API.Task} task
 * @returns {ShownTrace}
 */
function taskAlone(task) {
  const start = instant(task.created_at);
  const end = task.finished_at ? instant(task.finished_at) : Date.now();
  const firstCall = task.attempts.length > 0 ? instant(task.attempts[0].started_at) : end;
  const hop = {
    ...task, depth: 0, agent: task.receiver, approvals: task.approval && [task.approval],
    started_at: task.created_at, queued_ms: firstCall - start, latency_ms: end - start,
  };
  return { trace_id: task.trace_id, hops: [hop], alone: true };
}

/**
 * @param {string} id
 * @param {string | null} taskID
 * @param {AbortSignal} signal
 * @returns {Promise<ShownTrace>}
 */
async function loadTrace(id, taskID, signal) {
  try {
    return await get(at`traces/${id}`, { signal, query: { envelopes: "true" } });
  } catch (error) {
    if (!taskID || !(error instanceof Refusal && error.code === "NOT_FOUND")) throw error;
    return taskAlone(await get(at`tasks/${taskID}`, { signal }));
  }
}

/** @param {ShownTrace} trace */
function summary({ trace_id: id, hops, usage, truncated, alone }) {
  const { start, end } = spanOfTrace(hops);
  const failed = hops.filter((hop) => hop.status === "failed").length;
  return [
    heading("Trace", [
      h("code", {}, id), ` · ${count(hops.length, "hop")} · ${duration(end - start)} · `, when(hops[0].started_at),
      usage && h("strong", {}, ` · ${usageText(usage)}`),
      failed > 0 && h("span", { class: "text-bad" }, ` · ${failed} failed`),
    ], copyButton("Copy trace id", () => id)),
    alone && warning("This is one task alone. The rest of its trace is not yours to see, or is not listed yet."),
    truncated && warning("This trace has more tasks than one answer holds. The Tasks page lists the rest under their conversation."),
  ];
}

/**
 * The heading, whose figures follow the trace except while its text is selected or its button is pressed.
 * @param {AbortSignal} signal
 */
function summaryPane(signal) {
  const element = h("div", { class: "stack" });
  /** @type {ShownTrace | undefined} */
  let waiting;
  function update() {
    if (!waiting || (element.hasChildNodes() && isInUse(element))) return;
    redraw(element, summary(waiting));
    waiting = undefined;
  }
  /** @param {ShownTrace} trace */
  function show(trace) {
    waiting = trace;
    update();
  }
  onTick(signal, update);
  return { element, show };
}

/** @param {import("../lib/places.js").Visit} visit */
export function tracePage(visit) {
  const { query, signal } = visit;
  const id = query.get("id") ?? "";
  const asked = query.get("task");
  // On AWS a new task takes a moment to be listed in its trace.
  const awaited = (/** @type {API.Hop[]} */ hops) => asked !== null && !hops.some((hop) => hop.task_id === asked);
  const top = summaryPane(signal);
  const details = hopPane(visit, () => chart.reload());
  /** @type {Choice} */
  let choice = { task: asked, hop: query.get("hop") };
  /** @type {API.Hop[]} */
  let newest = [];

  /** @param {Choice} chosen */
  function choose(chosen) {
    choice = chosen;
    amendAddress(place("trace", { id, ...choice }));
    const hop = hopFor(newest, choice);
    details.show(hop, newest, nameOf(hop, newest));
  }

  /** @param {ShownTrace} trace */
  function draw(trace) {
    const { hops } = trace;
    const hop = hopFor(hops, choice);
    if (!awaited(hops)) choice = choiceOf(hop, hops);
    newest = hops;
    top.show(trace);
    details.show(hop, hops, nameOf(hop, hops));
    return h("section", { class: "card waterfall", "aria-label": "Waterfall" },
      waterfall(hops, hop, (each) => nameOf(each, hops), (each) => choose(choiceOf(each, hops))));
  }

  /** @type {ReturnType<typeof liveView>} */
  const chart = liveView({
    signal, draw,
    // A retry can add to a finished trace. Each load reads every task, so a large trace waits longer.
    every: ({ hops }) => (awaited(hops) || hops.some((hop) => isOpen(hop.status)) ? 1 : 15) * Math.ceil(hops.length / 50),
    load: () => loadTrace(id, asked, signal),
  });
  return h("div", { class: "stack" },
    top.element, h("div", { class: "split trace" }, chart.element, details.element));
}
