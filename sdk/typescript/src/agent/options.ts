import type { ClientOptions } from "../client/transport.js";
import type { Envelope, Optional, Registration } from "../protocol.js";
import type { Task } from "./task.js";

/** This leaves time to report within the 30 seconds that container platforms commonly allow. */
const DEFAULT_GRACE_SECONDS = 20;

/**
 * Does one task, and may be called for many at once. It is a function, an async function or a generator.
 *
 * A string that it returns is short for `{"answer": …}`, a Reply is the whole reply, and any other value is the
 * payload. It streams by yielding text, by returning an async iterable of text, or with `task.write`.
 * A ReachError that it throws keeps its code, and any other error fails the task with EXECUTION_FAILED.
 */
export type Handler = (task: Task) => unknown;

export type Logger = Record<"info" | "warn" | "error", (message: string, details: object) => void>;

/** The registration's fields, and how the agent works. Only `id` and `handler` are required. */
export interface AgentOptions extends Optional<Registration>, ClientOptions {
  id: string;
  handler: Handler;
  /** Hears the progress and outcomes of the tasks that this agent submitted, in order for each task. */
  onNotice?: (notice: Envelope) => unknown;
  /** Is asked before each heartbeat. While it throws or gives false, the agent is faulted and gets no work. */
  health?: () => unknown;
  /** The seconds that running tasks get to finish at a stop. The default is 20. */
  grace?: number | undefined;
  /** Lets `fetch` check calls without `start`, for an agent that was registered in another way. */
  signingSecret?: string | undefined;
  /** The default is the console. */
  log?: Logger | undefined;
}

/** AgentOptions, checked and with their defaults. */
export interface Settings extends Pick<AgentOptions, "handler" | "onNotice" | "health" | "signingSecret"> {
  registration: Registration;
  router: ClientOptions;
  graceMs: number;
  log: Logger;
}

export function settingsOf(options: AgentOptions): Settings {
  const { handler, onNotice, health, signingSecret, grace = DEFAULT_GRACE_SECONDS, log = console, ...rest } = options;
  // What is left goes to the router, which names a field that is misspelled.
  const { url, key, retries, fetch, ...registration } = rest;
  if (!registration.id || typeof handler !== "function") {
    throw new TypeError("an agent needs an id and a handler");
  }
  if (![undefined, "json", "websocket"].includes(registration.format)) {
    throw new TypeError('the format must be "json" or "websocket"; a Lambda function needs none');
  }
  if (!(grace >= 0)) {
    throw new TypeError("grace must be a number of seconds");
  }
  const router = { url, key, retries, fetch };
  return { handler, onNotice, health, signingSecret, registration, router, graceMs: 1000 * grace, log };
}
