import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { live } from "../lib/live.js";
import { place } from "../lib/places.js";
import { may } from "../lib/roles.js";
import { diff } from "../parts/code.js";
import { reviewPanel } from "../parts/review.js";
import { empty } from "../parts/states.js";
import { badge, heading, pager, when } from "../parts/widgets.js";
import { routingTabs } from "./rules.js";

/**
 * @param {API.Version} entry
 * @param {boolean} current
 * @param {false | (() => unknown)} rollBack
 */
function versionCard({ version, author, at, note, diff: change }, current, rollBack) {
  return h("section", { class: "card pad stack tight", "aria-label": `Version ${version}`, "data-row": version },
    h("div", { class: "row apart" }, h("h2", {}, `Version ${version}`),
      current ? badge("current", "good") : rollBack &&
        h("button", { "data-key": `to ${version}`, onclick: rollBack }, `Roll back to ${version}…`)),
    h("p", { class: "soft" }, `${author} · `, when(at), note && ` · ${note}`),
    change && h("details", { open: current }, h("summary", { "data-key": `diff ${version}` }, "What it changed"), diff(change)));
}

/** @param {number} version Zero is the empty config, which the router does not store. */
function restoring(version) {
  return version ? { method: "POST", path: "config/rollback", body: JSON.stringify({ version }) } : { method: "PUT", path: "config", body: "{}" };
}

/** @param {import("../lib/places.js").Visit} visit */
export function historyPage({ query, signal, status: reader }) {
  const mayChange = may(reader, "changeConfig");
  const panel = reviewPanel(
    "Choose a version to see what going back to it would change. A rollback is a new version, so it can be undone too.",
    signal, reader);

  async function load() {
    /** @type {[{versions: API.Version[], next?: string}, API.Status]} */
    const [page, status] = await Promise.all([get("config/versions", { signal, query: { cursor: query.get("cursor"), limit: "20" } }), get("status", { signal })]);
    return { ...page, current: status.config_version };
  }

  const list = live({
    signal, load, noun: "version", every: () => 15,
    draw({ versions, next, current }, refresh) {
      if (versions.length === 0) return empty("No versions yet", "Every change to the config is kept here. ",
        mayChange && h("a", { href: place("rule") }, "Write a rule"));
      const stored = (/** @type {number} */ _, /** @type {boolean} */ attended) => {
        if (attended) panel.clear();
        if (!signal.aborted) refresh();
      };
      const rollBack = (/** @type {number} */ version) => () =>
        panel.review({ request: restoring(version), verb: `Restore version ${version}`, basedOn: current, stored });
      return [
        versions.map((entry) => versionCard(entry, entry.version === current, mayChange && rollBack(entry.version))),
        !next && mayChange && h("div", { class: "card pad row apart" },
          h("p", { class: "soft" }, "Before that, the config was empty."),
          h("button", { "data-key": "to 0", onclick: rollBack(0) }, "Roll back to 0…")),
        pager("history", query, next),
      ];
    },
  });
  return h("div", { class: "stack" },
    heading("History", "Who changed the config, when and how."), routingTabs("history"),
    mayChange ? h("div", { class: "split" }, list, panel.element) : list);
}
