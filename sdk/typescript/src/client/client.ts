import type { TaskIds, TaskRecord } from "../protocol.js";
import type { Reply } from "../reply.js";
import { type Events, follow, stream } from "./stream.js";
import { type CallOptions, cancel, read, send, type SendOptions, submit, wait } from "./tasks.js";
import { type ClientOptions, Transport } from "./transport.js";

/**
 * Calls one router with one key.
 *
 * A payload is any JSON value, and a string is short for `{"question": …}`. A refusal or a failed task throws a
 * ReachError, and a router that stays away a ConnectionError. The client sets no deadline: give a call a `signal`.
 */
export class Client {
  readonly #router: Transport;

  constructor(options: ClientOptions = {}) {
    this.#router = new Transport(options);
  }

  /** Routes a request and waits, however long the task takes, for the reply or for the agent's question. */
  send(payload: unknown, options: SendOptions = {}): Promise<Reply> {
    return send(this.#router, payload, options);
  }

  /** Starts a task, and returns once it is recorded. */
  submit(payload: unknown, options: SendOptions = {}): Promise<TaskIds> {
    return submit(this.#router, payload, options);
  }

  /**
   * Routes a request, and yields its events up to the `result`. The deltas are a preview of the result, and a `reset`
   * discards those before it. The stream resumes by itself, with no gap and no repeat, and gives up once the router
   * has been away for two minutes. Leaving the loop closes the connection, and the task goes on.
   */
  stream(payload: unknown, options: SendOptions = {}): Events {
    return stream(this.#router, payload, options);
  }

  /** Is `stream` for a task that exists. It yields the events after the one with that id, or else all of them. */
  follow(taskId: string, lastEventId?: string, options: CallOptions = {}): Events {
    return follow(this.#router, taskId, lastEventId, options.signal);
  }

  /** Gives the task once it has an outcome or needs input. It does not throw for a task that failed. */
  wait(taskId: string, options: CallOptions = {}): Promise<TaskRecord> {
    return wait(this.#router, taskId, options.signal);
  }

  /** Gives the task as it is now. */
  task(taskId: string, options: CallOptions = {}): Promise<TaskRecord> {
    return read(this.#router, taskId, options.signal);
  }

  /** Cancels a task and its descendants. It throws CONFLICT if the task has already succeeded or failed. */
  cancel(taskId: string, options: CallOptions = {}): Promise<TaskRecord> {
    return cancel(this.#router, taskId, options.signal);
  }
}
