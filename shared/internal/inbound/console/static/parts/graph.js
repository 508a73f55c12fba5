import { h, svg } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { place } from "../lib/places.js";
import { toneOf } from "./widgets.js";

const mostEdges = 60;
const box = { width: 170, height: 30 };
const pitch = { x: 340, y: 42 };
const margin = 8;

/** @typedef {{x: number, y: number}} Point */

/**
 * Puts each name in the column of its distance from a caller that nobody calls. No edge then skips a
 * column on its way forward, so none runs through a box.
 * @param {API.Call[]} calls
 */
function columnsOf(calls) {
  const left = new Set(calls.flatMap((call) => [call.from, call.to]));
  /** @type {string[][]} */
  const columns = [];
  while (left.size) {
    const uncalled = [...left].filter((name) => !calls.some((call) => call.to === name));
    let layer = uncalled.length ? uncalled : [...left].slice(0, 1); // only cycles remain
    for (let depth = 0; layer.length; depth++) {
      (columns[depth] ??= []).push(...layer);
      layer.forEach((name) => left.delete(name));
      layer = [...new Set(layer.flatMap((name) => calls.filter((call) => call.from === name && left.has(call.to)).map((call) => call.to)))];
    }
  }
  return columns;
}

/**
 * @param {API.Call} call
 * @param {Point} from The top left corner of the caller's box.
 * @param {Point} to
 * @param {number} rank Its place among the edges that lead to the same box.
 */
function edge(call, from, to, rank) {
  const forward = to.x > from.x;
  const x1 = to.x < from.x ? from.x : from.x + box.width;
  const x2 = forward ? to.x : to.x + box.width;
  const y1 = from.y + box.height / 2 + (forward ? 0 : 6);
  const y2 = to.y + box.height / 2 - (forward ? 0 : 6);
  const bend = x1 === x2 ? x1 + Math.min(120, 40 + Math.abs(y2 - y1) / 3) : (x1 + x2) / 2;
  // Labels stand near the end of their edge, and behind one another where edges meet.
  const t = x1 === x2 ? 0.5 : 0.88 - 0.13 * (rank % 4);
  const along = (/** @type {number[]} */ [a, b, c, d]) => (1 - t) ** 3 * a + 3 * (1 - t) ** 2 * t * b + 3 * (1 - t) * t ** 2 * c + t ** 3 * d;
  return svg("g", { class: call.errors ? "edge bad" : "edge" },
    svg("title", {}, `${call.from} → ${call.to}: ${count(call.calls, "call")}, ${count(call.errors, "error")}`),
    svg("path", { d: `M${x1} ${y1} C${bend} ${y1} ${bend} ${y2} ${x2} ${y2}`, "stroke-width": 1 + Math.log10(call.calls) }),
    svg("polygon", { points: `${x2},${y2} ${x2 + (forward ? -8 : 8)},${y2 - 4} ${x2 + (forward ? -8 : 8)},${y2 + 4}` }),
    svg("text", { x: along([x1, bend, bend, x2]), y: along([y1, y1, y2, y2]) }, call.errors ? `${call.errors}/${call.calls}` : call.calls));
}

/**
 * Who calls whom. A box leads to its tasks.
 * @param {API.Call[]} allCalls
 * @param {API.Agent[]} agents
 */
export function callGraph(allCalls, agents) {
  const calls = allCalls.toSorted((a, b) => b.calls - a.calls).slice(0, mostEdges);
  const columns = columnsOf(calls);
  const rows = Math.max(...columns.map((column) => column.length));
  const corners = new Map(columns.flatMap((column, x) => column.map((name, y) => [
    name, { x: margin + x * pitch.x, y: margin + (y + (rows - column.length) / 2) * pitch.y },
  ])));
  const cornerOf = (/** @type {string} */ name) => /** @type {Point} */ (corners.get(name));
  const states = new Map(agents.map((agent) => [agent.id, agent.status]));

  const edges = calls.map((call) => edge(call, cornerOf(call.from), cornerOf(call.to), calls.filter((other) => other.to === call.to).indexOf(call)));
  const nodes = [...corners].map(([name, corner]) => {
    const state = states.get(name);
    return svg("foreignObject", { ...corner, ...box },
      h("a", { class: state ? "node" : "node outsider", href: place("tasks", state ? { agent: name } : { sender: name }), title: `${name}: ${state ?? "not a registered agent"}` },
        state && h("span", { class: `dot ${toneOf(state)}` }), h("span", {}, name)));
  });
  const size = { width: (columns.length - 1) * pitch.x + box.width + 130, height: (rows - 1) * pitch.y + box.height + 2 * margin };
  return [
    h("div", { class: "scroll" }, svg("svg", { class: "graph", ...size, role: "group", "aria-label": "Who calls whom" },
      edges, nodes)),
    allCalls.length > mostEdges && h("p", { class: "soft" }, `The ${mostEdges} busiest of ${allCalls.length} pairs.`),
  ];
}
