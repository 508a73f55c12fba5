import { ReachError } from "../errors.js";
import { Backoff, sleep } from "../time.js";
import { connect, eventOf, type StreamEvent } from "./events.js";
import { naming, requestCall, type SendOptions, taskPath } from "./tasks.js";
import { type Call, isTemporary, retryAfterMs, type Transport } from "./transport.js";

/** How long a stream that has begun waits for its router. It outlasts a restart or a deployment. */
const LONGEST_OUTAGE_MS = 120_000;
/** This is short, because a person is usually waiting for the next word. */
const LONGEST_PAUSE_MS = 3_000;

export type Events = AsyncGenerator<StreamEvent, void>;

export function stream(router: Transport, payload: unknown, options: SendOptions): Events {
  return resuming(router, requestCall("/stream", payload, options));
}

export function follow(router: Transport, taskId: string, lastEventId = "", signal?: AbortSignal): Events {
  return resuming(router, followCall(taskId, signal), taskId, lastEventId.trim());
}

function followCall(taskId: string, signal?: AbortSignal): Call {
  return { method: "GET", path: `${taskPath(taskId)}/stream`, signal };
}

/** Reads a task's events over as many connections as that takes. It sends `opening` until the task is named. */
async function* resuming(router: Transport, opening: Call, taskId?: string, lastEventId = ""): Events {
  const backoff = new Backoff(LONGEST_PAUSE_MS);
  let lastContact: number | undefined;
  for (let tries = 0; ; tries++) {
    const began = performance.now();
    const resumedAfter = lastEventId;
    const call = taskId === undefined ? opening : followCall(taskId, opening.signal);
    const headers = lastEventId ? { "last-event-id": lastEventId } : undefined;
    const contact = { made: false };
    try {
      for await (const message of connect(router, { ...call, headers }, () => (contact.made = true))) {
        lastEventId = message.id ?? lastEventId;
        const event = eventOf(message, lastEventId);
        if (event?.type === "task") {
          taskId = event.task_id;
        }
        if (event) {
          yield event;
        }
        if (event?.type === "result") {
          return;
        }
      }
      return;
    } catch (error) {
      if (contact.made && taskId !== undefined) {
        lastContact = performance.now();
      }
      // A router that has never answered gets only the usual retries, so that a wrong URL fails soon.
      const mayResume =
        lastContact === undefined ? tries < router.retries : performance.now() - lastContact < LONGEST_OUTAGE_MS;
      const isOutcome = contact.made && error instanceof ReachError;
      if (isOutcome || !mayResume || !isTemporary(error)) {
        throw naming(error, { task_id: taskId, msg_id: opening.msgId });
      }
      if (lastEventId === resumedAfter) {
        // A host that buffers ends each stream after a while. That time counts as a pause.
        await sleep(Math.max(began + backoff.next() - performance.now(), retryAfterMs(error)), opening.signal);
      } else {
        backoff.reset();
      }
    }
  }
}
