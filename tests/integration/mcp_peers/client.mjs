// Makes calls with an official TypeScript client, and prints the results.
// Usage: node client.mjs PACKAGES_FOLDER old|new CALLS_AS_JSON (URL | COMMAND...)
import { createRequire } from "node:module";

const [folder, era, calls, command, ...args] = process.argv.slice(2);
const load = (name) => createRequire(`${folder}/`)(`@modelcontextprotocol/${name}`);
const sdk =
  era === "old"
    ? {
        ...load("sdk/client/index.js"),
        ...load("sdk/client/stdio.js"),
        ...load("sdk/client/streamableHttp.js"),
      }
    : { ...load("client"), ...load("client/stdio") };
const options = era === "old" ? {} : { versionNegotiation: { mode: "auto" } };
const client = new sdk.Client({ name: "test", version: "1" }, options);
await client.connect(
  command.startsWith("http")
    ? new sdk.StreamableHTTPClientTransport(new URL(command))
    : new sdk.StdioClientTransport({ command, args, env: process.env, stderr: "ignore" }),
);
const results = [(await client.listTools()).tools.map(({ name, inputSchema }) => [name, inputSchema])];
for (const [name, given] of JSON.parse(calls)) {
  const { content, structuredContent, isError } = await client.callTool({ name, arguments: given });
  results.push([content, structuredContent ?? null, isError ?? false]);
}
console.log(JSON.stringify(results));
await client.close();
