import { ascertained, at, call, get, Refusal } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { act, announce, announceFailure, showDialog } from "./actions.js";
import { exactPayload } from "./approval.js";
import { failure } from "./states.js";
import { field, form } from "./widgets.js";

const wording = {
  approve: {
    verb: "Approve", look: "primary", done: "Approved", state: "approved",
    consequence: "The approval covers this payload and this agent only, and cannot be taken back.",
  },
  deny: {
    verb: "Deny", look: "danger", done: "Denied", state: "denied",
    consequence: "The agent is not called, and the task fails with FORBIDDEN. Its sender reads your reason.",
  },
};

/** @param {Refusal} refusal */
function tooLate(refusal) {
  return h("div", { class: "notice warn", role: "alert" },
    h("strong", {}, "Your decision was not recorded"),
    h("p", {}, `The task moved on while you were reading: ${refusal.message}.`));
}

/**
 * Takes a decision in a dialog. The list behind it may refresh, but what is decided stays what is shown.
 * @param {API.HeldTask} task
 * @param {keyof typeof wording} decision
 * @param {(result?: string) => unknown} changed
 */
export function decide(task, decision, changed) {
  const { verb, look, done, state, consequence } = wording[decision];
  const question = `${verb} this call to ${task.approval.agent}?`;
  const reason = h("input", { name: "reason", autocomplete: "off", autofocus: true });
  const problem = h("div");
  const back = h("button", { type: "button", onclick: () => dialog.close() }, "Back");
  const confirm = h("button", { class: look }, `${verb} the call`);

  async function findOut() {
    /** @type {API.Task} */
    const { approval } = await get(at`tasks/${task.task_id}`);
    return approval?.number === task.approval.number && approval.state === state;
  }

  async function record() {
    // With the number, the router refuses if the task waits for another approval by now.
    const body = JSON.stringify({ reason: reason.value, number: task.approval.number });
    try {
      await ascertained(call("POST", at`tasks/${task.task_id}/${decision}`, { body }), findOut);
      dialog.close();
      announce(`${done}.`);
      changed(done);
    } catch (error) {
      explain(error);
      changed();
    }
  }

  /** @param {unknown} error */
  function explain(error) {
    if (!dialog.open) {
      announceFailure(error);
    } else if (error instanceof Refusal && error.code === "CONFLICT") {
      fill(problem, tooLate(error));
      confirm.remove();
      back.focus();
    } else {
      fill(problem, failure(error));
    }
  }

  const submit = () => act(confirm, record);
  /** @type {HTMLDialogElement} */
  const dialog = showDialog(question, { class: "card stack wide" }, form(submit, { class: "stack" },
    h("p", { class: "soft" }, "From ", h("span", {}, task.sender),
      task.on_behalf_of && [" for ", h("span", {}, task.on_behalf_of.id)], `, under policy ${task.approval.policy}.`),
    exactPayload(task),
    h("p", {}, consequence),
    field("Reason (kept in the task and the audit log)", reason),
    problem,
    h("div", { class: "row end" }, back, confirm)));
}
