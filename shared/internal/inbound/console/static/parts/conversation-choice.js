import { fill, h } from "../lib/dom.js";
import { conversationOf } from "../lib/places.js";
import { may } from "../lib/roles.js";
import { field } from "./widgets.js";

/**
 * Shows which conversation the playground's next request belongs to, since its earlier turns count in the routing.
 * @param {API.Status} reader
 * @param {() => void} startAfresh
 */
export function conversationChoice(reader, startAfresh) {
  let chosen = "";
  const input = h("input", {
    name: "conversation", placeholder: "a new one for each request", spellcheck: "false",
  });
  input.addEventListener("input", () => (chosen = input.value));
  const note = h("span");
  const link = h("a", {}, "Show the conversation");
  const element = h("div", { class: "stack tight conversation-choice" },
    h("div", { class: "row" },
      field("Conversation", input), h("button", { type: "button", onclick: startAfresh }, "New conversation")),
    h("p", { class: "soft small" }, note, link));

  /** @param {Record<string, unknown>} envelope A correlation_id of its own goes before the one that was chosen. */
  function draw({ correlation_id: own, sender, on_behalf_of: user }) {
    const isOwn = typeof own === "string" && own !== "";
    const shown = isOwn ? own : chosen;
    if (input.value !== shown) input.value = shown;
    input.readOnly = isOwn;

    const id = shown.trim();
    fill(note, isOwn && "The envelope names it. ",
      id ? "Its earlier turns count in the routing. " : "No earlier turn counts in the routing.");
    link.hidden = !id || !may(reader, "readTasks");
    link.href = conversationOf({
      correlation_id: id, sender: typeof sender === "string" ? sender : undefined, on_behalf_of: Object(user),
    });
  }

  return { element, draw, chosen: () => chosen.trim(), choose: (/** @type {string} */ id) => (chosen = id) };
}
