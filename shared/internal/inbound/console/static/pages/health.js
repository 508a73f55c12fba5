import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { live } from "../lib/live.js";
import { may } from "../lib/roles.js";
import { problemsOf, statusSeconds } from "../parts/health.js";
import { empty } from "../parts/states.js";
import { heading } from "../parts/widgets.js";

/**
 * @param {string} text
 * @param {string} [href]
 */
const linked = (text, href) => (href ? h("a", { href }, text) : h("span", {}, text));

/** @param {import("../parts/health.js").Problem} problem */
function problemCard({ title, advice, href, items }) {
  return h("article", { class: "card pad stack tight" },
    h("h2", { class: "row" }, h("span", { class: "dot bad" }), linked(title, href)),
    h("p", { class: "soft" }, advice),
    h("p", { class: "row" }, items?.map((item) => h("code", {}, linked(item.text, item.href)))));
}

/** @param {API.Status} status */
function draw(status) {
  if (!may(status, "readConfig")) return empty("The router answers", `The role ${status.role} is told no more.`);
  const problems = problemsOf(status);
  if (problems.length > 0) return problems.map(problemCard);
  return empty("All is well", "There are no agents in trouble, stalled tasks, stranded rules or dead letters.");
}

/** @param {import("../lib/places.js").Visit} visit */
export function healthPage({ signal }) {
  return h("div", { class: "stack" },
    heading("Health", "What the router says needs attention."),
    live({ signal, draw, every: () => statusSeconds, load: () => get("status", { signal }) }));
}
