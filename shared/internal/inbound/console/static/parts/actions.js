import { ascertained, at, call, get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { isOpen } from "../lib/format.js";
import { place } from "../lib/places.js";
import { failure } from "./states.js";

/** @param {string} text */
export function announce(text) {
  toast(h("p", { class: "notice good" }, text), 4);
}

/** @param {unknown} error */
export function announceFailure(error) {
  toast(failure(error), 12);
}

/**
 * @param {HTMLElement} notice
 * @param {number} seconds
 */
function toast(notice, seconds) {
  document.getElementById("toasts")?.append(notice);
  setTimeout(() => notice.remove(), seconds * 1000);
}

/**
 * Does a button's work, unless it is under way already, and reports a failure. Meanwhile no refresh replaces the
 * button. A double click that outlasts the work is caught by lib/repeats.js.
 * @param {HTMLElement} button
 * @param {() => Promise<unknown>} work
 */
export async function act(button, work) {
  if (button.ariaBusy) return;
  button.ariaBusy = button.ariaDisabled = "true"; // "disabled" would drop the keyboard's focus
  await work().catch(announceFailure);
  button.ariaBusy = button.ariaDisabled = null;
}

/**
 * A button that acts once for each press that is meant.
 * @param {string} label
 * @param {import("../lib/dom.js").Attributes} attributes
 * @param {(button: HTMLElement) => Promise<unknown>} work
 */
export function action(label, attributes, work) {
  const button = h("button", { type: "button", ...attributes }, label);
  button.addEventListener("click", () => act(button, () => work(button)));
  return button;
}

/**
 * Puts what came of an action in the place of its buttons, for as long as their row is still shown.
 * @param {Element} buttons
 * @param {import("../lib/dom.js").Child} result
 */
export function showResult(buttons, result) {
  const hadKeyboard = buttons.matches(":focus-visible, :has(:focus-visible)");
  const note = h("span", { class: "result", tabindex: -1, "--height": `${buttons.clientHeight}px` }, result);
  buttons.replaceWith(note);
  if (hadKeyboard) note.focus({ preventScroll: true });
}

/**
 * Opens a modal dialog, which leaves the page when it closes. It closes when the reader goes to another page.
 * @param {string} title
 * @param {import("../lib/dom.js").Attributes} attributes
 * @param {import("../lib/dom.js").Child[]} children
 */
export function showDialog(title, attributes, ...children) {
  const dialog = h("dialog", { "aria-label": title, ...attributes }, h("h2", {}, title), ...children);
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * Asks before something that cannot be undone.
 * @param {string} question
 * @param {string} consequence
 * @param {string} verb
 * @returns {Promise<boolean>}
 */
export function confirmed(question, consequence, verb) {
  /** @type {HTMLDialogElement} */
  const dialog = showDialog(question, { class: "card stack" }, h("p", {}, consequence), h("div", { class: "row end" },
    h("button", { onclick: () => dialog.close() }, "Keep it"),
    h("button", { class: "danger", onclick: () => dialog.close(verb) }, verb)));
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === verb)));
}

/**
 * @param {string} id
 * @returns {Promise<API.Task>}
 */
const readTask = (id) => get(at`tasks/${id}`);

/**
 * @param {string} id
 * @param {() => unknown} changed
 */
function cancelButton(id, changed) {
  const findOut = async () => (await readTask(id)).status === "cancelled";
  return action("Cancel", { "data-key": `cancel ${id}` }, async (button) => {
    const consequence = "Its agent is told to stop, and the tasks that it started are cancelled too.";
    if (!(await confirmed("Cancel this task?", consequence, "Cancel the task"))) return;
    await ascertained(call("POST", at`tasks/${id}/cancel`), findOut).finally(() => void changed());
    showResult(button, "Cancelled");
    announce("The task is cancelled.");
  });
}

/**
 * @param {string} id
 * @param {(retry?: API.Task) => unknown} changed
 * @param {string} label
 */
function retryButton(id, changed, label) {
  async function findOut() {
    const { retried_as: retryID } = await readTask(id);
    return retryID ? readTask(retryID) : undefined;
  }
  return action(label, { "data-key": `retry ${id}` }, async (button) => {
    /** @type {API.Task | undefined} */
    let retry;
    try {
      retry = /** @type {API.Task} */ (await ascertained(call("POST", at`tasks/${id}/retry`), findOut));
      showResult(button, retriedLink(retry.task_id));
      announce(retry.already_started
        ? "This task was already retried, so nothing new was started."
        : "The request runs again, as a new task.");
    } finally {
      changed(retry);
    }
  });
}

/** @param {string} retryID */
export function retriedLink(retryID) {
  return h("a", { href: place("search", { id: retryID }), title: `Retried as ${retryID}` }, "Retried →");
}

/**
 * Cancel for an open task. For one that failed or was cancelled it is Retry, or a link to the retry that it has had.
 * @param {{task_id: string, status: string, retried_as?: string}} task
 * @param {(retry?: API.Task) => unknown} changed
 * @param {string} retryLabel
 */
export function taskAction({ task_id: id, status, retried_as: retryID }, changed, retryLabel = "Retry") {
  if (isOpen(status)) return cancelButton(id, changed);
  if (status === "succeeded") return null;
  return retryID ? retriedLink(retryID) : retryButton(id, changed, retryLabel);
}

/**
 * @param {string} label
 * @param {() => string} text
 */
export function copyButton(label, text) {
  return action(label, { class: "quiet", "data-key": label }, async () => {
    try {
      await navigator.clipboard.writeText(text());
      announce("Copied.");
    } catch {
      prompt("This page may not use the clipboard. Copy from here:", text()); // plain HTTP, away from localhost
    }
  });
}
