// A server on @modelcontextprotocol/server that speaks only revision 2026-07-28, on stdio or HTTP.
import { createServer } from "node:http";
import { Readable } from "node:stream";
import { McpServer, acceptedContent, createMcpHandler, fromJsonSchema, inputRequired } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";

const object = (properties) => ({ type: "object", properties, required: Object.keys(properties) });
const say = (text) => ({ content: [{ type: "text", text }] });
// On HTTP, the SDK refuses a call that does not repeat the dish in a header.
const inputSchema = fromJsonSchema(object({ dish: { type: "string", "x-mcp-header": "Dish" } }));

function kitchen() {
  const server = new McpServer({ name: "kitchen", version: "1.0.0" });
  const outputSchema = fromJsonSchema(object({ euros: { type: "number" } }));
  server.registerTool("price", { inputSchema, outputSchema }, ({ dish }) => ({
    ...say(`${dish} costs 12 euros`),
    structuredContent: { euros: 12 },
  }));
  server.registerTool("cook", { inputSchema }, async ({ dish }, { mcpReq }) => {
    for (const [progress, message] of ["Chopping", "Frying"].entries()) {
      await mcpReq.notify({ method: "notifications/progress", params: { progressToken: mcpReq._meta.progressToken, progress, message } });
    }
    return say(`${dish} is ready`);
  });
  server.registerTool("order", { inputSchema }, ({ dish }, { mcpReq }) => {
    const answer = acceptedContent(mcpReq.inputResponses, "amount");
    if (answer) return say(`Ordered ${answer.portions} of ${dish}`);
    const requestedSchema = object({ portions: { type: "integer" } });
    return inputRequired({ inputRequests: { amount: inputRequired.elicit({ message: "How many portions?", requestedSchema }) } });
  });
  server.registerTool("burn", {}, () => {
    throw new Error("The oven is off");
  });
  server.registerResource("menu", "kitchen://menu", { mimeType: "text/plain" }, (uri) => ({ contents: [{ uri: uri.href, text: "Soup" }] }));
  return server;
}

if (process.argv[2] === "stdio") {
  serveStdio(kitchen, { legacy: "reject" });
} else {
  const handler = createMcpHandler(kitchen, { legacy: "reject" });
  const server = createServer(async (request, response) => {
    const { method, headers } = request;
    const body = method === "POST" ? Readable.toWeb(request) : undefined;
    const reply = await handler.fetch(new Request(`http://${headers.host}${request.url}`, { method, headers, body, duplex: "half" }));
    response.writeHead(reply.status, Object.fromEntries(reply.headers));
    for await (const chunk of reply.body ?? []) response.write(chunk);
    response.end();
  });
  server.listen(0, "127.0.0.1", () => console.log(`listening at http://127.0.0.1:${server.address().port}/mcp`));
}
