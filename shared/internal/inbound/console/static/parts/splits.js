import { h } from "../lib/dom.js";
import { percent } from "../lib/format.js";
import { table } from "./widgets.js";

/**
 * How the config splits capabilities between agents, if it does.
 * @param {API.Splits} traffic
 */
export function splits(traffic) {
  const rows = Object.entries(traffic).flatMap(([capability, weights]) => {
    const total = Object.values(weights).reduce((sum, weight) => sum + weight, 0);
    return Object.entries(weights).map(([agent, weight]) => ({ capability, agent, share: weight && weight / total }));
  });
  return rows.length > 0 && h("section", { class: "stack tight splits", "aria-label": "Traffic" },
    h("h2", {}, "Traffic"),
    h("p", { class: "soft" }, "How “traffic” in the whole config splits capabilities between agents."),
    table(rows, [
      { title: "Capability", cell: (row) => row.capability },
      { title: "Agent", cell: (row) => row.agent },
      { title: "Share", class: "number", cell: (row) => percent(row.share) },
    ], (row) => `${row.capability} ${row.agent}`));
}
