// Runs examples/typescript, which scripts/test-sdk-typescript has installed and built in REACH_EXAMPLE.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";

import { readAll, startProcess, startRouter } from "../fixture.js";

test("the example streams its answer, and stops at SIGTERM", async (t) => {
  const router = await startRouter(t);
  const agent = startProcess(t, process.execPath, [join(process.env.REACH_EXAMPLE, "dist/agent.js")], router.env);
  await agent.line(/^parcels is ready$/);
  assert.equal((await readAll(router.client.stream("where is my parcel?"))).text, "It arrives tomorrow.");
  assert.deepEqual(await agent.stop("SIGTERM"), [0, null]);
});
