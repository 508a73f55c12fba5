import { get, getAll } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, duration, percent } from "../lib/format.js";
import { live } from "../lib/live.js";
import { place } from "../lib/places.js";
import { may } from "../lib/roles.js";
import { splits } from "../parts/splits.js";
import { empty } from "../parts/states.js";
import { badge, filterField, heading, matching, table, tabs } from "../parts/widgets.js";

/** @typedef {API.Rule & {stats?: API.RuleStats, stranded: boolean}} Row */
/** @typedef {{title: string, cell: (rule: Row) => import("../lib/dom.js").Child, class?: string}} Column */

/** @param {string} current */
export function routingTabs(current) {
  const titles = { rules: "Rules", config: "Whole config", history: "History" };
  return tabs("Routing", Object.entries(titles).map(([name, title]) => ({ title, href: place(name), current: name === current })));
}

/** @param {API.RuleDay[]} days */
function sparkline(days) {
  const most = Math.max(1, ...days.map((day) => day.hits));
  return h("span", { class: "sparkline", role: "img", "aria-label": `Hits by day, oldest first: ${days.map((day) => day.hits).join(", ")}` },
    days.map(({ day, hits }) => h("span", { class: hits ? "busy" : "plain", title: `${day}: ${count(hits, "hit")}`, "--length": `${(100 * hits) / most}%` })));
}

/** @param {API.RuleStats} stats */
const hits = (stats) => [stats.hits.toLocaleString("en"), h("div", { class: "soft" }, percent(stats.hit_rate))];

/** @param {API.RuleStats} [stats] */
const latency = (stats) => (stats?.hits ? duration(stats.mean_latency_ms) : "–");

/** @param {Row} rule */
const linkTo = ({ name, description }) => h("a", { href: place("rule", { name }), title: description }, name);

/** @param {Row} rule */
function marks({ enabled, pinned, stats, stranded }) {
  return h("div", { class: "row tight" },
    enabled === false && badge("disabled", "plain"),
    pinned && badge("pinned", "plain", "auto_disable leaves it alone"),
    stranded && badge("no live target", "bad", "None of its agents is online. Start one, or add a fallback"),
    stats?.dead && badge("dead", "warn", "Under 0.1% of requests on each of the last 10 days"),
    stats?.shadowed_by.length ? badge(`shadowed by ${stats.shadowed_by.join(", ")}`, "warn", "It never wins: higher rules take all that it would match") : null);
}

/** @param {NonNullable<API.Rule["match"]>} match */
function conditions({ labels, ...others }) {
  const text = (/** @type {unknown} */ value) => (typeof value === "string" ? value : JSON.stringify(value));
  return [...Object.entries(labels ?? {}).map(([name, value]) => [`labels.${name}`, value]), ...Object.entries(others)].map(([key, value]) =>
    h("code", { class: "condition" }, h("span", { class: "soft" }, `${key} `), [value].flat().map(text).join(" | ")));
}

/** @param {API.Action} action */
function outcome({ type, target, targets = target ? [target] : [], fallback }) {
  const names = (/** @type {API.Target[]} */ list) => list.map((one) => (typeof one === "string" ? one : JSON.stringify(one.labels))).join(", ");
  return [h("span", { class: "soft" }, `${type} `), names(targets), fallback && h("div", { class: "soft" }, `else ${names(fallback)}`)];
}

/**
 * The columns that say what a rule is, which the filter looks through.
 * @type {Column[]}
 */
const definition = [
  { title: "Priority", class: "number", cell: (rule) => rule.priority ?? 0 },
  { title: "Rule", class: "words", cell: (rule) => [linkTo(rule), marks(rule)] },
  { title: "When", class: "words", cell: ({ match }) => (match ? conditions(match) : "always") },
  { title: "Then", class: "words", cell: (rule) => outcome(rule.action) },
];

/** @type {Column[]} */
const usage = [
  { title: "By day", cell: ({ stats }) => stats && sparkline(stats.days) },
  { title: "Hits", class: "number", cell: ({ stats }) => stats && hits(stats) },
  { title: "Mean latency", class: "number", cell: ({ stats }) => latency(stats) },
];

/** @param {Row[]} rules */
const ruleTable = (rules) => table(rules, [...definition, ...usage]);

/** @param {Row} rule */
const shownText = (rule) => definition.map(({ cell }) => h("div", {}, cell(rule)).textContent).join("\n");

/**
 * Gives a function that reads the config's splits. The config may be large, so it is read once for each version.
 * @param {AbortSignal} signal
 */
function splitsReader(signal) {
  /** @type {{version?: number, traffic?: API.Splits}} */
  let config = {};
  return async (/** @type {API.Status} */ { config_version: version }) => {
    if (version !== config.version) config = await get("config", { signal });
    return config.traffic ?? {};
  };
}

/**
 * @param {AbortSignal} signal
 * @param {ReturnType<typeof splitsReader>} readSplits
 * @returns {Promise<{rules: Row[], traffic: API.Splits}>}
 */
async function load(signal, readSplits) {
  /** @type {[API.Rule[], API.RuleStats[], API.Status]} */
  const [rules, report, status] = await Promise.all([
    getAll("rules", "rules", signal), getAll("reports/rules", "rules", signal), get("status", { signal }),
  ]);
  const stats = new Map(report.map((entry) => [entry.name, entry]));
  const stranded = new Set(status.stranded_rules);
  return {
    rules: rules.map((rule) => ({ ...rule, stats: stats.get(rule.name), stranded: stranded.has(rule.name) })),
    traffic: await readSplits(status),
  };
}

/** @param {import("../lib/places.js").Visit} visit */
export function rulesPage({ query, signal, status }) {
  const mayChange = may(status, "changeConfig");
  const readSplits = splitsReader(signal);
  const noRules = () => empty("No rules yet", "Without rules, requests go by receiver, capability and examples. ",
    mayChange && h("a", { href: place("rule") }, "Write the first rule"));
  return h("div", { class: "stack" },
    heading("Rules", "In the order in which they are tried, with their traffic today and on the ten days before.",
      filterField("rules", query), mayChange && h("a", { class: "button primary", href: place("rule") }, "New rule")),
    routingTabs("rules"),
    live({
      signal, noun: "rule", every: () => 30, load: () => load(signal, readSplits),
      draw: ({ rules, traffic }) => [
        rules.length > 0 ? matching(rules, query.get("filter") ?? "", ruleTable, shownText) : noRules(),
        splits(traffic),
      ].flat(),
    }));
}
