// This is only compiled, with the checks that `tsc --init` turns on. It holds what users commonly write.

import { Agent, type Client, type Task } from "agent-reach-sdk";

interface Progress {
  percent: number;
}

export async function fromTheEnvironment(progress: Progress, port?: number): Promise<void> {
  const { ROUTER: url, KEY: key, ENDPOINT: endpoint, SECRET: signingSecret, HOST: host } = process.env;
  const handler = (task: Task): Promise<void> => task.progress(progress);
  await new Agent({ id: "a", url, key, endpoint, signingSecret, handler }).run({ host, port });
}

export async function nextTurn(client: Client, conversation?: string, signal?: AbortSignal): Promise<void> {
  await client.send("hi", { correlation_id: conversation, signal });
  // @ts-expect-error A field that is misspelled is still an error.
  await client.send("hi", { reciever: "a" });
}
