import { h } from "../lib/dom.js";
import { place } from "../lib/places.js";
import { field, form, tabs } from "./widgets.js";

const statuses = ["pending", "sent", "accepted", "running", "input_required", "succeeded", "failed", "cancelled"];
const texts = { agent: "Agent", sender: "Sender", correlation_id: "Conversation", error_code: "Error code" };
const times = { since: "Since", until: "Until" };
const flags = { open: "Still open", root: "Roots only" };
const spansInMinutes = { "15 min": 15, "1 h": 60, "24 h": 24 * 60 };
const names = ["status", "msg_id", ...Object.keys({ ...texts, ...times, ...flags })];

/**
 * The part of an address that selects tasks, as GET /tasks takes it.
 * @param {URLSearchParams} query
 */
export const filterOf = (query) =>
  Object.fromEntries([...query].filter(([name, value]) => value && names.includes(name)));

/**
 * A time as a field of the type datetime-local writes it, in the reader's zone.
 * @param {string} [timestamp]
 */
function localTime(timestamp = "") {
  const time = new Date(timestamp);
  if (Number.isNaN(time.getTime())) return "";
  const shifted = new Date(time.getTime() - time.getTimezoneOffset() * 60_000);
  return shifted.toISOString().slice(0, 16);
}

/**
 * @param {HTMLInputElement} input
 * @param {string} [before] It stays unless the reader has changed the field, which shows no seconds.
 */
function valueOf(input, before) {
  if (input.type === "checkbox") return input.checked ? "true" : "";
  if (input.type !== "datetime-local") return input.value.trim();
  if (input.value === localTime(before)) return before;
  return input.value && new Date(input.value).toISOString();
}

/** @param {Record<string, string>} filter */
export function taskFilters(filter) {
  /** @param {import("../lib/places.js").Query} [changes] */
  function apply(changes) {
    const inputs = [...fields.querySelectorAll("input")];
    const given = inputs.map((input) => [input.name, valueOf(input, filter[input.name])]);
    location.hash = place("tasks", { ...filter, ...Object.fromEntries(given), ...changes });
  }
  const last = (/** @type {number} */ minutes) => () =>
    apply({ since: new Date(Date.now() - minutes * 60_000).toISOString(), until: "" });

  /** @type {HTMLElement} */
  const fields = form(() => apply(), { class: "row filters" },
    Object.entries({ ...texts, ...(filter.msg_id && { msg_id: "Message id" }) }).map(([name, label]) =>
      field(label, h("input", { name, type: "search", value: filter[name] }))),
    Object.entries(times).map(([name, label]) =>
      field(label, h("input", { name, type: "datetime-local", value: localTime(filter[name]) }))),
    h("button", {}, "Filter"),
    h("div", { class: "row whole-line" },
      Object.entries(flags).map(([name, label]) => h("label", { class: "check" },
        h("input", { name, type: "checkbox", checked: filter[name] === "true", onchange: () => apply() }), label)),
      h("span", { class: "row tight" }, Object.entries(spansInMinutes).map(([label, minutes]) =>
        h("button", { type: "button", class: "quiet", onclick: last(minutes) }, `Last ${label}`))),
      Object.keys(filter).length > 0 && h("a", { class: "small", href: place("tasks") }, "Clear the filters")));

  const links = ["", ...statuses].map((status) => ({
    title: status || "all", href: place("tasks", { ...filter, status }), current: status === (filter.status ?? ""),
  }));
  // On a phone the fields would fill the screen, so they are folded until one is in use.
  const open = !matchMedia("(width < 700px)").matches || Object.keys(filter).some((name) => name !== "status");
  return h("div", { class: "stack tight filters" },
    tabs("Status", links), h("details", { open }, h("summary", {}, "More filters"), fields));
}
