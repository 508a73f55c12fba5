import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { live } from "../lib/live.js";
import { place } from "../lib/places.js";
import { may } from "../lib/roles.js";
import { empty } from "../parts/states.js";
import { teachPanel } from "../parts/teach.js";
import { filterField, heading, matching, table, tabs, when } from "../parts/widgets.js";

/**
 * @param {API.UnroutedPhrase[]} phrases
 * @param {(phrase: API.UnroutedPhrase) => void} [teach]
 */
function phraseTable(phrases, teach) {
  const teachButton = (/** @type {API.UnroutedPhrase} */ phrase) =>
    h("button", { "data-key": `teach ${phrase.text}`, onclick: () => teach?.(phrase) }, "Teach…");
  return table(phrases, [
    { title: "Phrase", cell: ({ text }) => h("p", { class: "said" }, text) },
    { title: "Closest", cell: ({ closest: [best] }) => best && [best.intent, h("div", { class: "soft" }, best.score.toFixed(2))] },
    { title: "Count", class: "number", cell: ({ count }) => count.toLocaleString("en") },
    { title: "Last seen", class: "number", cell: (phrase) => when(phrase.last_seen) },
    ...(teach ? [{ title: "Action", class: "number", cell: teachButton }] : []),
  ], ({ text }) => text);
}

/** @param {URLSearchParams} query */
function orderTabs(query) {
  const orders = [{ title: "Newest", sort: "" }, { title: "Most frequent", sort: "count" }];
  return tabs("Order", orders.map(({ title, sort }) => ({
    title, href: place("unrouted", { filter: query.get("filter"), sort }), current: sort === (query.get("sort") ?? ""),
  })));
}

/** @param {import("../lib/places.js").Visit} visit */
export function unroutedPage({ query, signal, status }) {
  const hint = "Choose a phrase to teach it to an intent. It then leaves this list.";
  const panel = may(status, "changeConfig") ? teachPanel(hint, signal, status) : undefined;
  const list = live({
    signal, noun: "phrase", every: () => 30,
    load: () => /** @type {Promise<{phrases: API.UnroutedPhrase[]}>} */ (get("reports/unrouted", { signal })),
    draw({ phrases }, refresh) {
      if (phrases.length === 0) return empty("No unrouted phrases", "The text of a request that finds no route is kept here, unless router.memory is false.");
      const ordered = query.get("sort") === "count" ? phrases.toSorted((a, b) => b.count - a.count) : phrases;
      const teach = panel && ((/** @type {API.UnroutedPhrase} */ { text, closest }) =>
        panel.open(text, closest, refresh));
      return matching(ordered, query.get("filter") ?? "", (shown) => phraseTable(shown, teach),
        ({ text, closest }) => `${text} ${closest[0]?.intent ?? ""}`);
    },
  });
  return h("div", { class: "stack" },
    heading("Unrouted", "The newest texts that got NO_ROUTE or went to the default target.", filterField("unrouted", query)),
    orderTabs(query), panel ? h("div", { class: "split" }, list, panel.element) : list);
}
