import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { place } from "../lib/places.js";
import { may } from "../lib/roles.js";
import { warning } from "./states.js";
import { table } from "./widgets.js";

/**
 * @param {string} target An agent, a role or an error code.
 * @param {string} [rule]
 * @param {string} [policy]
 */
function way(target, rule, policy) {
  const verb = target === "FORBIDDEN" ? "denied" : "held for approval";
  return [
    target,
    rule && h("div", { class: "soft" }, `rule ${rule}`),
    policy && h("div", { class: "soft" }, `${verb} by policy ${policy}`),
  ];
}

/**
 * A request that was refused has no task to link to. Some roles are not told what a request said.
 * @param {API.Reroute} reroute
 * @param {API.Status} reader
 */
function request({ task_id: id, text }, reader) {
  if (!id) return [text, h("div", { class: "soft" }, "was refused")];
  return may(reader, "readTasks") ? h("a", { href: place("search", { id }) }, text || id) : id;
}

/**
 * The recent requests that a change would send elsewhere.
 * @param {API.Replay} replay
 * @param {API.Status} reader
 */
export function replayed({ replayed, changed }, reader) {
  if (replayed === 0) return h("p", { class: "soft" }, "There are no recent requests to try it on.");
  const tried = count(replayed, "recent request");
  if (!changed?.length) return h("p", { class: "notice good" }, `None of ${tried} would go elsewhere.`);
  const byPolicy = changed.some((r) => r.from_policy !== r.to_policy) ? ", or meet another policy" : "";
  const refused = changed.filter((r) => !r.task_id).length;
  return [
    warning(`${changed.length} of ${tried} would go elsewhere${byPolicy}.`,
      refused > 0 && ` That includes ${refused} that the router refused before.`),
    table(changed, [
      { title: "Request", cell: (r) => request(r, reader) },
      { title: "Goes to", cell: (r) => way(r.from, r.from_rule, r.from_policy) },
      { title: "Would go to", cell: (r) => way(r.to, r.to_rule, r.to_policy) },
    ]),
  ];
}
