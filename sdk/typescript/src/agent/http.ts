import { hasCode, messageOf, ReachError } from "../errors.js";
import type { Envelope } from "../protocol.js";
import { verifyNotice } from "../signature.js";
import { anyOf, Latch } from "../time.js";
import type { OpenCall } from "./call.js";
import { OK } from "./messages.js";
import { failureOf } from "./result.js";
import { Draining, type Worker } from "./worker.js";

export interface Endpoint {
  worker: Worker;
  signingSecret: string | undefined;
  serverless: OpenCall["serverless"];
  /** Is told of a bad signature, which is how a rotation first shows. */
  onBadSignature: () => void;
}

/** Answers one of the router's HTTP calls. */
export async function respond(request: Request, endpoint: Endpoint): Promise<Response> {
  const { worker, signingSecret } = endpoint;
  if (signingSecret === undefined) {
    return unavailable("the agent has not registered: call start(), or give it a signingSecret");
  }
  if (request.method !== "POST") {
    return worker.draining ? unavailable("the agent is shutting down") : Response.json(OK); // It is a health check.
  }
  let message: Envelope;
  try {
    message = await verifyNotice(request, signingSecret);
  } catch (error) {
    if (hasCode(error, "UNAUTHENTICATED")) {
      endpoint.onBadSignature();
      // After a rotation, the agent has the new secret by the time that the router tries again.
      return Response.json(failureOf(new ReachError(error.code, error.message, { retryable: true })), { status: 401 });
    }
    if (error instanceof ReachError) {
      return Response.json(failureOf(error), { status: error.code === "TOO_LARGE" ? 413 : 400 });
    }
    return unavailable(`the call cannot be read: ${messageOf(error)}`);
  }
  return answer(message, request.signal, endpoint);
}

/** The answer is plain JSON, unless a piece comes before the reply. */
async function answer(message: Envelope, signal: AbortSignal, { worker, serverless }: Endpoint): Promise<Response> {
  const events = new EventResponse();
  const replying = worker.answer(message, {
    hungUp: anyOf(signal, events.hungUp),
    sendPiece: (text) => events.send("delta", { text }),
    serverless,
  });
  try {
    await Promise.race([replying, events.begun.opened]);
  } catch (error) {
    if (error instanceof Draining) {
      return unavailable(error.message);
    }
    throw error;
  }
  if (!events.begun.isOpen) {
    return Response.json(await replying);
  }
  void replying.then((reply) => events.end(reply));
  return events.response();
}

/** A 503 that is no error envelope tells the router that nothing was done, so a queued task spends no attempt. */
function unavailable(reason: string): Response {
  return new Response(reason, { status: 503 });
}

/** A response of server-sent events. It buffers for a slow router, and the limit on the text bounds that. */
class EventResponse {
  readonly begun = new Latch();
  readonly #hangUp = new AbortController();
  readonly hungUp = this.#hangUp.signal;
  #controller: ReadableStreamDefaultController<Uint8Array> | undefined;
  readonly #body = new ReadableStream<Uint8Array>({
    start: (controller) => {
      this.#controller = controller;
    },
    cancel: () => {
      this.#controller = undefined;
      this.#hangUp.abort();
    },
  });

  send(event: "delta" | "result", data: object): void {
    this.#controller?.enqueue(new TextEncoder().encode(`event: ${event}\ndata: ${JSON.stringify(data)}\n\n`));
    this.begun.open();
  }

  end(reply: Envelope): void {
    this.send("result", reply);
    this.#controller?.close();
  }

  response(): Response {
    // The last two keep compression and proxies from holding pieces back.
    const headers = {
      "content-type": "text/event-stream",
      "cache-control": "no-cache, no-transform",
      "x-accel-buffering": "no",
    };
    return new Response(this.#body, { headers });
  }
}
