import { isTyping } from "../lib/attention.js";
import { h, redraw } from "../lib/dom.js";
import { forgetDrafts } from "../lib/drafts.js";
import { refreshing } from "../lib/poll.js";
import { place } from "../lib/places.js";
import { may } from "../lib/roles.js";
import { currentSession, forgetSession } from "../lib/session.js";
import { healthMark } from "./health.js";
import { form, tabs } from "./widgets.js";

const bar = /** @type {HTMLElement} */ (document.getElementById("bar"));

const search = h("input", {
  type: "search", name: "id", placeholder: "Find id ( / )", autocomplete: "off",
  "aria-label": "Find a task, trace, conversation or agent by its id",
});

addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || isTyping()) return;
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
  forgetSession();
  forgetDrafts();
  location.reload();
}

/** @param {API.Status} [status] */
function signOutButton(status) {
  if (!status) return h("button", { class: "quiet", onclick: signOut }, "Sign out");
  const { caller, role, roles = [role], user } = status;
  const title = `Signed in as ${caller}, with the role ${roles.join(" and ")}`;
  // An account's id is often a long number, which tells its owner nothing.
  return h("button", { class: "quiet sign-out", onclick: signOut, title }, user ? "Sign out" : `Sign out ${caller}`);
}

/**
 * @param {API.Status} [status] Left out until the router has said who the reader is.
 * @param {{name: string, title: string}[]} sections
 * @param {string} [current]
 */
export function drawBar(status, sections = [], current) {
  const links = sections.map(({ name, title }) => ({ title, href: place(name), current: name === current }));
  redraw(bar, [
    h("a", { class: "brand", href: "#/" }, h("img", { src: "icon.svg", alt: "", width: 22, height: 22 }),
      h("span", {}, "Agent-Reach")),
    status && tabs("Pages", links),
    status && healthMark,
    h("div", { class: "row end" },
      status && may(status, "readTasks") && form(find, { role: "search" }, search),
      status && liveSwitch(),
      h("button", { class: "quiet", "data-repeatable": true, onclick: switchTheme }, "Theme"),
      !status?.open && currentSession() && signOutButton(status)),
  ]);
}
