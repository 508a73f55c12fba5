import { messageOf, ReachError } from "../errors.js";
import { byteLength, isObject, stringify } from "../json.js";
import { type Envelope, type Failure, MAX_ENVELOPE_BYTES } from "../protocol.js";
import { Reply } from "../reply.js";

/** Even with each character escaped, a heartbeat with this much detail fits a WebSocket frame. */
const MAX_MESSAGE_LENGTH = 4096;

/**
 * The failures of sub-requests. One that a handler lets through is not retried: the router has retried the
 * sub-request, and the handler may have acted before it.
 */
const relayed = new WeakSet<ReachError>();

export function rethrowRelayed(error: unknown): never {
  if (error instanceof ReachError) {
    relayed.add(error);
  }
  throw error;
}

/** Makes the reply from what a handler returned and the text that it wrote. */
export function replyOf(result: unknown, written: string, request: Envelope): Envelope {
  const given: Envelope =
    result instanceof Reply ? result.envelope : { payload: typeof result === "string" ? { answer: result } : result };
  const type = given.msg_type ?? "response";
  const payload = given.payload ?? (type === "request" ? request.payload : {});
  // From here on the reply is plain data, which the handler can no longer change.
  const reply = checked({ ...given, msg_type: type, payload });
  if (written === "" || type !== "response" || !isObject(reply.payload)) {
    return reply;
  }
  const field = reply.payload.status === "input_required" ? "question" : "answer";
  if ((reply.payload[field] ?? "") !== "") {
    return reply;
  }
  return checked({ ...reply, payload: { ...reply.payload, [field]: written } });
}

/** Copies a reply through JSON, so that one which cannot be sent fails its task at once, with the reason. */
function checked(reply: Envelope): Envelope {
  let text: string;
  try {
    text = stringify(reply);
  } catch (cause) {
    throw invalidResult(messageOf(cause));
  }
  if (byteLength(text) > MAX_ENVELOPE_BYTES) {
    throw invalidResult(`it is over the limit of ${MAX_ENVELOPE_BYTES} bytes (1 MiB)`);
  }
  const copy = JSON.parse(text) as Envelope;
  if (copy.payload === undefined) {
    throw invalidResult(`it is a ${typeof reply.payload}`);
  }
  return copy;
}

export function invalidResult(reason: string): ReachError {
  return new ReachError("INVALID_RESPONSE", `the handler's result cannot be sent: ${reason}`);
}

/** Makes the error envelope for what a handler threw. */
export function failureOf(error: unknown): Envelope {
  const payload: Failure = { error_code: "EXECUTION_FAILED", error_message: clip(messageOf(error)), retryable: false };
  if (error instanceof ReachError) {
    payload.error_code = error.code || payload.error_code;
    payload.retryable = error.retryable && !relayed.has(error);
    payload.path = error.path;
  } else if (error instanceof TypeError || error instanceof ReferenceError) {
    // These are bugs, and their text quotes the agent's code.
    payload.error_message = "the agent crashed on this task; its log has the cause";
  }
  return { msg_type: "error", payload };
}

export function clip(text: string): string {
  return text.slice(0, MAX_MESSAGE_LENGTH).toWellFormed();
}
