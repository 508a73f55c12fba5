import { ReachError } from "./errors.js";

/** Reads the body of a request or a response, and stops with TOO_LARGE as soon as it passes a limit. */
export async function readBody(message: Request | Response, maxBytes: number): Promise<Uint8Array> {
  let size = 0;
  const limit = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, controller) {
      size += chunk.length;
      if (size > maxBytes) {
        throw new ReachError("TOO_LARGE", `the body is over the limit of ${maxBytes} bytes`);
      }
      controller.enqueue(chunk);
    },
  });
  return new Uint8Array(await new Response(message.body?.pipeThrough(limit)).arrayBuffer());
}
