import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { live } from "../lib/live.js";
import { place } from "../lib/places.js";
import { empty, moreToSearch } from "../parts/states.js";
import { filterForm, heading, pager, table, when } from "../parts/widgets.js";

const filters = { actor: "Who", action: "Action", target: "Target" };

/**
 * @param {API.AuditEntry[]} entries
 * @param {URLSearchParams} query
 */
function entryTable(entries, query) {
  const narrowing = (/** @type {keyof typeof filters} */ name) => (/** @type {API.AuditEntry} */ entry) => {
    const href = place("audit", { ...Object.fromEntries(query), cursor: "", [name]: entry[name] });
    return h("a", { href, title: "Show only these" }, entry[name]);
  };
  return table(entries, [
    { title: "When", class: "unbroken", cell: ({ at }) => [
      when(at), h("div", { class: "soft" }, new Date(at).toLocaleString()),
    ] },
    { title: filters.actor, cell: narrowing("actor") },
    { title: filters.action, cell: narrowing("action") },
    { title: filters.target, cell: narrowing("target") },
    { title: "Detail", cell: ({ detail }) => detail && h("p", { class: "said" }, detail) },
    { title: "Open", class: "number", cell: ({ action, target }) =>
      /^task\.(?!bulk_)/.test(action) && h("a", { href: place("search", { id: target }) }, "Trace") },
  ], ({ at, action, target }) => `${at} ${action} ${target}`);
}

/**
 * @param {URLSearchParams} query
 * @param {string | undefined} next
 */
function nothing(query, next) {
  if (next) return moreToSearch();
  if (query.size) return empty("No entry fits these filters", h("a", { href: place("audit") }, "Show all entries"));
  return empty("No entries yet", "Changes to the config, keys and agents are listed here, and decisions on tasks.");
}

/** @param {import("../lib/places.js").Visit} visit */
export function auditPage({ query, signal }) {
  /** @returns {Promise<API.AuditLog>} */
  const load = () => get("audit", { signal, query: { ...Object.fromEntries(query), limit: "50" } });
  return h("div", { class: "stack" },
    heading("Audit log", "Who changed, approved, cancelled or retried what, newest first."),
    h("div", { class: "row filters" }, filterForm("audit", query, filters)),
    live({
      signal, load, noun: "record", every: () => 15,
      draw: ({ entries, next }) => [
        entries.length > 0 ? entryTable(entries, query) : nothing(query, next),
        pager("audit", query, next),
      ],
    }));
}
