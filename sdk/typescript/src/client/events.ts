import { createParser, type EventSourceMessage } from "eventsource-parser";

import { ConnectionError, errorOf, messageOf } from "../errors.js";
import { parseObject } from "../json.js";
import type { TaskIds, TaskStatus } from "../protocol.js";
import { Reply } from "../reply.js";
import { anyOf, after } from "../time.js";
import { type Call, MAX_ANSWER_BYTES, readText, type Transport } from "./transport.js";

/** This is three of the router's keep-alives, and outlasts the 29 seconds for which API Gateway may hold a stream. */
const LONGEST_SILENCE_MS = 45_000;

/** One event of a task. Its `id` lets `follow` go on after it, also in another process. */
export type StreamEvent = { id: string } & (
  | ({ type: "task" } & TaskIds)
  | { type: "status"; status: TaskStatus; agent?: string; payload?: unknown; detail?: string }
  | { type: "delta"; text: string }
  | { type: "reset"; reason: string }
  | { type: "result"; reply: Reply }
);

/** Gives undefined for a type that a later router may have added, and throws the failure of a task. */
export function eventOf(message: EventSourceMessage, id: string): StreamEvent | undefined {
  const type = message.event ?? "";
  if (!["task", "status", "delta", "reset", "result"].includes(type)) {
    return undefined;
  }
  const data = parseObject(message.data);
  if (!data) {
    throw new ConnectionError(`the data of a ${type} event is not a JSON object`, { retryable: false });
  }
  if (type !== "result") {
    return { ...data, type, id } as StreamEvent;
  }
  if (data.msg_type === "error") {
    throw errorOf(data);
  }
  return { type, id, reply: new Reply(data) };
}

/**
 * Yields the server-sent events of one connection, and calls `onOpen` once the router has begun to send them.
 * It ends without an error only if the router has none left.
 */
export async function* connect(
  router: Transport,
  call: Call,
  onOpen: () => void,
): AsyncGenerator<EventSourceMessage, void> {
  const hangUp = new AbortController();
  const watched: Call = {
    ...call,
    headers: { ...call.headers, accept: "text/event-stream" },
    signal: anyOf(call.signal, hangUp.signal),
  };
  // The timer runs only during a wait, so that a slow caller is not taken for a silent router.
  const unlessSilent = <T>(waiting: Promise<T>): Promise<T> => {
    const silent = (): void => hangUp.abort(new ConnectionError("the router sent nothing for 45 seconds"));
    return waiting.finally(after(LONGEST_SILENCE_MS, silent));
  };
  try {
    const response = await unlessSilent(router.open(watched));
    if (response.status === 204) {
      return;
    }
    if (!response.body || !response.headers.get("content-type")?.startsWith("text/event-stream")) {
      throw router.notFromRouter(watched, response, await unlessSilent(readText(response, watched)));
    }
    onOpen();
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    const parse = eventParser();
    for (;;) {
      const { done, value } = await unlessSilent(reader.read()).catch((cause: unknown) => {
        watched.signal?.throwIfAborted();
        throw new ConnectionError(`the stream broke off: ${messageOf(cause)}`, { cause });
      });
      if (done) {
        throw new ConnectionError("the stream ended before its result");
      }
      yield* parse(value);
    }
  } finally {
    hangUp.abort();
  }
}

/** Gives a function from the next text of a stream to the events that it completes. */
function eventParser(): (text: string) => EventSourceMessage[] {
  const messages: EventSourceMessage[] = [];
  const parser = createParser({
    maxBufferSize: MAX_ANSWER_BYTES,
    onEvent: (message) => messages.push(message),
    onError: (cause) => {
      if (cause.type === "max-buffer-size-exceeded") {
        throw new ConnectionError("an event is over the limit of 64 MiB", { cause, retryable: false });
      }
    },
  });
  return (text) => {
    parser.feed(text);
    return messages.splice(0);
  };
}
