// A handler that uses Paddle's SDK. It takes a port and its endpoint's secret, and prints what it verifies and reads.

import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { Paddle } from "@paddle/paddle-node-sdk";

const [port, secret = ""] = process.argv.slice(2);
// It only reads webhooks, and never calls Paddle.
const { webhooks } = new Paddle("no key");

const server = createServer(async (request, response) => {
  try {
    const event = await webhooks.unmarshal(await text(request), secret, String(request.headers["paddle-signature"]));
    console.log(`read ${event.eventId}`);
  } catch (error) {
    console.log(`refused: ${error}`);
    response.statusCode = 400;
  }
  response.end();
});
server.listen(Number(port), "127.0.0.1", () => console.log("listening"));
