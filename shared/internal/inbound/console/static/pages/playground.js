import { at, base, call, get, Refusal } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { isOpen } from "../lib/format.js";
import { live } from "../lib/live.js";
import { conversationOf, traceOf } from "../lib/places.js";
import { copyButton } from "../parts/actions.js";
import { code } from "../parts/code.js";
import { composer } from "../parts/composer.js";
import { explained } from "../parts/explanation.js";
import { message } from "../parts/hop.js";
import { failure, fault, loading, warning } from "../parts/states.js";
import { badge, form, heading } from "../parts/widgets.js";

const typingPauseMS = 350;

// It outlives the page, so that the question is still there after a look at its trace.
const request = composer();

/**
 * @param {string} body
 * @param {boolean} needsKey The command names the key's variable, never the key.
 */
function curl(body, needsKey) {
  const quoted = (/** @type {string} */ text) => `'${text.replaceAll("'", String.raw`'\''`)}'`;
  return [
    `curl ${quoted(`${base}route`)}`,
    needsKey && '-H "Authorization: Bearer $REACH_KEY"',
    "-H 'Content-Type: application/json'",
    `--data-raw ${quoted(body || '{"payload":{"question":""}}')}`,
  ].filter(Boolean).join(" \\\n  ");
}

/**
 * @param {API.Task} task
 * @param {() => void} goOn Makes the next question a turn of the task's conversation.
 */
function outcome(task, goOn) {
  return [
    h("div", { class: "row apart" },
      h("div", { class: "row" }, h("h2", {}, task.receiver || "router"), badge(task.status)),
      h("div", { class: "row" },
        task.status === "succeeded" && h("button", { "data-key": "reply", onclick: goOn }, "Reply to it"),
        h("a", { class: "button", href: conversationOf(task) }, "Open the conversation"),
        h("a", { class: "button", href: traceOf(task) }, "Open the trace"))),
    task.error ? fault(task.error) : task.result ? message("Reply", task.result) : loading("Waiting for the agent…"),
    task.status === "input_required" && warning("The agent needs more. The next question that you send answers it."),
  ];
}

/** @param {import("../lib/places.js").Visit} visit */
export function playgroundPage({ signal, status }) {
  const why = h("section", { class: "card pad stack", "aria-label": "Route" });
  const reply = h("section", { class: "card pad stack", "aria-label": "Outcome", "aria-live": "polite" });
  const command = code("");
  let typing = 0, sending = false;
  let explaining = new AbortController(), following = new AbortController();

  async function explain() {
    const body = request.body();
    if (!body) return fill(why, h("p", { class: "state" }, "Type a question to see where it would go, and why. No agent gets it until you send it."));
    const current = AbortSignal.any([signal, explaining.signal]);
    try {
      fill(why, explained(await call("POST", "explain", { body, signal: current })));
    } catch (error) {
      if (!current.aborted) fill(why, failure(error));
    }
  }

  function changed() {
    fill(command, curl(request.body(), !status.open));
    explaining.abort();
    explaining = new AbortController();
    clearTimeout(typing);
    typing = setTimeout(explain, request.body() ? typingPauseMS : 0);
  }

  /** @param {string} id */
  function follow(id) {
    const current = AbortSignal.any([signal, following.signal]);
    fill(reply, live({
      signal: current,
      every: (task) => (isOpen(task.status) && !task.result ? 1 : 0),
      load: () => /** @type {Promise<API.Task>} */ (get(at`tasks/${id}`, { signal: current })),
      draw(task) {
        function goOn() {
          request.continueIn(task.correlation_id);
          changed();
        }
        if (task.status === "input_required") goOn();
        return outcome(task, goOn);
      },
    }));
  }

  async function send() {
    const body = request.body();
    if (!body || sending) return;
    sending = true;
    following.abort();
    following = new AbortController();
    fill(reply, loading("Sending…"));
    try {
      const answer = /** @type {API.Envelope} */ (await call("POST", "route", { body }));
      if (answer.task_id) follow(answer.task_id);
      else fill(reply, message("Reply", answer));
    } catch (error) {
      if (error instanceof Refusal && error.envelope?.task_id && error.code !== "CONFLICT") follow(error.envelope.task_id);
      else fill(reply, failure(error));
    }
    sending = false;
  }

  changed();
  return h("div", { class: "stack" },
    heading("Playground", "Try the routing on a question of your own."),
    h("div", { class: "split" },
      h("div", { class: "stack" },
        form(send, { class: "card pad stack", oninput: changed }, request.element, h("div", { class: "row" }, h("button", { class: "primary" }, "Send"), h("span", { class: "soft" }, "Ctrl-Enter"))),
        h("section", { class: "card pad stack tight", "aria-label": "curl" },
          h("div", { class: "row apart" }, h("h3", {}, "From a shell"), copyButton("Copy as curl", () => command.textContent ?? "")), command)),
      h("div", { class: "stack" }, reply, why)));
}
