import { get, timeLimits } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { percent } from "../lib/format.js";
import { live } from "../lib/live.js";
import { place } from "../lib/places.js";
import { costOf, costText, figureText, shareOf, tokensOf } from "../lib/usage.js";
import { empty } from "../parts/states.js";
import { field, form, heading, table, tabs } from "../parts/widgets.js";

const dayMS = 86_400_000;

const groupings = [
  { by: "agent", title: "Agent", meaning: "What each agent has used itself, failed attempts included." },
  { by: "sender", title: "Sender", meaning: "A whole chain of agents is charged to the sender who began it." },
  { by: "user", title: "End user", meaning: "A whole chain of agents is charged to the person whom it was for." },
];

/**
 * A day of the UTC calendar, which is also that of budgets, as a date field writes it.
 * @param {number} ms
 */
const dayOf = (ms) => new Date(ms).toISOString().slice(0, 10);

/**
 * A period runs from its first day to its last, both included. Without a last day it runs until now.
 * @typedef {{from: string, to: string}} Period
 */

/** The first days of the usual periods. */
function presets() {
  const now = Date.now();
  return {
    Today: dayOf(now), "7 days": dayOf(now - 6 * dayMS), "30 days": dayOf(now - 29 * dayMS),
    "This month": `${dayOf(now).slice(0, 8)}01`,
  };
}

/** @param {Period} period */
function boundsOf({ from, to }) {
  const end = Date.parse(to) + dayMS;
  return { since: `${from}T00:00:00Z`, until: end ? new Date(end).toISOString() : "" };
}

/**
 * @param {string} by
 * @param {Period} period
 */
function controls(by, period) {
  const from = h("input", { type: "date", name: "from", value: period.from, required: true });
  const to = h("input", { type: "date", name: "to", value: period.to });
  const apply = () => (location.hash = place("usage", { by, from: from.value, to: to.value }));
  const periods = Object.entries(presets());
  // Two periods may begin on the same day.
  const current = periods.findIndex(([, day]) => day === period.from && !period.to);
  return h("div", { class: "row apart filters" },
    tabs("Grouping", groupings.map((grouping) => ({
      title: `By ${grouping.title.toLowerCase()}`, current: grouping.by === by,
      href: place("usage", { ...period, by: grouping.by }),
    }))),
    tabs("Period", periods.map(([title, day], i) => ({
      title, current: i === current, href: place("usage", { by, from: day }),
    }))),
    form(apply, { class: "row" }, field("From (UTC)", from), field("To", to), h("button", {}, "Show")));
}

/** @param {API.Usage} total */
function totals(total) {
  const figures = {
    Cost: costText(total), Tokens: figureText(tokensOf(total)),
    Input: figureText(total.input_tokens), Output: figureText(total.output_tokens),
  };
  return h("dl", { class: "totals", "aria-label": "Totals" }, Object.entries(figures).map(([name, figure]) =>
    h("div", { class: "card pad" }, h("dt", { class: "soft small" }, name), h("dd", {}, figure))));
}

/**
 * @param {API.UsageRow} row
 * @param {string} by
 */
function nameOf({ key, issuer }, by) {
  if (!key) return h("span", { class: "soft" }, "nobody named");
  if (by !== "user") return h("a", { href: place("tasks", { [by]: key }) }, key);
  return [h("span", {}, key), h("div", { class: "soft" }, issuer ?? "stated by a sender")];
}

/** @param {number} share */
function shareBar(share) {
  return h("span", { class: "share" },
    h("span", { class: "track" }, h("span", { class: "segment busy", "--from": "0%", "--length": `${share * 100}%` })),
    h("span", { class: "number" }, percent(share)));
}

/**
 * @param {API.UsageReport} report
 * @param {string} title
 */
function usageTable({ by, rows, total }, title) {
  return table(rows, [
    { title, cell: (row) => nameOf(row, by) },
    { title: costOf(total) > 0 ? "Share of cost" : "Share of tokens", cell: (row) => shareBar(shareOf(row, total)) },
    { title: "Tasks", class: "number", cell: (row) => figureText(row.tasks) },
    { title: "Input tokens", class: "number", cell: (row) => figureText(row.input_tokens) },
    { title: "Output tokens", class: "number", cell: (row) => figureText(row.output_tokens) },
    { title: "Cost", class: "number", cell: costText },
  ], ({ key, issuer }) => JSON.stringify([key, issuer]));
}

/** @param {import("../lib/places.js").Visit} visit */
export function usagePage({ query, signal }) {
  const { by, title, meaning } = groupings.find((grouping) => grouping.by === query.get("by")) ?? groupings[0];
  const period = { from: query.get("from") ?? presets()["30 days"], to: query.get("to") ?? "" };

  /** @returns {Promise<API.UsageReport>} */
  const load = () => get("reports/usage", {
    signal, seconds: timeLimits.search, query: { by, ...boundsOf(period), limit: "100" },
  });

  /** @param {API.UsageReport} report */
  function draw(report) {
    if (report.rows.length === 0) {
      return empty("No usage in this period",
        "A task counts once it has finished, if its agent's reply has ", h("code", {}, "usage"),
        ". An agent's ", h("code", {}, "price"), " turns tokens into cost.");
    }
    return [
      totals(report.total),
      usageTable(report, title),
      report.truncated && h("p", { class: "soft" }, `The ${report.rows.length} costliest. The totals count them all.`),
    ];
  }

  return h("div", { class: "stack" },
    heading("Usage", meaning), controls(by, period), live({ signal, load, draw, every: () => 60 }));
}
