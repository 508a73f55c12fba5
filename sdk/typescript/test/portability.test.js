import assert from "node:assert/strict";
import { test } from "node:test";
import { runInNewContext } from "node:vm";

import { build } from "esbuild";

import { ADMIN_KEY, atEnd, quiet, serve, startProcess, startRouter } from "./fixture.js";

const WEB_GLOBALS = [
  ...["fetch", "Request", "Response", "Headers", "URL", "AbortController", "AbortSignal", "DOMException"],
  ...["ReadableStream", "TransformStream", "TextDecoderStream", "TextEncoder", "TextDecoder", "Uint8Array"],
  ...["crypto", "performance", "structuredClone", "setTimeout", "clearTimeout", "console"],
];

test("bundled for the web, the client and the fetch handler work with the web's globals alone", async (t) => {
  const bundle = await build({
    stdin: { contents: 'export * from "agent-reach-sdk";', resolveDir: import.meta.dirname },
    platform: "browser",
    globalName: "sdk",
    bundle: true,
    write: false,
  });
  const globals = Object.fromEntries(WEB_GLOBALS.map((name) => [name, globalThis[name]]));
  const { Agent, Client } = runInNewContext(`${bundle.outputFiles[0].text}; sdk`, globals);

  const router = await startRouter(t);
  const options = { url: router.url, key: ADMIN_KEY, id: "a", log: quiet, handler: (task) => void task.write("web") };
  const agent = new Agent({ ...options, endpoint: await serve(t, (request) => agent.fetch(request)) });
  atEnd(t, () => agent.stop());
  await agent.start();
  const { value: first } = await new Client(options).stream("hi", { receiver: "a" }).next();
  assert.equal((await new Client(options).wait(first.task_id)).result.payload.answer, "web");
  await assert.rejects(new Agent(options).run(), /need Node/);
});

test("on Node, a program that only imports the package and answers a call loads no server and ends", async (t) => {
  const program = `
    import { createRequire } from "node:module";
    const { Agent } = await import(${JSON.stringify(import.meta.resolve("agent-reach-sdk"))});
    const agent = new Agent({ id: "a", url: "http://router.invalid", handler: () => "hi" });
    const { payload } = await agent.lambda({ task_id: "t_1", timeout: 3600, payload: {} });
    const hasWs = Object.keys(createRequire("/").cache).some((path) => path.includes("/ws/"));
    console.log(payload.answer, hasWs);`;
  const child = startProcess(t, process.execPath, ["--input-type=module", "--eval", program]);
  await child.exited;
  assert.deepEqual(child.lines, ["hi false"]);
});
