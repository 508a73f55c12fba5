import { get, onUnauthenticated } from "./lib/api.js";
import { fill, h } from "./lib/dom.js";
import { currentPlace } from "./lib/places.js";
import { agentsPage } from "./pages/agents.js";
import { conversationPage } from "./pages/conversation.js";
import { deadLettersPage } from "./pages/dead-letters.js";
import { configPage, rulePage } from "./pages/edit.js";
import { historyPage } from "./pages/history.js";
import { playgroundPage } from "./pages/playground.js";
import { rulesPage } from "./pages/rules.js";
import { searchPage } from "./pages/search.js";
import { signInPage } from "./pages/sign-in.js";
import { tasksPage } from "./pages/tasks.js";
import { tracePage } from "./pages/trace.js";
import { unroutedPage } from "./pages/unrouted.js";
import { drawBar } from "./parts/bar.js";
import { empty, failure } from "./parts/states.js";

/** @type {Map<string, {title: string, section: string, page: (visit: import("./lib/places.js").Visit) => Node}>} */
const pages = new Map([
  ["tasks", { title: "Tasks", section: "tasks", page: tasksPage }],
  ["trace", { title: "Trace", section: "tasks", page: tracePage }],
  ["conversation", { title: "Conversation", section: "tasks", page: conversationPage }],
  ["search", { title: "Search", section: "tasks", page: searchPage }],
  ["agents", { title: "Agents", section: "agents", page: agentsPage }],
  ["rules", { title: "Rules", section: "rules", page: rulesPage }],
  ["rule", { title: "Edit a rule", section: "rules", page: rulePage }],
  ["config", { title: "Edit the config", section: "rules", page: configPage }],
  ["history", { title: "History", section: "rules", page: historyPage }],
  ["unrouted", { title: "Unrouted", section: "unrouted", page: unroutedPage }],
  ["playground", { title: "Playground", section: "playground", page: playgroundPage }],
  ["dead-letters", { title: "Dead letters", section: "dead-letters", page: deadLettersPage }],
]);

const main = /** @type {HTMLElement} */ (document.getElementById("page"));
let leaving = new AbortController();
/** @type {API.Status | undefined} */
let status;

/** Stops what the page was doing, and gives the signal for the next one. */
function leave() {
  leaving.abort();
  leaving = new AbortController();
  return leaving.signal;
}

async function open() {
  const signal = leave();
  try {
    status ??= /** @type {API.Status} */ (await get("status", { signal }));
  } catch (error) {
    if (!signal.aborted) fill(main, failure(error, open));
    return;
  }
  const { name, query } = currentPlace();
  const found = pages.get(name || "tasks");
  document.title = `${found?.title ?? "Not found"} · Agent-Reach`;
  drawBar(status, found?.section);
  fill(main, found?.page({ query, signal, status }) ?? empty("There is no such page", h("a", { href: "#/tasks" }, "Go to the tasks")));
  /** @type {HTMLElement} */ (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
  scrollTo(0, 0);
}

onUnauthenticated((refused) => {
  leave();
  status = undefined;
  drawBar();
  fill(main, signInPage(refused, open));
  main.querySelector("input")?.focus();
});
addEventListener("hashchange", open);
open();
