// node typescript_http_client.mjs MODE URL PAGE reads a page in four calls, as a model would, and prints JSON.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

const [mode, url, page] = process.argv.slice(2);
const client = new Client(
  { name: "test", version: "1" },
  { capabilities: { elicitation: { form: {} } }, versionNegotiation: { mode } },
);
let asked = 0;
let progress = 0;
client.setRequestHandler("elicitation/create", async () => {
  asked += 1;
  await new Promise((resolve) => setTimeout(resolve, 500));
  return { action: "accept", content: { approve: true } };
});
await client.connect(new StreamableHTTPClientTransport(new URL(url)));

const offered = "conversation_handle" in (await client.listTools()).tools[0].inputSchema.properties;
const options = { onprogress: (event) => (progress += /approved/.test(event.message)), resetTimeoutOnProgress: true };
const failed = [];
let conversation_handle;
for (const more of [{}, { offset: 10000 }, { offset: 20000 }, { find: "line 2999" }]) {
  const call = { name: "fetch_url", arguments: { url: page, conversation_handle, ...more } };
  const result = await client.callTool(call, options);
  conversation_handle ??= result.content[1]?.text.match(/conversation_handle="(\w+)"/)[1];
  failed.push(result.isError);
}
console.log(JSON.stringify({ offered, failed, asked, progress }));
await client.close();
