import { firstText, isList, membersOf } from "./json.js";
import type { Envelope } from "./protocol.js";

const TEMPORARY_CODES = new Set([
  "BUFFER_OVERFLOW",
  "RATE_LIMITED",
  "AGENT_UNREACHABLE",
  "AGENT_UNAVAILABLE",
  "STORE_UNAVAILABLE",
  "CONNECT_TIMEOUT",
  "AGENT_TIMEOUT",
]);

export interface ReachErrorOptions extends ErrorOptions {
  /** Thrown by a handler, has the router try again. It defaults to true only for the router's temporary codes. */
  retryable?: boolean;
  task_id?: string;
  trace_id?: string;
  path?: string[];
  retryAfter?: number;
}

/** A refusal by the router, or a task's failure. A handler throws it to fail with a code of its own. */
export class ReachError extends Error {
  override readonly name = "ReachError";
  readonly code: string;
  readonly retryable: boolean;
  /** It is set if a task exists. */
  readonly task_id: string | undefined;
  readonly trace_id: string | undefined;
  /** The chain of agents, for ROUTING_LOOP and MAX_DEPTH_EXCEEDED. */
  readonly path: string[] | undefined;
  /** The seconds that the router asked the caller to wait. */
  readonly retryAfter: number | undefined;

  constructor(code: string, message: string, options: ReachErrorOptions = {}) {
    super(message, options);
    this.code = code;
    this.retryable = options.retryable ?? TEMPORARY_CODES.has(code);
    this.task_id = options.task_id;
    this.trace_id = options.trace_id;
    this.path = options.path;
    this.retryAfter = options.retryAfter;
  }
}

/** No usable answer came from a router. A task that was made goes on. */
export class ConnectionError extends Error {
  override readonly name = "ConnectionError";
  /** It is false if another try would meet the same, as with a wrong URL. */
  readonly retryable: boolean;
  readonly retryAfter: number | undefined;
  /** It is set if the router had named the task, which `wait` or `follow` can take up later. */
  task_id: string | undefined;
  /** The id of the request that got no answer. Sending again under it never starts a second task. */
  msg_id: string | undefined;

  constructor(message: string, options: Pick<ReachErrorOptions, "cause" | "retryable" | "retryAfter"> = {}) {
    super(message, options);
    this.retryable = options.retryable ?? true;
    this.retryAfter = options.retryAfter;
  }
}

/** Reads an error envelope. Agents write errors in several shapes, and a bare string is one. */
export function errorOf(envelope: Envelope, retryAfter?: number): ReachError {
  const { error_code, error_message, error, message, retryable, path } = membersOf(envelope.payload);
  const text = firstText(error_message, error, message, envelope.payload);
  return new ReachError(
    firstText(error_code) ?? "EXECUTION_FAILED",
    text ?? "the agent reported a failure and gave no error_message",
    {
      retryable: retryable === true,
      task_id: envelope.task_id,
      trace_id: envelope.trace_id,
      path: isList(path) ? path.map(String) : undefined,
      retryAfter,
    },
  );
}

export function hasCode(error: unknown, ...codes: string[]): error is ReachError {
  return error instanceof ReachError && codes.includes(error.code);
}

/** Reports whether the router refused a call, and would refuse it again. */
export function isPermanent(error: unknown): boolean {
  return error instanceof ReachError && !error.retryable;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
