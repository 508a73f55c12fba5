// One process of an agent that has several.

import { setTimeout as sleep } from "node:timers/promises";

import { Agent } from "agent-reach-sdk";

const { NAME, FORMAT, ENDPOINT, PORT } = process.env;
const agent = new Agent({
  id: "replicated",
  format: FORMAT,
  endpoint: ENDPOINT,
  async *handler(task) {
    if (task.text === "long") await task.accept();
    yield "by ";
    await sleep(50, undefined, { signal: task.signal });
    yield NAME;
  },
});
await agent.run({ host: "127.0.0.1", port: Number(PORT), onReady: () => console.log("ready") });
