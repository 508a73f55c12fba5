import { h } from "../lib/dom.js";
import { ago, remaining } from "../lib/format.js";
import { place } from "../lib/places.js";

/** @typedef {import("../lib/dom.js").Child} Child */

const tones = new Map([
  ["succeeded", "good"], ["online", "good"], ["approved", "good"],
  ["failed", "bad"], ["offline", "bad"], ["faulted", "bad"], ["denied", "bad"],
  ["input_required", "warn"], ["registering", "warn"],
  ["sent", "busy"], ["accepted", "busy"], ["running", "busy"],
]);

/** @param {string} status A task's or an agent's. */
export const toneOf = (status) => tones.get(status) ?? "plain";

/**
 * @param {string} text
 * @param {string} tone
 * @param {string} [title]
 */
export const badge = (text, tone = toneOf(text), title) => h("span", { class: `badge ${tone}`, title }, text);

/** @param {API.Task} task */
export const stalledBadge = (task) => task.stalled && badge("stalled", "bad", "Its agent accepted it and is gone. Start the agent, or cancel the task");

/** @param {string} timestamp */
export function when(timestamp) {
  return h("time", { datetime: timestamp, title: new Date(timestamp).toLocaleString() }, ago(timestamp));
}

/** @param {string} deadline */
export function timeLeft(deadline) {
  const title = `Until ${new Date(deadline).toLocaleString()}`;
  return h("time", { class: "countdown", datetime: deadline, title }, remaining(deadline));
}

setInterval(() => {
  for (const time of document.querySelectorAll("time")) {
    const text = time.matches(".countdown") ? remaining(time.dateTime) : ago(time.dateTime);
    if (time.textContent !== text) time.textContent = text;
  }
}, 1000);

/**
 * @param {string} title
 * @param {Child} subtitle
 * @param {Child[]} actions
 */
export function heading(title, subtitle, ...actions) {
  return h("div", { class: "heading" }, h("div", {}, h("h1", {}, title), h("p", { class: "soft" }, subtitle)), h("div", { class: "row" }, ...actions));
}

/**
 * @template T
 * @param {T[]} items
 * @param {{title: string, cell: (item: T) => Child, class?: string}[]} columns
 * @param {(item: T) => string} [keyOf] Names a row from one refresh to the next. Without it, its first link does.
 */
export function table(items, columns, keyOf) {
  const rows = items.map((item) => {
    const row = h("tr", {}, columns.map((column) =>
      h("td", { class: column.class, "data-title": column.title }, h("div", {}, column.cell(item)))));
    row.dataset.row = keyOf?.(item) ?? row.querySelector("a")?.hash ?? row.cells[0].textContent ?? "";
    return row;
  });
  return h("div", { class: "card scroll" }, h("table", {},
    h("thead", {}, h("tr", {}, columns.map((column) => h("th", { scope: "col", class: column.class }, column.title)))),
    h("tbody", {}, rows)));
}

/** @param {Record<string, Child>} values Those that are empty are left out. */
export function facts(values) {
  return h("dl", { class: "facts" }, Object.entries(values).map(([name, value]) => value ? [h("dt", {}, name), h("dd", {}, value)] : null));
}

/**
 * @param {string} label
 * @param {HTMLElement} control
 */
export const field = (label, control) => h("label", { class: "field" }, h("span", {}, label), control);

/**
 * @param {string} label
 * @param {{title: string, href: string, current: boolean}[]} links
 */
export function tabs(label, links) {
  return h("nav", { class: "tabs", "aria-label": label }, links.map(({ title, href, current }) => h("a", { href, "aria-current": current && "page" }, title)));
}

/**
 * Links through a list that the router gives page by page.
 * @param {string} page
 * @param {URLSearchParams} query
 * @param {string | undefined} next
 * @param {{first: string, onward: string}} labels
 */
export function pager(page, query, next, labels = { first: "Newest", onward: "Older" }) {
  const to = (/** @type {string | undefined} */ cursor) => place(page, { ...Object.fromEntries(query), cursor });
  return h("div", { class: "row" },
    query.has("cursor") && h("a", { class: "button", href: to(undefined) }, labels.first),
    next && h("a", { class: "button", href: to(next) }, labels.onward));
}

/**
 * Draws the items that hold a text. It shows a few hundred matches at most: there may be ten thousand rules.
 * @template T
 * @param {T[]} items
 * @param {string} search
 * @param {(shown: T[]) => Node} draw
 * @param {(item: T) => string} textOf What the reader sees of an item.
 */
export function matching(items, search, draw, textOf) {
  const most = 200;
  const matches = search ? items.filter((item) => textOf(item).toLowerCase().includes(search.toLowerCase())) : items;
  if (matches.length === 0) return h("p", { class: "state card" }, `Nothing matches “${search}”. Shorten or clear the filter.`);
  return [draw(matches.slice(0, most)), matches.length > most && h("p", { class: "soft" }, `The first ${most} of ${matches.length}. Use the filter to find the rest.`)];
}

/**
 * The field that gives matching() its search.
 * @param {string} page
 * @param {URLSearchParams} query
 */
export function filterField(page, query) {
  const input = h("input", { type: "search", name: "filter", value: query.get("filter") ?? "", placeholder: `Filter ${page}`, "aria-label": `Filter ${page}`, autofocus: query.has("filter") });
  return form(() => (location.hash = place(page, { ...Object.fromEntries(query), filter: input.value.trim() })),
    {}, input);
}

/**
 * Fields for the filters that the router applies to a list.
 * @param {string} page
 * @param {URLSearchParams} query
 * @param {Record<string, string>} labels By the name of the filter.
 */
export function filterForm(page, query, labels) {
  const inputs = Object.keys(labels).map((name) => h("input", { name, type: "search", value: query.get(name) ?? "" }));
  function apply() {
    const typed = Object.fromEntries(inputs.map((input) => [input.name, input.value.trim()]));
    location.hash = place(page, { ...Object.fromEntries(query), cursor: "", ...typed });
  }
  const fields = inputs.map((input) => field(labels[input.name], input));
  return form(apply, { class: "row" }, fields, h("button", {}, "Filter"));
}

/**
 * A form that Enter submits, and Ctrl-Enter or ⌘-Enter from a text area.
 * @param {() => unknown} submit
 * @param {import("../lib/dom.js").Attributes} attributes
 * @param {Child[]} children
 */
export function form(submit, attributes, ...children) {
  const element = h("form", attributes, ...children);
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    submit();
  });
  element.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    element.requestSubmit();
  });
  return element;
}
