import { get, getAll, timeLimits } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, duration, percent } from "../lib/format.js";
import { live } from "../lib/live.js";
import { place } from "../lib/places.js";
import { may } from "../lib/roles.js";
import { json } from "../parts/code.js";
import { firstAgent } from "../parts/first-agent.js";
import { callGraph } from "../parts/graph.js";
import { empty, warning } from "../parts/states.js";
import { badge, filterField, heading, matching, table, tabs, when } from "../parts/widgets.js";

// The traffic report reads hundreds of tasks, so it is refreshed less often than the agents' states.
const trafficLifeMS = 30_000;

const noTraffic = "The calls, error rates and latencies could not be loaded. The console will try again.";

/** @param {API.Agent} agent */
const isSick = (agent) => agent.trouble !== undefined || agent.status !== "online";

/**
 * The orders of the list. The agents with the highest rank come first, and equals go by their ids.
 * @type {{
 *   sort: string, title: string, byTraffic?: boolean, rank: (agent: API.Agent, figures?: API.AgentTraffic) => number,
 * }[]}
 */
const orders = [
  { sort: "", title: "Sick first", rank: (agent, figures) => (isSick(agent) ? 2 : (figures?.error_rate ?? 0)) },
  { sort: "name", title: "By name", rank: () => 0 },
  { sort: "load", title: "By load", rank: (agent) => agent.load ?? 0 },
  { sort: "errors", title: "By error rate", byTraffic: true, rank: (_, figures) => figures?.error_rate ?? 0 },
  { sort: "latency", title: "By latency", byTraffic: true, rank: (_, figures) => figures?.mean_latency_ms ?? 0 },
];

/** @param {URLSearchParams} query */
const orderOf = (query) => orders.find(({ sort }) => sort === query.get("sort")) ?? orders[0];

/**
 * @param {API.Agent[]} agents
 * @param {API.Traffic | undefined} traffic
 * @param {URLSearchParams} query
 */
function arranged(agents, traffic, query) {
  const figures = new Map(traffic?.agents.map((entry) => [entry.id, entry]));
  const rank = (/** @type {API.Agent} */ agent) => orderOf(query).rank(agent, figures.get(agent.id));
  const shown = query.has("sick") ? agents.filter(isSick) : agents;
  return shown.toSorted((a, b) => rank(b) - rank(a) || a.id.localeCompare(b.id, "en", { numeric: true }));
}

/**
 * @param {URLSearchParams} query
 * @param {API.Status} reader
 */
function listControls(query, reader) {
  const to = (/** @type {Record<string, string>} */ change) =>
    place("agents", { ...Object.fromEntries(query), ...change });
  const offered = orders.filter(({ byTraffic }) => !byTraffic || may(reader, "readAll"));
  const onchange = () => (location.hash = to({ sick: query.has("sick") ? "" : "true" }));
  return h("div", { class: "row apart" },
    tabs("Order", offered.map((order) => ({
      title: order.title, href: to({ sort: order.sort }), current: order === orderOf(query),
    }))),
    h("label", { class: "check" },
      h("input", { type: "checkbox", name: "sick", checked: query.has("sick"), onchange }), "Only those in trouble"));
}

/** @param {API.Agent} agent */
function textOf({ id, status, trouble, detail, description, endpoint, format, capabilities = [] }) {
  return [id, status, trouble?.reason ?? detail, description || endpoint || format, ...capabilities].join(" ");
}

/** @param {API.Agent} agent */
function condition({ status, trouble, detail }) {
  if (!trouble) return detail && h("div", { class: status === "online" ? "soft" : "text-bad" }, detail);
  return h("div", { class: "text-bad" }, h("span", {}, trouble.reason), " (since ", when(trouble.since), ")");
}

/**
 * @param {API.Agent[]} agents
 * @param {API.Traffic | undefined} traffic
 * @param {API.Status} reader
 */
function agentTable(agents, traffic, reader) {
  const figures = new Map(traffic?.agents.map((entry) => [entry.id, entry]));
  /**
   * @param {string} title
   * @param {(entry: API.AgentTraffic, agent: API.Agent) => import("../lib/dom.js").Child} cell
   */
  const figure = (title, cell) => ({ title, class: "number", cell(/** @type {API.Agent} */ agent) {
    const entry = figures.get(agent.id);
    return entry ? cell(entry, agent) : "–";
  } });
  const trafficColumns = [
    figure("Calls", (entry) => entry.attempts),
    figure("Error rate", (entry) => h("span", { class: entry.errors ? "text-bad" : undefined }, percent(entry.error_rate))),
    figure("Mean latency", (entry) => duration(entry.mean_latency_ms)),
  ];
  return table(agents, [
    { title: "State", cell: (agent) => h("div", { class: "row tight" },
      badge(agent.status), agent.trouble && agent.status === "online" && badge("in trouble", "bad")) },
    { title: "Agent", cell: (agent) => [
      may(reader, "readTasks") ? h("a", { href: place("tasks", { agent: agent.id }) }, agent.id) : agent.id,
      condition(agent),
      h("details", {}, h("summary", { "data-key": agent.id }, agent.description || agent.endpoint || agent.format || "Registration"), json(agent)),
    ] },
    { title: "Capabilities", cell: ({ capabilities }) =>
      capabilities && h("div", { class: "row tight" }, capabilities.map((name) => badge(name, "plain"))) },
    { title: "Heartbeat", class: "number", cell: (agent) => (agent.last_heartbeat ? when(agent.last_heartbeat) : h("span", { class: "soft", title: "It is judged by probes" }, "never")) },
    { title: "Load", class: "number", cell: (agent) => (agent.last_heartbeat ? Number((agent.load ?? 0).toFixed(2)) : "–") },
    ...(traffic ? trafficColumns : []),
  ], (agent) => agent.id);
}

/**
 * @param {API.Traffic} traffic
 * @param {API.Agent[]} agents
 */
function graphCard({ calls, sampled }, agents) {
  if (calls.length === 0) return empty("No calls yet", "Send a request from the ", h("a", { href: place("playground") }, "playground"), " to see who calls whom.");
  return h("section", { class: "card pad stack tight" }, h("h2", {}, "Who calls whom"),
    h("p", { class: "soft" }, `The graph and the figures above come from the newest ${count(sampled, "task")}. In red: errors/calls.`),
    callGraph(calls, agents));
}

/** @param {import("../lib/places.js").Visit} visit */
export function agentsPage({ query, signal, status }) {
  /** @type {API.Traffic | undefined} */
  let traffic;
  let trafficAt = 0;

  async function load() {
    const agents = /** @type {API.Agent[]} */ (await getAll("agents", "agents", signal));
    if (may(status, "readAll") && Date.now() - trafficAt > trafficLifeMS) {
      // The agents' states matter most when the router is too busy for a report.
      traffic = await get("reports/agents", { signal, seconds: timeLimits.search }).catch(() => undefined);
      trafficAt = Date.now();
    }
    return { agents, traffic };
  }

  return h("div", { class: "stack" },
    heading("Agents", "Only an online agent gets work.", filterField("agents", query)),
    listControls(query, status),
    live({
      signal, load, noun: "agent", every: () => 5,
      draw({ agents, traffic }) {
        if (agents.length === 0) return firstAgent(status);
        const listed = arranged(agents, traffic, query);
        return [
          listed.length > 0
            ? matching(listed, query.get("filter") ?? "", (shown) => agentTable(shown, traffic, status), textOf)
            : empty("No agent is in trouble", h("a", { href: place("agents") }, "Show all agents")),
          traffic ? graphCard(traffic, agents) : may(status, "readAll") && warning(noTraffic),
        ];
      },
    }));
}
