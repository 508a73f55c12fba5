// The calls about tasks, which a Client makes with its key and an agent with its token.

import { ConnectionError, errorOf, ReachError } from "../errors.js";
import {
  type Envelope,
  newMessageId,
  type Optional,
  requestPayload,
  type TaskIds,
  type TaskRecord,
  type TaskStatus,
} from "../protocol.js";
import { Reply } from "../reply.js";
import { sleep } from "../time.js";
import { type Call, post, type Transport } from "./transport.js";

/** This stays under API Gateway's limit of 29 seconds for one request. */
const LONG_POLL_SECONDS = 20;
/** This keeps a wait from spinning where the router answers early. */
const POLL_INTERVAL_MS = 250;
const SETTLED: TaskStatus[] = ["succeeded", "failed", "cancelled", "input_required"];

export interface CallOptions {
  /** Ends the call, and not the task: `cancel` does that. */
  signal?: AbortSignal | undefined;
}

/** The request's other fields, such as `receiver` and `correlation_id`. */
export interface SendOptions
  extends CallOptions, Optional<Omit<Envelope, "payload" | "msg_type" | "delta" | "raw_payload">> {}

/** Gives the call that posts a request. It has a msg_id, so that repeating it never starts a second task. */
export function requestCall(path: string, payload: unknown, { signal, ...fields }: SendOptions): Call {
  const request: Envelope = {
    ...fields,
    msg_id: fields.msg_id || newMessageId(),
    payload: requestPayload(payload),
  };
  return { ...post(path, request, signal), msgId: request.msg_id };
}

export async function send(router: Transport, payload: unknown, options: SendOptions): Promise<Reply> {
  const { status, body } = await deliver(router, requestCall("/route", payload, options), "msg_type");
  const reply = new Reply(body);
  return status === 202 ? outcomeOf(await wait(router, reply.task_id, options.signal)) : reply;
}

export async function submit(router: Transport, payload: unknown, options: SendOptions): Promise<TaskIds> {
  const { body } = await deliver(router, requestCall("/tasks", payload, options), "task_id");
  const { task_id, correlation_id, trace_id } = new Reply(body);
  return { task_id, correlation_id, trace_id };
}

export async function read(router: Transport, taskId: string, signal?: AbortSignal): Promise<TaskRecord> {
  return recordOf(router, { method: "GET", path: taskPath(taskId), signal });
}

export async function cancel(router: Transport, taskId: string, signal?: AbortSignal): Promise<TaskRecord> {
  return recordOf(router, { method: "POST", path: `${taskPath(taskId)}/cancel`, signal });
}

export async function wait(router: Transport, taskId: string, signal?: AbortSignal): Promise<TaskRecord> {
  const poll: Call = { method: "GET", path: `${taskPath(taskId)}?wait=${LONG_POLL_SECONDS}`, signal };
  for (;;) {
    const nextPoll = performance.now() + POLL_INTERVAL_MS;
    const task = await recordOf(router, poll).catch((error: unknown) => {
      throw naming(error, { task_id: taskId });
    });
    if (SETTLED.includes(task.status)) {
      return task;
    }
    await sleep(nextPoll - performance.now(), signal);
  }
}

/** Tells a caller who has lost the router the ids with which to go on later. */
export function naming(error: unknown, ids: Partial<Pick<ConnectionError, "task_id" | "msg_id">>): unknown {
  return error instanceof ConnectionError ? Object.assign(error, ids) : error;
}

export function taskPath(taskId: string): string {
  // An empty id, or one of dots, would lead to another route.
  if (/^\.*$/.test(taskId)) {
    throw new ReachError("INVALID_PARAMS", `"${taskId}" is not a task's id`);
  }
  return `/tasks/${encodeURIComponent(taskId)}`;
}

function deliver(router: Transport, call: Call, expected: string): ReturnType<Transport["json"]> {
  return router.json(call, expected).catch((error: unknown) => {
    throw naming(error, { msg_id: call.msgId });
  });
}

async function recordOf(router: Transport, call: Call): Promise<TaskRecord> {
  const { body } = await router.json(call, "task_id");
  return body as unknown as TaskRecord;
}

/** Turns a settled task into what POST /route would have given. */
function outcomeOf(task: TaskRecord): Reply {
  const ids: TaskIds = { task_id: task.task_id, correlation_id: task.correlation_id, trace_id: task.trace_id };
  if (task.status === "succeeded" || task.status === "input_required") {
    return new Reply({ ...task.result, ...ids });
  }
  if (task.status === "cancelled" && !task.error) {
    throw new ReachError("TASK_CANCELLED", "the task was cancelled", ids);
  }
  throw errorOf({ ...ids, payload: task.error });
}
