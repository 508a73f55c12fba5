// What each role may do. The router decides, in service/auth; the console only leaves out what it would refuse.

const abilities = {
  /** See tasks, traces and conversations. A client sees its own. */
  readTasks: ["admin", "operator", "viewer", "client", "agent"],
  /** Read what everyone has done: usage, the audit log, dead letters and unrouted texts. */
  readAll: ["admin", "operator", "viewer"],
  /** Cancel, retry and redrive for everyone. */
  operate: ["admin", "operator"],
  readConfig: ["admin", "operator", "viewer", "deployer"],
  changeConfig: ["admin", "deployer"],
  send: ["admin", "client", "agent"],
  administer: ["admin"],
};

/** @typedef {keyof typeof abilities} Ability */

/**
 * @param {API.Status} reader
 * @param {Ability} ability
 */
export function may({ role, roles = [] }, ability) {
  return [role, ...roles].some((held) => abilities[ability].includes(held));
}

/**
 * Whether the reader may cancel or retry a task.
 * @param {API.Status} reader
 * @param {{sender: string}} task
 */
export function controls(reader, task) {
  return may(reader, "operate") || (may(reader, "send") && task.sender === reader.caller);
}

/**
 * Says why the reader cannot decide on a held task, or nothing if they can.
 * @param {API.Status} reader
 * @param {API.HeldTask} task
 */
export function obstacleToDeciding(reader, { sender, root_sender: rootSender, on_behalf_of: user, approval, request }) {
  const isTheUser = user !== undefined && [reader.caller, reader.user?.id].includes(user.id);
  const senders = [sender, rootSender, ...(request.metadata?.path ?? [])];
  if (isTheUser || senders.includes(reader.caller)) return "It was sent by or for you, so someone else must decide.";

  const issuer = reader.caller.split(":")[1];
  const groups = (reader.user?.groups ?? []).flatMap((group) => [group, `${issuer}:${group}`]);
  const names = reader.user ? groups : [reader.caller];
  const isApprover = names.some((name) => approval.approvers?.includes(name));
  return isApprover || may(reader, "administer") ? "" : "You are not among its approvers.";
}
