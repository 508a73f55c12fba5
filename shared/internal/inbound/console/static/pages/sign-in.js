import { storeKey } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { field, form } from "../parts/widgets.js";

/**
 * @param {boolean} refused
 * @param {() => unknown} signedIn
 */
export function signInPage(refused, signedIn) {
  const key = h("input", { type: "password", name: "key", required: true, autocomplete: "off", pattern: "[ -~]+", title: "A key has only ASCII characters" });
  const submit = () => {
    storeKey(key.value.trim());
    signedIn();
  };
  return form(submit, { class: "card pad stack sign-in" },
    h("h1", {}, "Sign in"),
    refused && h("p", { class: "notice bad", role: "alert" }, "The router does not know that key. It may be mistyped, revoked or rotated."),
    field("API key", key),
    h("button", { class: "primary" }, "Sign in"),
    h("p", { class: "soft" }, "Use the admin key (", h("code", {}, "REACH_ADMIN_KEY"), "; on AWS it is in Secrets Manager) or one from ",
      h("code", {}, "reach keys create"), ". This tab keeps it until you close it."));
}
