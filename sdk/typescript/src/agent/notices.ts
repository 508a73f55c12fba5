import type { Envelope } from "../protocol.js";
import type { Settings } from "./options.js";

/** Gives notices to `onNotice`, one at a time for each task. Over a WebSocket the router does not wait between them. */
export class Notices {
  readonly #settings: Settings;
  /** The newest notice of each task that has one under way. */
  readonly #newest = new Map<string | undefined, Promise<void>>();

  constructor(settings: Settings) {
    this.#settings = settings;
  }

  async hear(notice: Envelope): Promise<void> {
    const { task_id } = notice;
    const heard = this.#hearAfter(this.#newest.get(task_id), notice);
    this.#newest.set(task_id, heard);
    await heard;
    if (this.#newest.get(task_id) === heard) {
      this.#newest.delete(task_id);
    }
  }

  async #hearAfter(earlier: Promise<void> | undefined, notice: Envelope): Promise<void> {
    await earlier;
    try {
      await this.#settings.onNotice?.(notice);
    } catch (error) {
      this.#settings.log.error("onNotice failed", { task_id: notice.task_id, error });
    }
  }
}
