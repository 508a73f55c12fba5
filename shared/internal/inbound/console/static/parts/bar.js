import { storeKey } from "../lib/api.js";
import { h, redraw } from "../lib/dom.js";
import { refreshing } from "../lib/live.js";
import { place } from "../lib/places.js";
import { form, tabs } from "./widgets.js";

const bar = /** @type {HTMLElement} */ (document.getElementById("bar"));

const sections = [
  { name: "tasks", title: "Tasks" },
  { name: "agents", title: "Agents" },
  { name: "rules", title: "Rules", admin: true },
  { name: "unrouted", title: "Unrouted", admin: true },
  { name: "playground", title: "Playground" },
  { name: "dead-letters", title: "Dead letters", admin: true },
];

const search = h("input", { type: "search", name: "id", placeholder: "Find any id  ( / )", "aria-label": "Find a task, trace, conversation or agent by its id", autocomplete: "off" });

addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || document.activeElement?.matches("input, textarea")) return;
  event.preventDefault();
  search.focus();
});

function find() {
  if (search.value.trim()) location.hash = place("search", { id: search.value.trim() });
  search.value = "";
}

const root = document.documentElement.style;
root.colorScheme = localStorage.getItem("reach-theme") ?? "";

/** Switches between light and dark. Switching back to the system's choice follows the system again. */
function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const other = system === "dark" ? "light" : "dark";
  root.colorScheme = root.colorScheme === other ? "" : other;
  localStorage.setItem("reach-theme", root.colorScheme);
}

function liveSwitch() {
  const box = h("input", { type: "checkbox", name: "live", checked: refreshing.on, onchange: () => (refreshing.on = !refreshing.on) });
  return h("label", { class: "check", title: "Refresh every few seconds" }, box, "Live");
}

function signOut() {
  storeKey("");
  location.reload();
}

/**
 * @param {API.Status} [status] Left out before signing in.
 * @param {string} [section]
 */
export function drawBar(status, section) {
  redraw(bar, [
    h("a", { class: "brand", href: "#/" }, h("img", { src: "icon.svg", alt: "", width: 22, height: 22 }), "Agent-Reach"),
    status && tabs("Pages", sections
      .filter(({ admin }) => !admin || status.role === "admin")
      .map(({ name, title }) => ({ title, href: place(name), current: name === section }))),
    h("div", { class: "row end" },
      status && [form(find, { role: "search" }, search), liveSwitch()],
      h("button", { class: "quiet", onclick: switchTheme }, "Theme"),
      status?.open === false && h("button", { class: "quiet", onclick: signOut, title: `Signed in with a key of the role ${status.role}` }, `Sign out ${status.caller}`)),
  ]);
}
