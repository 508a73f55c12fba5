import { get, onUnauthenticated } from "./lib/api.js";
import { fill, h, redraw } from "./lib/dom.js";
import { handOverTo } from "./lib/drafts.js";
import { arrive, forgetBookmarks, leave } from "./lib/navigation.js";
import { returnFromIssuer } from "./lib/oidc.js";
import { currentPlace, place } from "./lib/places.js";
import { poll } from "./lib/poll.js";
import { ignoreRepeats } from "./lib/repeats.js";
import { may } from "./lib/roles.js";
import { currentSession } from "./lib/session.js";
import { agentsPage } from "./pages/agents.js";
import { approvalsPage } from "./pages/approvals.js";
import { auditPage } from "./pages/audit.js";
import { conversationPage } from "./pages/conversation.js";
import { deadLettersPage } from "./pages/dead-letters.js";
import { configPage, rulePage } from "./pages/edit.js";
import { healthPage } from "./pages/health.js";
import { historyPage } from "./pages/history.js";
import { playgroundPage } from "./pages/playground.js";
import { rulesPage } from "./pages/rules.js";
import { searchPage } from "./pages/search.js";
import { refusedNotice, signInPage } from "./pages/sign-in.js";
import { tasksPage } from "./pages/tasks.js";
import { tracePage } from "./pages/trace.js";
import { unroutedPage } from "./pages/unrouted.js";
import { usagePage } from "./pages/usage.js";
import { announceFailure } from "./parts/actions.js";
import { drawBar } from "./parts/bar.js";
import { watchHealth } from "./parts/health.js";
import { empty, failure, loading } from "./parts/states.js";

/**
 * @typedef {object} Page
 * @property {string} name
 * @property {string} title
 * @property {string} [under] The page whose tab it belongs to. Without it, the page has a tab of its own.
 * @property {import("./lib/roles.js").Ability} [needs]
 * @property {(visit: import("./lib/places.js").Visit) => Node} draw
 */

/** @type {Page[]} */
const pages = [
  { name: "tasks", title: "Tasks", needs: "readTasks", draw: tasksPage },
  { name: "trace", title: "Trace", under: "tasks", needs: "readTasks", draw: tracePage },
  { name: "conversation", title: "Conversation", under: "tasks", needs: "readTasks", draw: conversationPage },
  { name: "search", title: "Search", under: "tasks", needs: "readTasks", draw: searchPage },
  { name: "approvals", title: "Approvals", needs: "readTasks", draw: approvalsPage },
  { name: "agents", title: "Agents", draw: agentsPage },
  { name: "rules", title: "Rules", needs: "readConfig", draw: rulesPage },
  { name: "rule", title: "Rule", under: "rules", needs: "readConfig", draw: rulePage },
  { name: "config", title: "Whole config", under: "rules", needs: "readConfig", draw: configPage },
  { name: "history", title: "History", under: "rules", needs: "readConfig", draw: historyPage },
  { name: "unrouted", title: "Unrouted", needs: "readAll", draw: unroutedPage },
  { name: "playground", title: "Playground", draw: playgroundPage },
  { name: "usage", title: "Usage", needs: "readAll", draw: usagePage },
  { name: "audit", title: "Audit", needs: "readAll", draw: auditPage },
  { name: "dead-letters", title: "Dead letters", needs: "readAll", draw: deadLettersPage },
  { name: "health", title: "Health", under: "health", draw: healthPage },
];

const main = /** @type {HTMLElement} */ (document.getElementById("page"));
/** @type {API.Status | undefined} */
let status;
let signingOut = new AbortController();

/** @param {import("./lib/places.js").Visit} visit */
function show(visit) {
  const allowed = pages.filter(({ needs }) => !needs || may(visit.status, needs));
  const home = may(visit.status, "readTasks") ? "tasks" : "rules";
  const asked = pages.find(({ name }) => name === (currentPlace().name || home));
  document.title = `${asked?.title ?? "Not found"} · Agent-Reach`;
  drawBar(visit.status, allowed.filter(({ under }) => !under), asked?.under ?? asked?.name);

  const wayOut = h("a", { href: place(home) }, `Go to the ${home}`);
  if (!asked) return empty("There is no such page", wayOut);
  if (!allowed.includes(asked)) return empty(`This page is not for the role ${visit.status.role}`, wayOut);
  return asked.draw(visit);
}

function open() {
  const signal = leave();
  /** @param {API.Status} reader */
  function draw(reader) {
    if (handOverTo(reader)) return location.reload();
    if (!status) watchHealth(reader, signingOut.signal);
    status = reader;
    fill(main, show({ query: currentPlace().query, signal, status }));
    arrive();
  }
  if (status) return draw(status);

  drawBar();
  fill(main, loading());
  const reload = poll({
    signal, loaded: draw,
    load: () => get("status", { signal }),
    failed: (error) => redraw(main, failure(error, reload)),
  });
}

/** @param {HTMLElement | null} problem */
function askToSignIn(problem) {
  status = undefined;
  signingOut.abort();
  signingOut = new AbortController();
  forgetBookmarks();
  drawBar();
  fill(main, signInPage(problem, leave(), open));
  main.querySelector("input")?.focus();
}

async function start() {
  try {
    await returnFromIssuer();
  } catch (error) {
    if (!currentSession()) return askToSignIn(failure(error));
    announceFailure(error); // A stray link signs nobody out.
  }
  open();
}

ignoreRepeats();
onUnauthenticated((refused) => askToSignIn(refused && refusedNotice(refused)));
addEventListener("hashchange", open);
start();
