import { curl } from "../lib/curl.js";
import { fill, h } from "../lib/dom.js";
import { may } from "../lib/roles.js";
import { streamOf } from "../lib/stream.js";
import { copyButton } from "../parts/actions.js";
import { code } from "../parts/code.js";
import { composer } from "../parts/composer.js";
import { Outcome } from "../parts/outcome.js";
import { routePreview } from "../parts/route-preview.js";
import { form, heading } from "../parts/widgets.js";

/** @param {import("../lib/places.js").Visit} visit */
export function playgroundPage({ signal, status }) {
  const maySend = may(status, "send");
  const request = composer(status, changed);
  const route = routePreview(request.body, signal);
  const reply = h("div");
  // A screen reader hears of each step and of the whole answer, but not of every piece.
  const spoken = h("p", { class: "spoken", role: "status" });
  const asCurl = () => curl("route", request.body() || '{"payload":{"question":""}}', status);
  const command = code(asCurl());
  /** @type {Outcome | undefined} */
  let outcome;
  let following = new AbortController();

  function changed() {
    fill(command, asCurl());
    route.update();
  }

  async function send() {
    const body = request.body();
    if (!body || !maySend || outcome?.sending) return;
    following.abort();
    following = new AbortController();
    const current = AbortSignal.any([signal, following.signal]);
    const shown = new Outcome({
      continueIn: request.replyIn, isUntouched: () => request.body() === body, say: (text) => fill(spoken, text),
    });
    outcome = shown;
    fill(reply, shown.element);
    reply.scrollIntoView({ block: "nearest" }); // On a phone it is below the form.
    try {
      for await (const event of streamOf(body, current)) shown.show(event);
    } catch (error) {
      if (!current.aborted) shown.fail(error);
    }
    route.update(); // The conversation has one more turn, so the same text may now go elsewhere.
  }

  const sending = maySend
    ? h("div", { class: "row" }, h("button", { class: "primary" }, "Send"), h("span", { class: "soft" }, "Ctrl-Enter"))
    : h("p", { class: "soft" }, `The role ${status.role} sees where a request would go, and does not send it.`);
  return h("div", { class: "stack" },
    heading("Playground", "Try the routing on a question of your own."),
    h("div", { class: "split playground" },
      h("div", { class: "stack" },
        form(send, { class: "card pad stack", autocomplete: "off" }, request.element, sending),
        maySend && h("section", { class: "card pad stack tight", "aria-label": "curl" },
          h("div", { class: "row apart" }, h("h3", {}, "From a shell"), copyButton("Copy as curl", asCurl)), command)),
      h("div", { class: "stack" }, reply, route.element)),
    spoken);
}
