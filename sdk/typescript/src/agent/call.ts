import type { Envelope } from "../protocol.js";
import { unlessAborted } from "../time.js";
import type { Execution } from "./execution.js";
import { acceptance } from "./messages.js";

/** An HTTP call or an invocation, which waits for its answer. */
export interface OpenCall {
  /** Aborts if the router stops waiting. */
  hungUp: AbortSignal;
  /** Takes the pieces that come before the answer, if the call can carry a stream. */
  sendPiece?: (text: string) => void;
  /** It is set on a host that may freeze the process once the call is answered, and gives the call's time left. */
  serverless?: { timeLeftMs: () => number };
}

/** An execution that has not ended. */
export interface Running {
  execution: Execution;
  reply: Promise<Envelope>;
  /** The calls that will carry the reply. Without one, it goes as an event. */
  calls: Set<OpenCall>;
}

/** Gives a call the handler's reply, or "accepted" once the task is accepted. */
export async function attend(
  { execution, reply, calls }: Running,
  request: Envelope,
  call: OpenCall,
): Promise<Envelope> {
  calls.add(call);
  if (!call.sendPiece || execution.accepted.isOpen) {
    execution.sendByEvents();
  }
  const ended = unlessAborted(call.hungUp, reply);
  const accepted = execution.accepted.opened.then(() => acceptance("response"));
  await Promise.race([ended, accepted, execution.draft.begun.opened]);
  let streamed = false;
  if (call.sendPiece && execution.draft.begun.isOpen) {
    streamed = await execution.preview.sendOnCall(request, call.sendPiece, call.hungUp);
  }
  // A call that has streamed ends only with the reply, and a serverless host would freeze after an early answer.
  const answer = await (streamed || call.serverless ? ended : Promise.race([ended, accepted]));
  calls.delete(call);
  if (answer) {
    return answer;
  }
  void execution.checkCancelled(); // That is one reason to hang up.
  return acceptance("response");
}
