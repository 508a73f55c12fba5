import { at, get } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { isOpen } from "../lib/format.js";
import { liveView } from "../lib/live.js";
import { traceOf } from "../lib/places.js";
import { hopDetails } from "./hop.js";

/**
 * The pane that shows the chosen hop. It follows the hop's own task, which has more than the trace says of it.
 * @param {import("../lib/places.js").Visit} visit
 * @param {() => unknown} changed
 */
export function hopPane({ signal, status }, changed) {
  const element = h("section", { class: "card pad", "aria-label": "Selected hop" });
  /** @type {{hop: API.Hop, hops: API.Hop[]}} */
  let newest;
  let shown = { name: "", state: "", closing: new AbortController(), reload: async () => {} };

  /** @param {AbortSignal} open Aborted when the reader chooses another hop or leaves the page. */
  const follow = (open) => liveView({
    signal: open,
    every: ({ task }) => (isOpen(task.status) ? 1 : 0),
    load: async () => ({
      task: /** @type {API.Task} */ (await get(at`tasks/${newest.hop.task_id}`, { signal: open })), ...newest,
    }),
    draw: (data, refresh) => hopDetails(data, status, (retry) => {
      if (retry && !open.aborted) {
        location.hash = traceOf(retry);
      } else {
        changed();
        refresh();
      }
    }),
  });

  /**
   * @param {API.Hop} hop
   * @param {API.Hop[]} hops
   * @param {string} name It stays the same as the hop moves on.
   */
  function show(hop, hops, name) {
    newest = { hop, hops };
    const progress = hops.map((each) => [each.status, each.retried_as]);
    const state = JSON.stringify([progress, hop.attempts, hop.approvals, hop.total_usage]);
    if (name !== shown.name) {
      shown.closing.abort();
      const closing = new AbortController();
      const view = follow(AbortSignal.any([signal, closing.signal]));
      shown = { name, state, closing, reload: view.reload };
      fill(element, view.element);
    } else if (state !== shown.state) {
      shown.state = state;
      shown.reload();
    }
  }
  return { element, show };
}
