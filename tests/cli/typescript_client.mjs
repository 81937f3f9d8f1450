// node typescript_client.mjs MODE COMMAND [ARGUMENT ...] prints what the official client got, as JSON.
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [mode, command, ...args] = process.argv.slice(2);
const client = new Client(
  { name: "test", version: "1" },
  { capabilities: { elicitation: { form: {} } }, versionNegotiation: { mode } },
);
const asked = [];
client.setRequestHandler("elicitation/create", async (request) => {
  asked.push(request.params.message);
  return { action: "accept", content: { approve: true } };
});
await client.connect(new StdioClientTransport({ command, args }));

const tools = (await client.listTools()).tools.map((tool) => tool.name);
const results = [];
for (const [name, args] of [
  ["calculator", { expression: "0.1 + 0.2" }],
  ["write_file", { path: "a.txt", content: "你好\n" }],
  ["read_file", { path: "a.txt" }],
  ["read_file", { path: "../safetools.toml" }],
]) {
  const result = await client.callTool({ name, arguments: args });
  results.push([result.isError, result.content[0].text]);
}
console.log(JSON.stringify({ revision: client.getNegotiatedProtocolVersion(), tools, results, asked }));
await client.close();
