import { fill, h } from "../lib/dom.js";
import { warning } from "./states.js";
import { when } from "./widgets.js";

/**
 * Says that a form opened with a restored draft, and warns of one that a reload would lose. Call update() after each
 * change to the draft.
 * @template T
 * @param {import("../lib/drafts.js").Draft<T>} draft
 * @param {() => void} reset Puts the form back as it is without a draft.
 * @param {string} [basis] What the draft began from.
 */
export function draftNotice(draft, reset, basis) {
  function discard() {
    draft.discard();
    update();
    reset();
  }

  const restored = h("div", { class: "notice busy row apart draft" });
  if (draft.changedAt) {
    fill(restored,
      h("span", {}, "Restored your unsaved draft, typed ", when(draft.changedAt), ". ", basis),
      h("button", { type: "button", onclick: discard }, "Discard the draft"));
  }
  const unsafe = warning("The browser will not store this draft, so a reload would lose it.");
  const element = h("div", { class: "stack tight" }, restored, unsafe);

  function update() {
    if (!draft.changedAt) fill(restored);
    unsafe.hidden = draft.survivesReload;
    element.hidden = unsafe.hidden && !restored.hasChildNodes();
  }

  update();
  return { element, update };
}
