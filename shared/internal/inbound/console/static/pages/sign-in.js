import { get } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { goToIssuer, obstacleTo } from "../lib/oidc.js";
import { poll } from "../lib/poll.js";
import { storeSession } from "../lib/session.js";
import { action } from "../parts/actions.js";
import { warning } from "../parts/states.js";
import { field, form } from "../parts/widgets.js";

/**
 * Says why a credential that the tab had is gone.
 * @param {import("../lib/session.js").Session} refused
 */
export function refusedNotice({ issuer }) {
  const text = issuer
    ? `Your session with ${issuer} has ended, or the router does not accept it. Sign in again.`
    : "The router does not know that key. It may be mistyped, expired, revoked or rotated.";
  return h("p", { class: "notice bad", role: "alert" }, text);
}

/** @param {API.SignInOption} option */
function issuerButton(option) {
  const obstacle = obstacleTo(option);
  if (obstacle) return warning(obstacle);
  return action(`Sign in with ${option.name}`, { class: "primary" }, () => goToIssuer(option));
}

/**
 * @param {HTMLElement | null} problem Why the last sign-in did not last.
 * @param {AbortSignal} signal
 * @param {() => unknown} signedIn
 */
export function signInPage(problem, signal, signedIn) {
  const key = h("input", {
    type: "password", name: "key", required: true, autocomplete: "off", pattern: "[ -~]+",
    title: "A key has only ASCII characters",
  });
  const keyButton = h("button", { class: "primary" }, "Sign in");
  const accounts = h("div", { class: "stack" });

  function submit() {
    storeSession({ token: key.value.trim() });
    signedIn();
  }

  /** @param {{issuers: API.SignInOption[]}} answer */
  function offerAccounts({ issuers }) {
    fill(accounts, issuers.map(issuerButton), issuers.length > 0 && h("p", { class: "or soft" }, "or"));
    keyButton.classList.toggle("primary", issuers.length === 0);
  }

  // The key form does not wait for this: a key must work while an issuer is away.
  poll({
    signal, loaded: offerAccounts,
    load: () => get("auth/issuers", { signal, anonymous: true }),
    failed: () => fill(accounts, warning("Company accounts could not be listed. Trying again…")),
  });
  return form(submit, { class: "card pad stack sign-in" },
    h("h1", {}, "Sign in"), problem, accounts, field("API key", key), keyButton,
    h("p", { class: "soft" },
      "Use the admin key (", h("code", {}, "REACH_ADMIN_KEY"), "; on AWS it is in Secrets Manager) or one from ",
      h("code", {}, "reach keys create"), ". You stay signed in until you close this tab."));
}
