import { h } from "../lib/dom.js";
import { Draft } from "../lib/drafts.js";
import { fieldsOf, withField } from "../lib/envelope-text.js";
import { pretty } from "../lib/json.js";
import { conversationChoice } from "./conversation-choice.js";
import { draftNotice } from "./draft-notice.js";
import { field } from "./widgets.js";

/**
 * @typedef {object} Typed
 * @property {Record<string, string>} texts By the name of the field.
 * @property {boolean} asJSON
 * @property {string} generated The envelope as it was made from the other fields.
 * @property {string} conversation
 */

/** @type {Typed} */
const blank = { texts: {}, asJSON: false, generated: "", conversation: "" };

/** @param {string} text Such as "tier=gold, region=eu". */
function labelsOf(text) {
  const pairs = text.split(",").filter((pair) => pair.trim()).map((pair) => {
    const [key, ...value] = pair.split("=");
    return [key.trim(), value.join("=").trim()];
  });
  return pairs.length ? Object.fromEntries(pairs) : undefined;
}

const given = (/** @type {HTMLInputElement} */ input) => input.value.trim() || undefined;

/**
 * The fields that make a request: a question with a few options, or a whole envelope as JSON. They are kept as a draft.
 * @param {API.Status} reader
 * @param {() => void} changed
 */
export function composer(reader, changed) {
  const question = h("textarea", { name: "question", rows: 3, placeholder: "Where is my order?" });
  const receiver = h("input", { name: "receiver", placeholder: "the router chooses" });
  const intent = h("input", { name: "intent", placeholder: "read from the text" });
  const labels = h("input", {
    name: "labels", placeholder: "tier=gold, region=eu", pattern: String.raw`\s*([^=,]+=[^,]*,?\s*)*`,
    title: "key=value pairs, with commas between",
  });
  const user = h("input", { name: "user", placeholder: "yourself, or nobody" });
  const source = h("textarea", { name: "envelope", class: "source short", spellcheck: "false" });
  const textFields = [question, receiver, intent, labels, user, source];

  const simple = h("div", { class: "stack" }, field("Question", question),
    h("div", { class: "pairs" },
      field("Receiver", receiver), field("Intent", intent), field("Labels", labels), field("End user", user)));
  const whole = h("div", {}, field("Envelope", source));
  const asJSON = h("input", { type: "checkbox", name: "json", oninput: generate });
  const conversation = conversationChoice(reader, () => continueIn(""));
  let generated = "";

  /** @type {Draft<Typed>} */
  const draft = new Draft("playground");
  const notice = draftNotice(draft, reset);

  const envelope = () => ({
    receiver: given(receiver), intent: given(intent), labels: labelsOf(labels.value),
    on_behalf_of: given(user) && { id: given(user) }, payload: { question: question.value },
  });
  const mainField = () => (asJSON.checked ? source : question);

  function generate() {
    if (source.value === generated) source.value = generated = pretty(envelope()); // Text edited by hand stays.
  }

  /** The request's body, or nothing while there is nothing to send. JSON goes as it was typed, in the conversation. */
  function body() {
    if (!mainField().value.trim()) return "";
    const id = conversation.chosen() || undefined;
    if (!asJSON.checked) return JSON.stringify({ correlation_id: id, ...envelope() });
    const text = source.value.trim();
    return id && !fieldsOf(text)?.correlation_id ? withField(text, "correlation_id", id) : text;
  }

  function draw() {
    [simple.hidden, whole.hidden] = [asJSON.checked, !asJSON.checked];
    labels.disabled = asJSON.checked; // A hidden field must not stop the form with a complaint that nobody sees.
    conversation.draw(asJSON.checked ? (fieldsOf(source.value) ?? {}) : envelope());
  }

  /** @param {Typed} typed */
  function show(typed) {
    for (const input of textFields) input.value = typed.texts[input.name] ?? "";
    asJSON.checked = typed.asJSON;
    generated = typed.generated;
    conversation.choose(typed.conversation);
    draw();
  }

  function edited() {
    const texts = Object.fromEntries(textFields.map(({ name, value }) => [name, value]));
    const typed = { texts, asJSON: asJSON.checked, generated, conversation: conversation.chosen() };
    if (typed.conversation || Object.values(texts).some(Boolean)) draft.keep(typed);
    else draft.discard();
    notice.update();
    draw();
    changed();
  }

  function reset() {
    show(blank);
    question.focus();
    changed();
  }

  /**
   * Makes the next request a turn of a conversation, or with no id the first of a new one.
   * @param {string} id
   */
  function continueIn(id) {
    conversation.choose(id);
    if (asJSON.checked) {
      // The same msg_id would only repeat the last request.
      source.value = withField(source.value, "msg_id");
      if (fieldsOf(source.value)?.correlation_id !== id) {
        source.value = withField(withField(source.value, "correlation_id"), "task_id");
      }
    }
    edited();
    mainField().focus();
  }

  show(draft.value ?? blank);
  mainField().autofocus = true;
  return {
    element: h("div", { class: "stack", oninput: edited },
      notice.element, simple, whole, h("label", { class: "check" }, asJSON, "Edit as JSON"), conversation.element),
    body,
    /** @param {string} id The conversation that the next question continues. */
    replyIn(id) {
      continueIn(id);
      if (!asJSON.checked) question.select();
    },
  };
}
