import { Webhook, WebhookVerificationError } from "standardwebhooks";

import { readBody } from "./body.js";
import { ReachError } from "./errors.js";
import { parseObject } from "./json.js";
import { type Envelope, MAX_ENVELOPE_BYTES } from "./protocol.js";

/** This leaves space for the largest envelope and for what the router adds: ids, a path, a context. */
const MAX_BODY_BYTES = 2 * MAX_ENVELOPE_BYTES;

/**
 * Reads a notice that the router posted to a `reply_to`, given the signing secret of the key that sent the task.
 * The request's body must be unread. A signature that is wrong or over five minutes old throws UNAUTHENTICATED.
 */
export async function verifyNotice(request: Request, signingSecret: string): Promise<Envelope> {
  const verifier = new Webhook(signingSecret);
  const body = await readBody(request, MAX_BODY_BYTES);
  try {
    verifier.verify(body, Object.fromEntries(request.headers), { jsonParse: false });
  } catch (cause) {
    if (cause instanceof WebhookVerificationError) {
      throw new ReachError("UNAUTHENTICATED", `the router did not sign this call: ${cause.message}`, { cause });
    }
    throw cause;
  }
  const envelope = parseObject(new TextDecoder().decode(body));
  if (!envelope) {
    throw new ReachError("INVALID_ENVELOPE", "the body is not a JSON object");
  }
  return envelope;
}
