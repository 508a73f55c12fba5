// A complete agent. It reads the router's URL from REACH_URL and its key from REACH_KEY.

import { Agent } from "agent-reach-sdk";

const agent = new Agent({
  id: "parcels",
  capabilities: ["parcel_status"],
  examples: { parcel_status: ["where is my parcel", "track my package", "快递到哪了"] },
  // A sender that streams sees each piece at once. Any other gets them joined, as the answer.
  *handler(task) {
    console.log("%s asks %j", task.sender, task.text);
    yield "It ";
    yield "arrives ";
    yield "tomorrow.";
  },
});
await agent.run({ onReady: () => console.log("parcels is ready") });
