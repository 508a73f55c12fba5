import { fill, h, redraw } from "../lib/dom.js";
import { conversationOf, traceOf } from "../lib/places.js";
import { taskAction } from "./actions.js";
import { code } from "./code.js";
import { message } from "./hop.js";
import { failure, fault, loading, warning } from "./states.js";
import { badge } from "./widgets.js";

/**
 * The status in which a result leaves its task.
 * @param {API.Envelope} result
 */
function statusOf({ msg_type: type, payload }) {
  const { error_code: errorCode, status } = Object(payload);
  if (type === "error") return errorCode === "TASK_CANCELLED" ? "cancelled" : "failed";
  return String(status).trim().toLowerCase() === "input_required" ? "input_required" : "succeeded";
}

/**
 * Whether a text is the payload or one of its fields.
 * @param {unknown} payload
 * @param {string} text
 */
const holds = (payload, text) => payload === text || Object.values(Object(payload)).includes(text);

/** What comes of one request, drawn as it happens. Parts change in place, so that focus and selection stay. */
export class Outcome {
  /** It is true until the request has become a task, or has been refused. */
  sending = true;

  #agent = h("h2", {}, "router");
  #status = h("span");
  #actions = h("div", { class: "row" });
  #conversation = h("p", { class: "soft small" });
  #connection = h("div");
  #progress = h("div", { class: "stack tight" });
  #restart = h("div");
  #text = new Text();
  #textTitle = h("h3", { id: "written-title" }, "Answer so far");
  #textBox = h("div", { class: "written", role: "region", "aria-labelledby": "written-title", tabindex: 0 },
    h("p", { dir: "auto" }, this.#text));
  #written = h("div", { class: "stack tight", hidden: true }, this.#textTitle, this.#textBox);
  #ending = h("div", { class: "stack" }, loading("Sending…"));
  element = h("section", { class: "card pad stack outcome", "aria-label": "Outcome", tabindex: -1 },
    this.#connection, this.#ending);

  /** @type {{task_id?: string, correlation_id?: string, trace_id?: string}} */
  #ids = {};
  #page;

  /**
   * @param {object} page
   * @param {(conversation: string) => void} page.continueIn Makes the next question a turn of a conversation.
   * @param {() => boolean} page.isUntouched Whether the reader has left the form as it was when they sent it.
   * @param {(text: string) => void} page.say Tells a screen reader.
   */
  constructor(page) {
    this.#page = page;
  }

  /** @param {import("../lib/stream.js").Update} update */
  show(update) {
    switch (update.type) {
      case "task": return this.#begin(update.data);
      case "status": return this.#showStatus(update.data);
      case "delta": return this.#append(update.data.text);
      case "reset": return this.#startAgain(update.data.reason);
      case "result": return this.#finish(update.data);
      case "disconnected": return this.#warn(this.#connection, "The connection is lost. The task goes on; trying again…");
      case "reconnected": return this.#reconnect();
    }
  }

  /** @param {unknown} error Why the request was refused, or its task cannot be followed any further. */
  fail(error) {
    this.sending = false;
    fill(this.#connection);
    fill(this.#ending, failure(error));
  }

  /** @param {{task_id: string, correlation_id: string, trace_id: string}} ids */
  #begin(ids) {
    this.sending = false;
    this.#ids = ids;
    fill(this.#conversation, "In the conversation ", h("code", {}, ids.correlation_id));
    // The stream brings the news of a cancel, so the button has nothing to refresh.
    fill(this.#actions, taskAction({ task_id: ids.task_id, status: "pending" }, () => {}), this.#traceLink());
    fill(this.#ending, h("p", { class: "state loading" }, "Waiting for the agent…"));
    fill(this.element,
      h("div", { class: "row apart" }, h("div", { class: "row" }, this.#agent, this.#status), this.#actions),
      this.#conversation, this.#connection, this.#restart, this.#progress, this.#written, this.#ending);
  }

  #traceLink() {
    return h("a", { class: "button", href: traceOf(this.#ids) }, "Open the trace");
  }

  /** @param {API.StreamStatus} change */
  #showStatus({ status, agent, detail, payload }) {
    const report = payload === undefined ? "" : JSON.stringify(payload);
    if (agent) fill(this.#agent, agent);
    // Progress may come every second, which is too often to be read out.
    const isNews = this.#status.textContent !== status;
    if (isNews) this.#page.say(`${this.#agent.textContent}: ${status}`);
    fill(this.#status, badge(status));
    fill(this.#progress, detail && h("p", { class: "soft" }, detail), report && [h("h3", {}, "Progress"), code(report)]);
  }

  /** @param {string} piece */
  #append(piece) {
    if (this.#written.hidden) {
      this.#written.hidden = false;
      fill(this.#ending);
      this.#page.say(`${this.#agent.textContent} is writing.`);
    }
    this.#text.appendData(piece);
  }

  /** @param {string} reason */
  #startAgain(reason) {
    this.#discardText();
    this.#warn(this.#restart, `The answer started again: ${reason}.`);
  }

  #discardText() {
    if (this.#textBox === document.activeElement) this.element.focus({ preventScroll: true });
    this.#text.data = "";
    this.#written.hidden = true;
  }

  /**
   * @param {HTMLElement} place
   * @param {string} text
   */
  #warn(place, text) {
    fill(place, warning(text));
    this.#page.say(text);
  }

  #reconnect() {
    fill(this.#connection);
    this.#page.say("Connected again.");
  }

  /** @param {API.Envelope} result */
  #finish(result) {
    const status = statusOf(result);
    if (result.sender && result.msg_type !== "error") fill(this.#agent, result.sender);
    fill(this.#status, badge(status));
    fill(this.#progress);
    const words = result.msg_type === "error" ? this.#showError(result) : this.#showReply(result);
    this.#page.say(`${this.#agent.textContent}: ${status}. ${words}`);

    const goOn = () => this.#page.continueIn(this.#ids.correlation_id ?? "");
    const conversation = conversationOf({ correlation_id: this.#ids.correlation_id, sender: result.receiver });
    // A question that comes late must not take the keyboard, or the conversation, from someone who has typed on.
    const goesOn = status === "input_required" && this.#page.isUntouched();
    const offersReply = !goesOn && ["succeeded", "input_required"].includes(status);
    const hadFocus = this.#actions.contains(document.activeElement);
    redraw(this.#actions, [
      offersReply && h("button", { onclick: goOn }, "Reply to it"),
      h("a", { class: "button", href: conversation }, "Open the conversation"),
      this.#traceLink(),
    ]);
    // The Cancel button is gone, and the keyboard must not lose its place with it.
    if (hadFocus && !this.#actions.querySelector(":focus")) this.element.focus({ preventScroll: true });
    if (status !== "input_required") return;
    const nextStep = goesOn ? "The next question that you send answers it." : "Choose “Reply to it” to answer.";
    this.#ending.append(warning(`The agent needs more. ${nextStep}`));
    if (!goesOn) return;
    goOn();
    this.#ending.scrollIntoView({ block: "nearest" }); // On a phone the form would hide the agent's question.
  }

  /**
   * Shows an error below what was written before it, and gives the words to read out.
   * @param {API.Envelope} result
   */
  #showError(result) {
    const error = /** @type {API.Failure} */ (result.payload);
    fill(this.#textTitle, "Unfinished answer");
    fill(this.#ending, fault(error));
    return error.error_message;
  }

  /**
   * Shows a reply or a question, and gives the words to read out. The pieces were only a preview, so they stay only if
   * the reply has the same text.
   * @param {API.Envelope} result
   */
  #showReply(result) {
    const text = this.#text.data;
    if (text && holds(result.payload, text)) {
      fill(this.#textTitle, "Answer");
      fill(this.#ending, h("details", {}, h("summary", {}, "As JSON"), message("Reply", result)));
      return text;
    }
    this.#discardText();
    fill(this.#ending, message("Reply", result));
    return JSON.stringify(result.payload);
  }
}
