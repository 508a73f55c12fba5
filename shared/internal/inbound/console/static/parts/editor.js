import { h } from "../lib/dom.js";
import { place } from "../lib/places.js";
import { may } from "../lib/roles.js";
import { code } from "./code.js";
import { draftNotice } from "./draft-notice.js";
import { reviewPanel } from "./review.js";
import { field, form } from "./widgets.js";

/**
 * @typedef {object} Source
 * @property {string} text
 * @property {string} [name] That of a new rule.
 * @property {number} [version] The version of the config that the text began from.
 *
 * @typedef {object} Subject What is edited.
 * @property {import("../lib/drafts.js").Draft<Source>} draft
 * @property {(name: string) => string} path Where the text is stored.
 * @property {boolean} [unnamed] The form asks for a name.
 * @property {boolean} [deletable]
 * @property {(name: string, signal: AbortSignal) => Promise<import("./review.js").Danger | undefined>} [danger]
 */

const hint = "Review checks your text, shows the diff, and replays recent requests on it. "
  + "Nothing is stored until you save.";

/**
 * Selects the line that a refusal names.
 * @param {HTMLTextAreaElement} area
 * @param {string} message
 */
function pointAt(area, message) {
  const number = Number(/\bline (\d+)/.exec(message)?.[1]);
  const lines = area.value.split("\n");
  if (!(number >= 1 && number <= lines.length)) return;
  const start = lines.slice(0, number - 1).reduce((sum, line) => sum + line.length + 1, 0);
  area.focus();
  area.setSelectionRange(start, start + lines[number - 1].length);
  area.scrollTop = (area.scrollHeight * (number - 1)) / lines.length - area.clientHeight / 2;
}

/**
 * @param {Source} a
 * @param {Source} b
 */
const isSame = (a, b) => a.text === b.text && (a.name ?? "") === (b.name ?? "");

/**
 * @param {Source | undefined} draft
 * @param {Source} saved
 */
function basisOf(draft, saved) {
  if (draft?.version === undefined) return "";
  if (saved.version === undefined || saved.version === draft.version) return `It is based on version ${draft.version}.`;
  return `It is based on version ${draft.version}, and the config is now at version ${saved.version}.`;
}

/**
 * Edits YAML, keeps it as a draft, and stores it after a review.
 * @param {Source} saved
 * @param {import("../lib/places.js").Visit} visit
 * @param {Subject} subject
 */
export function editor(saved, { signal, status: reader }, { draft, path, unnamed, deletable, danger }) {
  if (!may(reader, "changeConfig")) {
    const note = h("p", { class: "soft" }, `The role ${reader.role} reads the config, and does not change it.`);
    return h("div", { class: "card pad stack read-only" }, note, code(saved.text));
  }
  const panel = reviewPanel(hint, signal, reader);
  const area = h("textarea", { class: "source", name: "yaml", spellcheck: "false", wrap: "off", autofocus: true });
  const nameField = h("input", {
    name: "name", required: true, pattern: String.raw`.*\S.*`, placeholder: "refund_questions", autofocus: true,
  });
  if (draft.value && isSame(draft.value, saved)) draft.discard();
  const notice = draftNotice(draft, reset, basisOf(draft.value, saved));

  /** @returns {Source} */
  const typed = () => ({ text: area.value, name: nameField.value, version: draft.value?.version ?? saved.version });

  /** @param {Source} source */
  function show({ text, name = "" }) {
    area.value = text;
    area.setSelectionRange(0, 0);
    nameField.value = name;
  }

  function reset() {
    show(saved);
    panel.clear();
    (unnamed ? nameField : area).focus();
  }

  function oninput() {
    panel.outdate();
    if (isSame(typed(), saved)) draft.discard();
    else draft.keep(typed());
    notice.update();
  }

  function leave() {
    draft.discard();
    location.hash = place("rules");
  }

  /**
   * Gives what to do once a change is stored. What has been typed since it was sent stays, as a draft on top of it.
   * @param {Source} sent
   * @param {string} storedText
   */
  function afterStoring(sent, storedText) {
    return (/** @type {number} */ version, /** @type {boolean} */ attended) => {
      if (attended) return leave();
      saved = { ...sent, text: storedText, version };
      const newer = signal.aborted ? draft.value : typed();
      if (newer && !isSame(newer, sent)) draft.keep({ ...newer, version });
      else draft.discard();
      notice.update();
    };
  }

  function review() {
    const sent = typed(), name = nameField.value.trim();
    panel.review({
      request: { method: "PUT", path: path(name), body: sent.text }, verb: "Save", basedOn: sent.version,
      danger: danger && ((current) => danger(name, current)),
      refused: ({ message }) => pointAt(area, message),
      stored: afterStoring(sent, sent.text),
    });
  }

  function remove() {
    const sent = typed();
    const request = { method: "DELETE", path: path("") };
    panel.review({ request, verb: "Delete the rule", basedOn: sent.version, stored: afterStoring(sent, "") });
  }

  show(draft.value ?? saved);
  return h("div", { class: "split" },
    form(review, { class: "card pad stack", autocomplete: "off", oninput },
      notice.element, unnamed && field("Name", nameField), field("YAML", area),
      h("div", { class: "row" },
        h("button", { class: "primary", title: "Ctrl-Enter" }, "Review"),
        h("button", { type: "button", onclick: leave }, "Discard changes"),
        deletable && h("button", { type: "button", class: "danger", onclick: remove }, "Delete…"))),
    panel.element);
}
