// Writes each TypeScript block of the manual to a folder, under the file name in its first line.
// Usage: node samples.js <manual> <folder>

import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const [manual, folder] = process.argv.slice(2);
mkdirSync(folder, { recursive: true });
for (const [, code] of readFileSync(manual, "utf8").matchAll(/^```ts\n(.*?)^```$/gms)) {
  const name = /^\/\/ (\w+\.ts)\n/.exec(code)?.[1];
  if (!name) throw new Error(`a sample of ${manual} does not begin with its file's name:\n${code}`);
  writeFileSync(join(folder, name), code);
}
